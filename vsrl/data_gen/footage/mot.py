"""Things from a file in MOTChallenge format: frame, id, left, top, width, height, and perhaps more."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from vsrl.data_gen.footage.mot_columns import UNKNOWN, Layout, settle
from vsrl.data_gen.footage.things import Sighting, Thing, make_thing, visits
from vsrl.data_gen.sources import SourceVideo
from vsrl.records.paths import split_rate
from vsrl.support import InputError, read_text
from vsrl.video.probe import frame_times

MIN_COLUMNS, MAX_COLUMNS = 6, 11
MIN_VISIBILITY = 0.25
NO_PEOPLE = {3, 4, 5, 6, 9, 10, 11}  # MOT16's classes of vehicles and occluders
_SEPARATOR = re.compile(r" ?[,;\t] ?| ")


class Label(NamedTuple):
    where: str
    frame: int
    id: int
    box: tuple[float, float, float, float]  # in pixels
    is_ignored: bool
    number: int  # of its class, as the file has it
    kind: int  # the same, counted from 1
    visibility: float


def video_of(file: Path, sources: Sequence[SourceVideo]) -> SourceVideo:
    """The one whose name begins the file's, as in a_gt.txt, or is that of a folder above it, as in a/gt/gt.txt."""
    if len(sources) == 1:
        return sources[0]
    for name in (file.stem, *(folder.name for folder in file.absolute().parents[:2])):
        named = [x for x in sources if re.match(rf"{re.escape(_stem(x))}(?![^\W_])", name, re.IGNORECASE)]
        longest = [x for x in named if len(_stem(x)) == max(len(_stem(y)) for y in named)]
        if len(longest) > 1:
            raise InputError(f"{file}: fits both {longest[0].name} and {longest[1].name}; give --videos only one")
        if longest:
            return longest[0]
    raise InputError(f"{file}: is named for none of the videos; begin its name with its video's, or give only that")


def labelled_things(
    file: Path, source: SourceVideo, kinds: Sequence[str], layout: Layout = UNKNOWN
) -> tuple[list[Thing], SourceVideo]:
    """With the stretch that is labelled. Frames before and after it are unknown, not empty."""
    labels = _read(file, layout, len(kinds))
    times = frame_times(Path(source.clip.path))
    if not labels:
        raise InputError(f"{file}: holds no tracks")
    if max(max(label.box) for label in labels) <= 2:
        raise InputError(f"{file}: its boxes must be in pixels, not in fractions of the picture")
    height, width, _ = source.clip.frame_at(0).shape
    paths: defaultdict[tuple[int, int, bool], dict[int, Sighting]] = defaultdict(dict)
    for label in labels:
        if label.frame > len(times):
            raise InputError(f"{label.where}: frame: is {label.frame}, but {source.name} has {len(times)} frames")
        if label.kind > len(kinds) and not label.is_ignored:
            raise InputError(
                f"{label.where}: class: {label.number} has no name; name the classes in order with --kinds"
            )
        x0, y0, x1, y1 = (min(max(x / side, 0), 1) for x, side in zip(label.box, (width, height) * 2, strict=True))
        path = paths[label.id, label.kind, label.is_ignored]
        if label.frame in path:
            raise InputError(f"{label.where}: id: {label.id} is in frame {label.frame} twice")
        if min(x1 - x0, y1 - y0) > 0.001 and label.visibility >= MIN_VISIBILITY:
            path[label.frame] = times[label.frame - 1], (x0, y0, x1, y1)

    looked = [times[frame - 1] for frame in sorted({label.frame for label in labels})]
    step = median([b - a for a, b in itertools.pairwise(looked)] or [1])
    span = (looked[0], looked[-1])
    things = []
    for (id, kind, is_ignored), path in sorted(paths.items()):
        if path and not (is_ignored and kind in NO_PEOPLE):
            name = kinds[0 if is_ignored else kind - 1]
            pieces = list(visits(sorted(path.values()), step))
            for number, visit in enumerate(pieces):
                # One that is hidden for a while has not left, so the ends of its pieces must be at an edge.
                is_exact = len(pieces) == 1 and not is_ignored
                things.append(
                    make_thing(f"{kind}.{id}.{number}", name, visit, step, span, None, is_exact, not is_ignored)
                )
    return things, source.between(min(math.ceil(span[0]), span[1]), span[1] + step)


def _stem(source: SourceVideo) -> str:
    """A MOTChallenge sequence has its images in NAME/img1."""
    path, fps = split_rate(source.clip.path)
    return Path(source.name).stem if fps is None else path.parent.name if path.name == "img1" else path.name


def _read(file: Path, given: Layout, kinds: int) -> list[Label]:
    rows: dict[str, list[float]] = {}
    headings: list[str] = []
    for number, line in enumerate(read_text(file).split("\n"), start=1):
        cells = _cells(line.replace('"', "").strip(" ").rstrip(" \t,;"))
        is_title = not rows and len(cells) < MIN_COLUMNS and not cells[0][:1].isdigit()  # or Excel's `sep=`
        if cells == [""] or is_title:
            continue
        if not (rows or headings) and cells[0].lower().lstrip("#").startswith("frame"):
            headings = cells
        elif not cells[0].startswith("#"):
            rows[f"{file}, line {number}"] = _numbers(f"{file}, line {number}", cells)
    if {"x2", "xmax", "right"} & {heading.lower() for heading in headings}:
        raise InputError(f"{file}: its boxes must end in width and height, and not in a second corner")
    layout = settle(file, given, headings, list(rows.values()), kinds) if rows else given
    return [_label(where, row, layout) for where, row in rows.items()]


def _cells(line: str) -> list[str]:
    """Between semicolons or tabs, a comma is a decimal point. An empty cell stays, or the others would move up."""
    if ";" in line or ("\t" in line and ",\t" not in line):
        line = line.replace(",", ".")
    return _SEPARATOR.split(" ".join(filter(None, line.replace(",\t", ",").split(" "))))


def _label(where: str, row: list[float], layout: Layout) -> Label:
    frame, id, left, top, width, height, *rest = row
    values = dict(zip(layout.columns, rest, strict=False))
    number = int(values.get("class", -1))
    kind = max(number + 1 - (layout.first_class or 0), 1)
    is_ignored = values.get("flag") == 0 or 0 <= number < (layout.first_class or 0)  # such as VisDrone's regions
    box = left, top, left + width, top + height
    return Label(where, int(frame), int(id), box, is_ignored, number, kind, abs(values.get("visibility", 1)))


def _numbers(where: str, cells: list[str]) -> list[float]:
    if "" in cells:
        raise InputError(f"{where}: column {cells.index('') + 1} is empty")
    try:
        frame, id, _, _, width, height, *_ = values = [float(cell) for cell in cells]
    except ValueError as error:
        raise InputError(f"{where}: expected the numbers frame, id, left, top, width, height") from error
    if not all(map(math.isfinite, values)) or len(values) > MAX_COLUMNS:
        raise InputError(f"{where}: expected {MIN_COLUMNS} to {MAX_COLUMNS} finite numbers")
    if frame < 1 or frame % 1:
        raise InputError(f"{where}: frame: must be a whole number, counted from 1")
    if id < 0 or id % 1:
        raise InputError(f"{where}: id: is {id:g}, so these are detections and not tracks")
    if min(width, height) < 0:
        raise InputError(f"{where}: width and height cannot be negative")
    return values
