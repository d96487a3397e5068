"""Subtitle files as timed lines."""

import html
from pathlib import Path

import pysubs2
from cachetools.func import lru_cache

from vsrl.perception.backends import Line
from vsrl.support import InputError, read_text
from vsrl.video import file_version

SUFFIXES = (".srt", ".vtt", ".ass", ".ssa")


def subtitles_beside(video: Path) -> Path | None:
    named = (video.with_suffix(each) for suffix in SUFFIXES for each in (suffix, suffix.upper()))
    return next(filter(Path.is_file, named), None)


def read_subtitles(path: Path) -> list[Line]:
    return _read(path, file_version(str(path)))


@lru_cache(64)
def _read(path: Path, version: object) -> list[Line]:
    try:
        events = pysubs2.SSAFile.from_string(read_text(path))
    except InputError:
        raise
    except (pysubs2.Pysubs2Error, ValueError) as error:
        raise InputError(f"{path}: not SRT, WebVTT or ASS subtitles ({error})") from error
    spoken = (event for event in events if event.is_text and event.plaintext.strip())
    return sorted((x.start / 1000, x.end / 1000, " ".join(html.unescape(x.plaintext).split())) for x in spoken)
