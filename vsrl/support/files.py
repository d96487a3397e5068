"""Reading users' text files, and writing ours whole or not at all."""

import csv
import errno
import json
import logging
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import chardet

from vsrl.support.errors import InputError

FORMAT_KEY = "vsrl_format"
FORMAT_VERSION = 1
ROW_VERSION = 2  # of JSON Lines and tables. In version 1, times counted from the first picture
NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
MAX_TEXT_BYTES = 2**31
MAX_LINE_CHARACTERS = 2**26
MAX_DEPTH = 64
UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
CODE_PAGES = (*(f"cp{number}" for number in (*range(1250, 1258), 932, 949)), "gb18030", "big5")  # those of Windows

# The outputs that jobs have open, outermost first. Each is told of files before they are written, and may refuse.
watchers: list[Callable[[list[Path]], None]] = []

log = logging.getLogger(__name__)


def read_text(path: Path) -> str:
    """UTF-8, UTF-16 or a code page of Windows, with any kind of line end."""
    try:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise InputError(f"{path}: is larger than {MAX_TEXT_BYTES >> 30} GiB; split it, or use JSONL or Parquet")
        data = path.read_bytes()
        found = chardet.detect(data, max_bytes=MAX_TEXT_BYTES, include_encodings=(*UNICODE, *CODE_PAGES))
        text = data.decode(encoding := found["encoding"] or "utf-8")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: is not text in UTF-8, UTF-16 or a code page of Windows; save it as UTF-8") from error
    if not (encoding.lower() in UNICODE or text.isascii()):
        log.warning(f"{path}: does not say its encoding, and is read as {encoding}. Save it as UTF-8 to be sure.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_json(path: Path) -> dict[str, Any]:
    return _as_record(parse_json(read_text(path), str(path)), str(path), FORMAT_VERSION)


def read_jsonl(path: Path, with_version: bool = False) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each row with its line number. The file is UTF-8, as JSON Lines requires, and may have any size."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS), ""), start=1):
                where = f"{path}, line {number}"
                if len(line) == MAX_LINE_CHARACTERS:
                    raise InputError(f"{where}: is longer than {MAX_LINE_CHARACTERS:,} characters")
                if line.strip():
                    yield number, _as_record(parse_json(line.strip(), where), where, ROW_VERSION, with_version)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: is not UTF-8 text, which JSON Lines must be; save it as UTF-8") from error


def parse_json(text: str, where: str) -> Any:
    try:
        return checked_depth(json.loads(text), where)
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if "\n" in text else ""
        raise InputError(f"{where}: not valid JSON ({error.msg}, {line}column {error.colno})") from error
    except RecursionError:
        raise too_deep(where) from None
    except InputError:
        raise
    except ValueError:
        raise InputError(f"{where}: holds a number that is too long") from None


def checked_depth(value: Any, where: object) -> Any:
    level = [value]
    for _ in range(MAX_DEPTH):
        inner = (each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list))
        # By identity, since YAML's aliases can repeat one value without end.
        if not (level := list({id(x): x for each in inner for x in each if isinstance(x, dict | list)}.values())):
            return value
    raise too_deep(where)


def too_deep(where: object) -> InputError:
    return InputError(f"{where}: is nested more than {MAX_DEPTH} levels deep")


def write_json(path: Path, record: dict[str, Any]) -> None:
    _write_json(path, {FORMAT_KEY: FORMAT_VERSION, **record})


def write_json_by_name(path: Path, records: dict[str, dict[str, Any]]) -> None:
    """Each record carries the version, so that every top-level key is a name."""
    _write_json(path, {name: {FORMAT_KEY: FORMAT_VERSION, **record} for name, record in records.items()})


def write_jsonl(path: Path, records: Iterable[dict[str, Any]]) -> None:
    with replacing(path) as staged, staged.open("w", encoding="utf-8") as file:
        file.writelines(
            json.dumps({**record, FORMAT_KEY: record.get(FORMAT_KEY) or ROW_VERSION}) + "\n" for record in records
        )


def write_text(path: Path, text: str) -> None:
    with replacing(path) as staged:
        staged.write_text(text, encoding="utf-8", errors="replace")


def write_csv(path: Path, rows: Iterable[Iterable[object]]) -> None:
    with replacing(path) as staged, staged.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows((no_formula(x) if isinstance(x, str) else x for x in row) for row in rows)


def no_formula(text: str) -> str:
    """Text that a spreadsheet would take for a formula gets an apostrophe before it. A signed number needs none."""
    is_formula = text.startswith(("=", "+", "-", "@", "\t", "\r")) and not re.fullmatch(r"[-+][\d.,]+%?", text)
    return f"'{text}" if is_formula else text


def copy_file(source: Path, path: Path) -> None:
    with replacing(path) as staged:
        shutil.copyfile(source, staged)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a path beside it that becomes `path` only if the block completes."""
    for watcher in reversed(watchers):
        watcher([path])
    path.parent.mkdir(parents=True, exist_ok=True)
    staged = path.with_name(f".{uuid.uuid4().hex[:12]}.{path.name[-100:]}")
    try:
        yield staged
        staged.replace(path)
    finally:
        staged.unlink(missing_ok=True)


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
    write_text(path, json.dumps(value, indent=2) + "\n")


def _as_record(record: Any, where: str, newest: int, with_version: bool = False) -> dict[str, Any]:
    if not isinstance(record, dict):
        raise InputError(f"{where}: expected a JSON object, found a {type(record).__name__}")
    record = with_checked_version(record, where, newest)
    if not with_version:
        record.pop(FORMAT_KEY, None)
    return record


def with_checked_version(record: dict[str, Any], where: str, newest: int = ROW_VERSION) -> dict[str, Any]:
    version = record.get(FORMAT_KEY)
    known = range(1, newest + 1)
    if version not in (None, "", *known, *map(str, known)):  # text, once it has been through CSV
        raise InputError(f"{where}: written in format {version}, but this vsrl reads {newest}; upgrade vsrl")
    return record
