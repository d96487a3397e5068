"""One episode as a picture: each observation, and under it what the policy wrote."""

import textwrap
from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from vsrl.records import Episode, Frame, Observation, format_seconds
from vsrl.support import InputError, replacing
from vsrl.video import render

WIDTH, MARGIN, GAP, LINE = 720, 16, 8, 22
INK, POLICY_INK = "#1f2328", "#0550ae"
FONT = ImageFont.load_default(16)


def draw_episode(episode: Episode, path: Path) -> None:
    draw_turns(episode.observations, [step.action for step in episode.steps], path, "Policy", episode.task.answer)


def draw_turns(
    observations: Sequence[Observation], turns: Sequence[str], path: Path, speaker: str, truth: str | None = None
) -> None:
    if path.suffix.lower() != ".png":
        raise InputError(f"{path}: the name of the picture must end in .png")
    blocks = []
    for index, observation in enumerate(observations):
        blocks += [*_frames(observation.frames), *_text("", observation.text, INK)]
        for turn in turns[index : index + 1]:
            blocks += _text(speaker, turn, POLICY_INK)
    blocks += _text("Truth", truth or "", INK)
    picture = Image.new("RGB", (WIDTH, sum(block.height + GAP for block in blocks) + 2 * MARGIN - GAP), "white")
    top = MARGIN
    for block in blocks:
        picture.paste(block, (MARGIN, top))
        top += block.height + GAP
    with replacing(path) as staged:
        picture.save(staged, optimize=True)


def _text(speaker: str, text: str, ink: str) -> list[Image.Image]:
    lines = [line for paragraph in text.splitlines() for line in textwrap.wrap(paragraph, 72)]
    block = Image.new("RGB", (WIDTH - 2 * MARGIN, LINE * len(lines)), "white")
    draw = ImageDraw.Draw(block)
    draw.text((0, 0), speaker, "gray", FONT)
    for number, line in enumerate(lines):
        draw.text((64, LINE * number), line, ink, FONT)
    return [block] if lines else []


def _frames(frames: tuple[Frame, ...]) -> list[Image.Image]:
    """Rows of frames at the size that the policy saw them, each under its time."""
    rows: list[Image.Image] = []
    left = width = WIDTH - 2 * MARGIN
    for frame in frames:
        image = Image.fromarray(render(frame))
        image.thumbnail((width - 64, width))
        if left + image.width > width or image.height + LINE > rows[-1].height:
            rows.append(Image.new("RGB", (width, image.height + LINE), "white"))
            left = 64
        ImageDraw.Draw(rows[-1]).text((left, 0), "" if frame.time is None else format_seconds(frame.time), "gray", FONT)
        rows[-1].paste(image, (left, LINE))
        left += image.width + GAP
    return rows
