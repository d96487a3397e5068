"""The frames of episodes as small pictures, each once."""

import base64
import dataclasses
import io
import itertools
import logging

from PIL import Image

from vsrl.records import Episode, Frame
from vsrl.support import VideoError
from vsrl.support.progress import progress
from vsrl.video import render_all
from vsrl.viewer.runs import EpisodeSet

LARGE, SMALL, MOST_LARGE = 384, 128, 5000  # pixels along the longer side; many pictures are made small
FRAMES_AT_ONCE = 256
MOST_MISSED, MISSED_SIZE = 3, 256

log = logging.getLogger(__name__)


def missed_evidence(episode: Episode) -> list[Frame]:
    """The middle of each piece of evidence that no frame of the episode falls within."""
    task = episode.task
    times = [frame.time for frame in episode.frames if frame.time is not None and not frame.blank]
    missed = [x for x in task.evidence if not any(x.start <= time < max(x.end, x.start + 0.05) for time in times)]
    middles = [round((each.start + each.end) / 2, 2) for each in missed[:MOST_MISSED]]
    return [
        Frame(task.video, time, MISSED_SIZE, offset=task.start) for time in middles if time < (episode.duration or 0)
    ]


def encode_frames(sets: list[EpisodeSet], most: int) -> dict[Frame, str]:
    """JPEG in base64. A frame that cannot be read, or is past the limit, is left out."""
    # The sets take turns, so that the limit leaves each of them its first episodes.
    episodes = filter(None, itertools.chain(*itertools.zip_longest(*(each.episodes for each in sets))))
    wanted = list(
        dict.fromkeys(frame for episode in episodes for frame in (*episode.frames, *missed_evidence(episode)))
    )
    if len(wanted) > most:
        log.warning(f"The page has {most} of {len(wanted)} frames; raise --max-frames for the rest.")
    frames = sorted(wanted[:most], key=lambda frame: (frame.path, frame.offset + (frame.time or 0)))
    size = LARGE if len(frames) <= MOST_LARGE else SMALL
    pictures = {}
    problems = set()
    with progress("Drawing", len(frames), "frame") as bar:
        for start in range(0, len(frames), FRAMES_AT_ONCE):
            small = {x: dataclasses.replace(x, size=min(x.size, size)) for x in frames[start : start + FRAMES_AT_ONCE]}
            rendered = render_all(small.values())
            for frame, pixels in zip(small, map(rendered.__getitem__, small.values()), strict=True):
                if isinstance(pixels, VideoError):
                    problems.add(str(pixels))
                else:
                    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=70, optimize=True)
                    pictures[frame] = base64.b64encode(file.getvalue()).decode()
            bar.update(len(small))
    if problems:
        log.warning(f"The page lacks the frames of {len(problems)} files, such as {min(problems)}")
    return pictures
