"""`track`: where one thing goes, or where it came from."""

import dataclasses
import itertools
import math
import re
import reprlib
from typing import NamedTuple

from vsrl.perception import Detection
from vsrl.perception.tracking import PATIENCE_SECONDS, Sighting, Track, Tracker
from vsrl.records import Box, Drawing, Seconds, format_seconds
from vsrl.records.boxes import area, centre, edge, iou, place
from vsrl.support import ToolError
from vsrl.tools.context import ToolContext, ToolResult
from vsrl.tools.detection import detect_at, select
from vsrl.tools.regions import named_mark, parse_region

MIN_IOU = 0.2
MIN_MOVE = 0.03
MAX_WAYPOINTS = 5

_ID = re.compile(r"(?:[a-z ]{0,30}[ #])?(\d{1,9})")


class _Target(NamedTuple):
    time: float
    detection: Detection
    id: int | None = None
    labels: tuple[str, ...] = ()


def track(context: ToolContext, target: int | str | list[float], duration: Seconds) -> ToolResult:
    """Follow an id, a description or a box; negative goes back."""
    instances = context.workspace.instances
    start = _find(context, target)
    longest = context.options["max_seconds"]
    fps = context.options["fps"]
    end = round(min(max(start.time + max(min(duration, longest), -longest), 0), context.video.duration), 2)
    if end == start.time:
        where = f"{format_seconds(start.time)} of {format_seconds(context.video.duration)}"
        raise ToolError(f"nothing to follow. It is at {where}. A negative duration goes backwards.")

    found = detect_at(context, start.time, start.labels)
    known = instances.recognise(start.time, found)
    id = instances.add(start.id or known.get(start.detection), start.time, start.detection)
    followed = Track(start.time, start.detection)
    others = {Track(start.time, x): x for x in found if x.is_sure and iou(x.box, start.detection.box) < 0.9}
    ids = {each: known[detection] for each, detection in others.items() if detection in known} | {followed: id}
    tracker = Tracker([followed, *others])
    # If it is hidden at the end, a little more of the video tells whether it is lost.
    beyond = round(min(max(end + math.copysign(PATIENCE_SECONDS, duration), 0), context.video.duration), 2)
    for time in dict.fromkeys([*_times(start.time, end, fps), *_times(end, beyond, fps)]):
        if followed.is_lost(time) or abs(followed.path[-1].time - start.time) >= abs(end - start.time):
            break
        for each, detection in tracker.update(time, detect_at(context, time, start.labels)).items():
            if each in ids:
                instances.add(ids[each], time, detection)

    path = followed.path_until(end)
    last = path[-1]
    context.cursor = last.time
    is_lost = last.time != end
    text = f"{instances.label(id)} {id} {_story(sorted(path))}"
    if is_lost:
        where = f", at the {side} edge" if (side := edge(last.box)) else ""
        text += f" Lost {'before' if end < start.time else 'after'} {format_seconds(last.time)}{where}."
    elif abs(duration) > longest:
        text += f" One call follows {longest}s at most."
    frame = dataclasses.replace(context.frame(last.time), drawings=(Drawing("box", last.box, str(id)),))
    boxes = [{"time": float(time), "box": box} for time, box, _ in path]
    return ToolResult(text, [frame], {"id": id, "label": instances.label(id), "path": boxes, "lost": is_lost})


def _find(context: ToolContext, target: int | str | list[float]) -> _Target:
    workspace = context.workspace
    words = str(target).strip().lower()
    if mark := named_mark(workspace.marks, words):
        return _in_box(context, mark.time, mark.region, is_point=mark.box is None)
    if named := _ID.fullmatch(words):
        time, detection = workspace.instances.nearest(int(named[1]), context.cursor)
        is_own_label = (
            workspace.perception.known_labels() is None and detection.label not in workspace.perception.settings.labels
        )
        return _Target(time, detection, int(named[1]), (detection.label,) if is_own_label else ())
    if not re.search(r"[^\W\d_]", words) or not isinstance(target, str):
        return _in_box(context, context.cursor, parse_region(target if isinstance(target, list) else words or "?"))
    selection = select(context, target)
    if not selection.chosen:
        raise ToolError(f"found no {reprlib.repr(target)} at {format_seconds(context.cursor)}. Go to where it shows.")
    return _Target(context.cursor, selection.chosen[0], labels=selection.labels)


def _in_box(context: ToolContext, time: float, box: Box, is_point: bool = False) -> _Target:
    found = detect_at(context, time)
    if is_point:
        candidates = sorted((x for x in found if iou(x.box, box)), key=lambda x: (not x.is_sure, area(x.box)))
    else:
        candidates = sorted((x for x in found if iou(x.box, box) >= MIN_IOU), key=lambda x: -iou(x.box, box))
    if not candidates:
        raise ToolError(f"the detector finds nothing in that place at {format_seconds(time)}. Try another time.")
    return _Target(time, candidates[0])


def _times(start: float, end: float, fps: int) -> list[float]:
    """On one grid for the whole video, so that calls from different times share their detections."""
    low, high = sorted((start, end))
    grid = [round(tick / fps, 2) for tick in range(math.ceil(low * fps), math.floor(high * fps) + 1)]
    between = sorted({time for time in grid if low + 0.4 / fps < time < high - 0.4 / fps}, reverse=end < start)
    return [*between, end]


def _story(path: list[Sighting]) -> str:
    (x0, y0), (x1, y1) = centre(path[0].box), centre(path[-1].box)
    least = max(MIN_MOVE, max(abs(x1 - x0), abs(y1 - y0)) / 2)
    ways = [
        words[shift > 0]
        for shift, words in ((y1 - y0, ("up", "down")), (x1 - x0, ("left", "right")))
        if abs(shift) >= least
    ]
    turns = [now for before, now in itertools.pairwise(path[:-1]) if place(now.box) != place(before.box)]
    stops = dict.fromkeys([path[0], *turns[:: len(turns) // (MAX_WAYPOINTS - 1) + 1], path[-1]])
    route = ", ".join(f"{place(box)} at {format_seconds(time)}" for time, box, _ in stops)
    verb = f"moves {' and '.join(ways)}" if ways else "ends where it began" if len(path) > 1 else "is seen once"
    return f"{verb}: {route}."
