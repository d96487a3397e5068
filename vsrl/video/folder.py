"""The videos in a folder."""

from pathlib import Path

from vsrl.support import InputError

SUFFIXES = {".3gp", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ogv", ".ts"}
SUFFIXES |= {".webm", ".wmv"}


def find_videos(folder: Path) -> list[Path]:
    """With those of its subfolders, in a fixed order. A file stands for itself."""
    if not folder.exists():
        raise InputError(f"{folder}: no such folder")
    if folder.is_file():
        return [folder]
    named = (path for path in sorted(folder.rglob("*")) if path.suffix.lower() in SUFFIXES)
    return [path for path in named if not path.name.startswith(".") and not path.is_dir()]
