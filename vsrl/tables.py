"""Rows from the kinds of file that tables come in."""

import csv
import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from vsrl.errors import InputError
from vsrl.files import read_jsonl, read_text

Rows = Iterator[tuple[str, dict[str, Any]]]  # each with where it is, for messages


def read_table(path: Path) -> Rows:
    readers = {".jsonl": _jsonl, ".json": _json, ".csv": _csv, ".parquet": _parquet}
    if path.suffix.lower() not in readers:
        raise InputError(f"{path}: expected a name that ends in {', '.join(readers)}")
    return readers[path.suffix.lower()](path)


def read_json_value(path: Path, kind: type) -> Any:
    try:
        value = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON ({error.msg})") from error
    if not isinstance(value, kind):
        raise InputError(f"{path}: expected a JSON {'array' if kind is list else 'object'}")
    return value


def _jsonl(path: Path) -> Rows:
    return ((f"{path}, line {line}", row) for line, row in read_jsonl(path))


def _json(path: Path) -> Rows:
    if read_text(path).lstrip().startswith('{"'):  # `datasets` writes an object a line under this suffix too
        yield from _jsonl(path)
        return
    for number, row in enumerate(read_json_value(path, list), start=1):
        if not isinstance(row, dict):
            raise InputError(f"{path}, row {number}: expected a JSON object")
        yield f"{path}, row {number}", row


def _csv(path: Path) -> Rows:
    text = read_text(path)
    delimiter = max(",;\t", key=text.lstrip().partition("\n")[0].count)  # spreadsheets choose by locale
    lines = csv.reader(io.StringIO(text), delimiter=delimiter, strict=True)
    try:
        filled = (cells for cells in lines if any(map(str.strip, cells)))
        names = [name.strip().lower() for name in next(filled, ())]
        if len(names) == 1 or any(names.count(name) > 1 for name in filter(None, names)):
            raise InputError(f"{path}: expected a first line of different column names")
        for cells in filled:
            if len(cells) != len(names):
                raise InputError(f"{path}, line {lines.line_num}: has {len(cells)} cells, for {len(names)} columns")
            yield f"{path}, line {lines.line_num}", dict(zip(names, cells, strict=True))
    except csv.Error as error:
        raise InputError(f"{path}, line {lines.line_num}: not valid CSV ({error})") from error


def _parquet(path: Path) -> Rows:
    from pyarrow import ArrowException, parquet  # slow to import

    try:
        with path.open("rb") as file:
            rows = (row for batch in parquet.ParquetFile(file).iter_batches(256) for row in batch.to_pylist())
            yield from ((f"{path}, row {number}", row) for number, row in enumerate(rows, start=1))
    except ArrowException as error:
        raise InputError(f"{path}: not a whole Parquet file ({error})") from error
