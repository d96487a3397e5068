"""Tells what the columns of a file of tracks hold from the seventh on, which differs between its variants."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from vsrl.support import InputError

Column = Sequence[float]

HEADINGS = {"conf": "flag", "score": "flag", "flag": "flag", "class": "class", "cls": "class", "categ": "class"}
HEADINGS |= {"label": "class", "vis": "visibility"}
STEADY_SHARE = 0.9  # of rows that have their track's usual class, since a tracker sometimes changes its mind


class Layout(NamedTuple):
    columns: Sequence[str] = ()  # each is flag, class, visibility or other
    first_class: int | None = None


UNKNOWN = Layout()


def settle(file: Path, given: Layout, headings: Sequence[str], rows: Sequence[Sequence[float]], kinds: int) -> Layout:
    """What the user has not said is taken from the values, but only where they leave no doubt."""
    rows = [row for row in rows if len(row) > 6]
    width = max(map(len, rows), default=6)
    columns = [[row[index] if index < len(row) else -1 for row in rows] for index in range(6, width)]
    named = [next((y for x, y in HEADINGS.items() if each.lower().startswith(x)), "other") for each in headings[6:]]
    names = list(given.columns or (named if "class" in named else _guess(file, columns, [row[1] for row in rows])))
    if len(names) > len(columns):
        raise InputError(f"{file}: has {len(columns)} columns after the sixth, but --track-columns names {len(names)}")
    if "class" not in names:
        if kinds > 1:
            raise InputError(f"{file}: has no column of classes for --kinds; name it with --track-columns")
        return Layout(names, 1)
    if given.first_class is not None:
        return Layout(names, given.first_class)
    flags = columns[names.index("flag")] if "flag" in names else [1] * len(rows)
    classes = {kind for kind, flag in zip(columns[names.index("class")], flags, strict=True) if flag != 0} - {-1}
    if kinds == 1 and classes <= {0}:
        return Layout(names, 0)
    # Labels count from 1, but a tracker, whose seventh column is a confidence, may count from 0.
    if 0 in classes or (not _is_whole(flags) and (kinds > 1 or classes - {1})):
        raise InputError(f"{file}: its classes may count from 0 or from 1; say which with --first-class")
    return Layout(names, 1)


def _guess(file: Path, columns: Sequence[Column], ids: Column) -> list[str]:
    """MOT16 and CVAT end in flag, class and visibility, and MOT15 in a flag and a position in the world.

    VisDrone ends in flag, class, truncation and occlusion, and trackers in a confidence and perhaps a class.
    """
    names = ["flag", *["other"] * (len(columns) - 1)][: len(columns)]
    if len(columns) == 3 and all(value == -1 or 0 <= value <= 1 for value in columns[2]):
        is_index = _is_whole(columns[2]) and not _is_whole(columns[0])  # a tracker's number for the detection
        names[2] = "other" if is_index else "visibility"
    if len(columns) == 4 and not all(map(_is_whole, columns[1:])):
        return names
    could_be = [
        index
        for index, column in enumerate(columns)
        if names[index] == "other"
        and _is_whole(column)
        and min(column) >= -1
        and max(column) >= 0
        and _is_steady(column, ids)
    ]
    has_more = any(max(columns[index]) > 2 and len(set(columns[index])) > 1 for index in could_be[1:])
    if could_be[:1] == [1] and not has_more:
        names[1] = "class"
    elif any(len(set(columns[index])) > 1 for index in could_be) or (len(columns) in (2, 3) and max(columns[1]) > 1):
        raise InputError(
            f"{file}: it is unclear which column holds the class; name those from the seventh on, "
            "as in --track-columns flag class visibility other"
        )
    return names


def _is_whole(column: Column) -> bool:
    return all(value % 1 == 0 for value in column)


def _is_steady(column: Column, ids: Column) -> bool:
    by_track: defaultdict[float, defaultdict[float, int]] = defaultdict(lambda: defaultdict(int))
    for id, value in zip(ids, column, strict=True):
        by_track[id][value] += 1
    return sum(max(counts.values()) for counts in by_track.values()) >= STEADY_SHARE * len(column)
