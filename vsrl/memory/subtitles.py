"""Subtitle files as timed lines."""

import html
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

import pysubs2
from cachetools.func import lru_cache

from vsrl.perception.backends import Line
from vsrl.records.units import read_seconds
from vsrl.support import InputError, read_text
from vsrl.video import file_version

SUFFIXES = (".srt", ".vtt", ".ass", ".ssa")
MOMENT_SECONDS = 0.05

_TIME = r"((?:\d{1,4}:)?\d\d?:[0-5]\d[.,]\d{1,3})"
_TIMING = re.compile(rf"^[ \t]{{0,8}}{_TIME}[ \t]{{1,8}}-->[ \t]{{1,8}}{_TIME}.*", re.MULTILINE)
_MARKUP = re.compile(r"<rt>[^<]*|<[^<>]*>")  # the first is how to pronounce what it stands above


def subtitles_beside(video: Path) -> Path | None:
    named = (video.with_suffix(each) for suffix in SUFFIXES for each in (suffix, suffix.upper()))
    return next(filter(Path.is_file, named), None)


def read_subtitles(path: Path) -> list[Line]:
    return _read(path, file_version(str(path)))


@lru_cache(64)
def _read(path: Path, version: object) -> list[Line]:
    text = read_text(path)
    cues = list(_web_cues(text)) if text.lstrip().startswith("WEBVTT") else _other_cues(path, text)
    lines = []
    shown_before: list[str] = []
    end_before = 0.0
    for start, end, words in sorted(cues, key=lambda cue: cue[0]):
        shown = [" ".join(line.split()) for line in html.unescape(words).split("\n") if line.strip()]
        # Rolling captions show the last line again above the next, or alone for a moment in between.
        follows_on = start - end_before < MOMENT_SECONDS and shown[:1] == shown_before[-1:]
        new = shown[1:] if follows_on and (len(shown) > 1 or end - start < MOMENT_SECONDS) else shown
        if new:
            lines.append((start, end, " ".join(new)))
        shown_before, end_before = shown, end
    return lines


def _web_cues(text: str) -> Iterator[Line]:
    """pysubs2 reads WebVTT as if it were SRT, and so takes its notes, names and word times for speech."""
    timings = list(_TIMING.finditer(text))
    for timing, following in itertools.zip_longest(timings, timings[1:]):
        words = text[timing.end() : following.start() if following else None].partition("\n\n")[0]
        start, end = (float(read_seconds(time)) for time in timing.groups())
        yield start, end, _MARKUP.sub("", words)


def _other_cues(path: Path, text: str) -> list[Line]:
    try:
        events = pysubs2.SSAFile.from_string(text) if text.strip() else []
    except (pysubs2.Pysubs2Error, ValueError) as error:
        raise InputError(f"{path}: not SRT, WebVTT or ASS subtitles ({error})") from error
    return [(event.start / 1000, event.end / 1000, event.plaintext) for event in events if event.is_text]
