"""Things from a file in MOTChallenge format: frame, id, left, top, width, height, and perhaps more."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from vsrl.data_gen.footage.things import Sighting, Thing, make_thing, visits
from vsrl.data_gen.sources import SourceVideo
from vsrl.support import InputError, read_text
from vsrl.video.probe import frame_times

MIN_VISIBILITY = 0.25
NO_PEOPLE = {3, 4, 5, 6, 9, 10, 11}  # MOT16's classes of vehicles and occluders


class Label(NamedTuple):
    where: str
    frame: int
    id: int
    box: tuple[float, float, float, float]  # in pixels
    is_ignored: bool
    kind: int
    visibility: float


def video_of(file: Path, sources: Sequence[SourceVideo]) -> SourceVideo:
    """The one whose name begins the file's, as in a_gt.txt, or is that of a folder above it, as in a/gt/gt.txt."""
    if len(sources) == 1:
        return sources[0]
    for name in (file.stem, *(folder.name for folder in file.absolute().parents[:2])):
        named = [x for x in sources if re.match(rf"{re.escape(Path(x.name).stem)}(?![^\W_])", name, re.IGNORECASE)]
        longest = [x for x in named if len(Path(x.name).stem) == max(len(Path(y.name).stem) for y in named)]
        if len(longest) > 1:
            raise InputError(f"{file}: fits both {longest[0].name} and {longest[1].name}; give --videos only one")
        if longest:
            return longest[0]
    raise InputError(f"{file}: is named for none of the videos; begin its name with its video's, or give only that")


def labelled_things(file: Path, source: SourceVideo, kinds: Sequence[str]) -> tuple[list[Thing], SourceVideo]:
    """With the stretch that is labelled. Frames before and after it are unknown, not empty."""
    labels = list(_read(file))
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
            raise InputError(f"{label.where}: class: {label.kind} has no name; name the classes in order with --kinds")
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


def _read(file: Path) -> Iterator[Label]:
    is_first = True
    for number, line in enumerate(read_text(file).split("\n"), start=1):
        where = f"{file}, line {number}"
        cells = re.split(r"\s*[,;]\s*|\s+", line.replace('"', "").strip(" \t\r,;"))
        if cells == [""] or cells[0].startswith("#"):
            continue
        is_header = is_first and cells[0].lower().startswith("frame")
        is_first = False
        if not is_header:
            yield _label(where, cells)


def _label(where: str, cells: list[str]) -> Label:
    try:
        frame, id, left, top, width, height, *rest = values = [float(cell) for cell in cells]
    except ValueError as error:
        raise InputError(f"{where}: expected the numbers frame, id, left, top, width, height") from error
    if not all(map(math.isfinite, values)) or len(rest) > 4:
        raise InputError(f"{where}: expected 6 to 10 finite numbers, with a point for decimals")
    if frame < 1 or frame % 1:
        raise InputError(f"{where}: frame: must be a whole number, counted from 1")
    if id < 0 or id % 1:
        raise InputError(f"{where}: id: is {id:g}, so these are detections and not tracks")
    if min(width, height) < 0:
        raise InputError(f"{where}: width and height cannot be negative")
    # Nine columns end in class and visibility. Ten end in a position in the world.
    kind, visibility = rest[1:] if len(rest) == 3 else (1, 1)
    box = left, top, left + width, top + height
    return Label(where, int(frame), int(id), box, rest[:1] == [0], max(int(kind), 1), abs(visibility))
