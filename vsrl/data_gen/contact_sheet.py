"""A sample of tasks on one picture, each with its mark and its evidence, to check by eye."""

import dataclasses
import random
import textwrap
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from vsrl.data_gen.footage.families import TRACKED_FAMILIES
from vsrl.data_gen.own.moments import stated_times
from vsrl.records import Drawing, Frame, Task, format_seconds
from vsrl.records.task import drawings_by_time
from vsrl.support import VideoError, replacing
from vsrl.video import Clip, render_all

SAMPLES, COLUMNS, FRAMES = 30, 3, 2
SIZE, FRAME_HEIGHT, GAP, LINE = 256, 192, 8, 17
WIDTH, HEIGHT = FRAMES * (SIZE + 2) + GAP, FRAME_HEIGHT + 3 * LINE + GAP
FONT, CHARACTERS = ImageFont.load_default(14), 76  # in a line


def draw_contact_sheet(tasks: Sequence[Task], path: Path, seed: int) -> None:
    """The families take turns."""
    seen = Counter[str | None]()
    turns = {}
    for task in random.Random(seed).sample(list(tasks), len(tasks)):
        seen[task.family] += 1
        turns[task.id] = seen[task.family], task.family or ""
    sample = sorted(sorted(tasks, key=lambda task: turns[task.id])[:SAMPLES], key=lambda task: task.family or "")
    frames = list(map(_frames, sample))
    pixels = render_all(frame for each in frames for frame in each)
    sheet = Image.new("RGB", (COLUMNS * WIDTH + GAP, -(-len(sample) // COLUMNS) * HEIGHT + GAP), "white")
    pen = ImageDraw.Draw(sheet)
    for number, task in enumerate(sample):
        left, top = GAP + number % COLUMNS * WIDTH, GAP + number // COLUMNS * HEIGHT
        for index, frame in enumerate(frames[number]):
            if not isinstance(picture := pixels[frame], VideoError):
                image = Image.fromarray(picture)
                corner = (left + index * (SIZE + 2), top)
                image.thumbnail((SIZE, FRAME_HEIGHT))
                sheet.paste(image, corner)
                pen.text(corner, format_seconds(frame.time or 0), "white", FONT, stroke_width=2, stroke_fill="black")
        lines = textwrap.wrap(task.text[:1000], CHARACTERS, max_lines=2)
        pen.text((left, top + FRAME_HEIGHT), "\n".join(lines), "black", FONT)
        truth = textwrap.shorten(f"{task.answer}   ({', '.join(filter(None, [task.family, task.id]))})", CHARACTERS)
        pen.text((left, top + FRAME_HEIGHT + len(lines) * LINE + 2), truth, "#0550ae", FONT)
    with replacing(path) as staged:
        sheet.save(staged, compress_level=1)


def _frames(task: Task) -> list[Frame]:
    try:
        clip = Clip(task.video, task.start, task.end)
    except VideoError:
        return []
    drawn = {time: list(drawings) for time, drawings in drawings_by_time(task.all_marks).items()}
    about = getattr(task, "about", None) if task.family in TRACKED_FAMILIES else None
    if not drawn and isinstance(about, dict) and "box" in about:
        drawn[about["time"]] = [Drawing("box", tuple(about["box"]))]  # where its words point
    for item in task.evidence:
        drawn.setdefault((item.start + item.end) / 2, []).extend([Drawing("box", item.box)] if item.box else [])
    drawn = drawn or {time: [] for time in stated_times(task.question) if time <= clip.duration}
    drawn = drawn or {clip.duration * (part + 0.5) / FRAMES: [] for part in range(FRAMES)}
    return [
        dataclasses.replace(clip.frame(min(max(time, 0), clip.duration), SIZE), drawings=tuple(drawn[time]))
        for time in sorted(list(drawn)[:FRAMES])
    ]
