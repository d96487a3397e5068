"""Parts of the picture, named by words, grid cells or a box."""

import re
from collections.abc import Sequence

from vsrl.records import Mark
from vsrl.records.units import Box, check_box, from_thousandths
from vsrl.support import ToolError

GRID = 8
MIN_SIDE = 0.01
MARKED = re.compile(r"\bmark(ed)?\b", re.IGNORECASE)  # how a policy names the thing that its task points at

_ROWS = {"top": (0.0, 0.5), "upper": (0.0, 0.5), "bottom": (0.5, 1.0), "lower": (0.5, 1.0)}
_COLUMNS = {"left": (0.0, 0.5), "right": (0.5, 1.0)}
_MIDDLE = {"center", "centre", "middle"}
_FILLER = {"the", "corner", "half", "side", "quadrant"}
_CELLS = re.compile(r"([a-h])([1-8])(?: ?[:-] ?([a-h])([1-8]))?")
_HELP = 'region must be words such as "top left", cells from A1 to H8 such as "B2:D5", or [x0, y0, x1, y1] from 0 to 1.'


def named_mark(marks: Sequence[Mark], words: str) -> Mark | None:
    if not (marks and MARKED.search(words)):
        return None
    if len(marks) == 1:
        return marks[0]
    by_number = {str(number): mark for number, mark in enumerate(marks, start=1)}
    if not (mark := by_number.get("".join(filter(str.isdigit, words)))):
        raise ToolError(f'say which, from "mark 1" to "mark {len(marks)}".')
    return mark


def parse_region(region: str | list[float]) -> Box:
    if not isinstance(region, str):
        return _from_numbers(region)
    text = region.strip().lower()
    if cells := _CELLS.fullmatch(text):
        columns = [ord(letter) - ord("a") for letter in (cells[1], cells[3] or cells[1])]
        rows = [int(digit) - 1 for digit in (cells[2], cells[4] or cells[2])]
        return min(columns) / GRID, min(rows) / GRID, (max(columns) + 1) / GRID, (max(rows) + 1) / GRID
    words = [word for word in re.split(r"[\s_,\[\]()]+|(?<=[a-z])-", text) if word and word not in _FILLER]
    try:
        return _from_numbers([float(word) for word in words])
    except ValueError:
        return _from_words(words)


def _from_numbers(numbers: list[float]) -> Box:
    try:
        x0, y0, x1, y1 = from_thousandths(numbers)
        box = check_box((x0, y0, x1, y1))
    except ValueError as error:
        raise ToolError(_HELP) from error
    if round(min(x1 - x0, y1 - y0), 6) < MIN_SIDE:
        raise ToolError(f"the box is too small; each side must be at least {MIN_SIDE}.")
    return box


def _from_words(words: list[str]) -> Box:
    rows = [_ROWS[word] for word in words if word in _ROWS]
    columns = [_COLUMNS[word] for word in words if word in _COLUMNS]
    middles = sum(word in _MIDDLE for word in words)
    if not words or len(rows) > 1 or len(columns) > 1 or len(rows) + len(columns) + middles < len(words):
        raise ToolError(_HELP)
    unnamed = (0.25, 0.75) if middles else (0.0, 1.0)
    (y0, y1), (x0, x1) = rows[0] if rows else unnamed, columns[0] if columns else unnamed
    return x0, y0, x1, y1
