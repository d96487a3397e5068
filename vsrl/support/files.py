"""Reading users' text files, and writing ours whole or not at all."""

import errno
import json
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from vsrl.support.errors import InputError

FORMAT_KEY = "vsrl_format"
FORMAT_VERSION = 1
NO_ROOM = (errno.ENOSPC, errno.EDQUOT)


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text (byte {error.start}); save it as UTF-8") from error


def read_json(path: Path) -> dict[str, Any]:
    return _parse_record(read_text(path), str(path))


def read_jsonl(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each row with its line number."""
    # splitlines() would also split at U+2028, which JSON allows inside a string.
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        if line.strip():
            yield number, _parse_record(line, f"{path}, line {number}")


def write_json(path: Path, record: dict[str, Any]) -> None:
    _write_json(path, {FORMAT_KEY: FORMAT_VERSION, **record})


def write_json_by_name(path: Path, records: dict[str, dict[str, Any]]) -> None:
    """Each record carries the version, so that every top-level key is a name."""
    _write_json(path, {name: {FORMAT_KEY: FORMAT_VERSION, **record} for name, record in records.items()})


def write_jsonl(path: Path, records: Iterable[dict[str, Any]]) -> None:
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps({**record, FORMAT_KEY: FORMAT_VERSION}) + "\n" for record in records)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a draft path that becomes `path` only if the block completes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def is_full(folder: Path) -> bool:
    """Found by writing, which also shows a quota that is spent."""
    nearest = next(each for each in (folder.absolute(), *folder.absolute().parents) if each.is_dir())
    try:
        with tempfile.TemporaryFile(dir=nearest) as probe:
            probe.write(bytes(2**20))
            probe.flush()
            os.fsync(probe.fileno())
    except OSError as error:
        return error.errno in NO_ROOM
    return False


def _write_json(path: Path, value: dict[str, Any]) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(value, indent=2) + "\n", encoding="utf-8")


def _parse_record(text: str, where: str) -> dict[str, Any]:
    try:
        record = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{where}: not a whole JSON object ({error.msg}, column {error.colno})") from error
    if not isinstance(record, dict):
        raise InputError(f"{where}: expected a JSON object, found a {type(record).__name__}")
    return without_version(record, where)


def without_version(record: dict[str, Any], where: str) -> dict[str, Any]:
    version = record.pop(FORMAT_KEY, None)
    if version not in (None, "", FORMAT_VERSION, str(FORMAT_VERSION)):  # text, once it has been through CSV
        raise InputError(f"{where}: written in format {version}, but this vsrl reads {FORMAT_VERSION}; upgrade vsrl")
    return record
