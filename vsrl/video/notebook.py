"""Shows an episode in a notebook, with its frames."""

import base64
import html
import io

from PIL import Image

from vsrl.records import Episode, Frame, format_seconds
from vsrl.support import VideoError
from vsrl.video.frames import render


def episode_html(episode: Episode) -> str:
    blocks = []
    for speaker, text, frames in episode.transcript():
        figures = "".join(map(_figure, frames))
        words = f'<div style="white-space: pre-wrap">{html.escape(text)}</div>'
        blocks.append(f'<div style="margin-bottom: 0.7em"><b>{speaker}</b><div>{figures}</div>{words}</div>')
    return "".join(blocks)


def _figure(frame: Frame) -> str:
    file = io.BytesIO()
    try:
        Image.fromarray(render(frame)).save(file, "JPEG", quality=90)
    except VideoError as error:
        return f"<div><i>{html.escape(str(error))}</i></div>"
    caption = "Picture" if frame.time is None else format_seconds(frame.time)
    image = f'<img alt="{caption}" src="data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}">'
    return (
        f'<figure style="display: inline-block; margin: 0 4px 0 0">{image}<figcaption>{caption}</figcaption></figure>'
    )
