"""Finds the videos in a folder."""

import configparser
import logging
import mimetypes
import os
from collections.abc import Iterator
from pathlib import Path

from vsrl.records.paths import split_rate, video_exists, with_rate
from vsrl.records.row_forms import IMAGE_SUFFIXES
from vsrl.support import InputError, VideoError, read_text
from vsrl.support.config import first_few
from vsrl.video.probe import probe

SUFFIXES = {".3gp", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ogv", ".ts"}
SUFFIXES |= {".webm", ".wmv", ".gif", ".mxf", ".vob", ".asf", ".m2v", ".h264", ".hevc", ".y4m", ".3g2", ".f4v"}
FEWEST_IMAGES = 8  # in a folder, for it to pass for a video

log = logging.getLogger(__name__)


def find_videos(folder: Path, fps: float | None = None) -> list[Path]:
    """With those of its subfolders, in a fixed order. A video stands for itself."""
    if not video_exists(str(folder)):
        raise InputError(f"{folder}: no such folder")
    if folder.is_file() or split_rate(str(folder))[1]:
        return [folder]
    videos: list[Path] = []
    without_rate = []
    for here, files in walk(folder):
        videos += filter(_is_video, files)
        if sum(path.suffix.lower() in IMAGE_SUFFIXES for path in files) >= FEWEST_IMAGES:
            if rate := _rate_of_sequence(here) or fps:
                videos.append(Path(with_rate(str(here if here.name else here.resolve()), rate)))
            else:
                without_rate.append(str(here))
    if without_rate:
        log.warning(f"Left out folders of images, which are videos only with --fps: {first_few(without_rate, 3)}")
    return sorted(videos)


def walk(top: Path) -> Iterator[tuple[Path, list[Path]]]:
    """Each folder once, with its files. Links are followed, and hidden files are passed over."""
    seen = set()
    for folder, subfolders, names in os.walk(
        top, followlinks=True, onerror=lambda error: log.warning(f"Left out {error}")
    ):
        subfolders.sort()
        if (real := os.path.realpath(folder)) in seen:  # links may loop
            subfolders.clear()
            continue
        seen.add(real)
        yield Path(folder), [Path(folder, name) for name in names if not name.startswith(".")]


def _is_video(path: Path) -> bool:
    """One with a usual suffix is taken even if it is broken, so that it gets named. Others must open."""
    if path.suffix.lower() in SUFFIXES:
        return True
    if not path.exists():
        log.warning(f"Left out {path}: a link to nothing")
    kind = mimetypes.guess_type(path.name)[0] or ""
    if path.suffix.lower() in IMAGE_SUFFIXES or kind.startswith("text/") or kind.endswith(("json", "xml")):
        return False
    try:
        return path.suffix.lower() not in (".m3u8", ".ini", ".nfo") and probe(path).duration > 0.1
    except VideoError:
        return False


def _rate_of_sequence(images: Path) -> float | None:
    """MOTChallenge keeps it in a file beside the folder."""
    file = images.absolute().parent / "seqinfo.ini"
    if not file.exists():
        return None
    info = configparser.ConfigParser(interpolation=None)
    try:
        info.read_string(read_text(file))
        return info.getfloat("Sequence", "frameRate")
    except (configparser.Error, ValueError) as error:
        raise InputError(f"{file}: has no frameRate under [Sequence] ({error})") from error
