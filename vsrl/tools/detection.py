"""`detect` and `count`: the things in the current frame."""

import dataclasses
import reprlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from vsrl.perception import Detection
from vsrl.perception.appearance import embed_boxes, fit
from vsrl.perception.queries import asks_for_anything, parse_query
from vsrl.records import Box, Drawing, format_seconds
from vsrl.records.boxes import centre, place
from vsrl.support import ToolError
from vsrl.tools.context import ToolContext, ToolResult

MAX_LISTED = 20
EXAMPLE_LABELS = 8


def detect(context: ToolContext, query: str | None = None) -> ToolResult:
    """List the objects in this frame, or those like "person in red"."""
    objects = _numbered(context, select(context, query or ""))
    lines = [f"{each['label']} {each['id']}, {place(each['box'])}" for each in objects[:MAX_LISTED]]
    if len(objects) > MAX_LISTED:
        lines.append(f"and {len(objects) - MAX_LISTED} more")
    drawings = tuple(Drawing("box", each["box"], str(each["id"])) for each in objects)
    frame = dataclasses.replace(context.frame(context.cursor), drawings=drawings)
    text = f"At {format_seconds(context.cursor)}: {'; '.join(lines) or 'none found'}."
    return ToolResult(text, [frame], {"objects": objects, "count": len(objects)})


def count(context: ToolContext, query: str) -> ToolResult:
    """Count the objects of a kind in this frame."""
    objects = _numbered(context, select(context, query))
    text = f"At {format_seconds(context.cursor)}: {len(objects)} found."
    return ToolResult(text, data={"objects": objects, "count": len(objects)})


class Selection(NamedTuple):
    chosen: list[Detection]  # the best match first
    among: list[Detection]
    labels: tuple[str, ...] = ()  # that a detector which takes any words was given


def detect_at(context: ToolContext, time: float, labels: Sequence[str] = ()) -> list[Detection]:
    perception = context.workspace.perception
    return perception.detect([context.video.frame(time, perception.settings.detector_size)], labels)[0]


def select(context: ToolContext, text: str) -> Selection:
    perception = context.workspace.perception
    if asks_for_anything(text):
        found = detect_at(context, context.cursor)
        return Selection([each for each in found if each.is_sure], found)
    known = perception.known_labels()
    query = parse_query(text, known or ())
    if known is None:
        labels = (query.description,) if query.description else ()
        found = detect_at(context, context.cursor, labels)
        return Selection([each for each in found if each.is_sure and _is_on(query.sides, each.box)], found, labels)
    if not query.labels:
        examples = ", ".join(known[:EXAMPLE_LABELS])
        raise ToolError(
            f"the detector knows no {reprlib.repr(text)}, so it cannot tell. It knows kinds such as {examples}."
        )
    found = detect_at(context, context.cursor)
    chosen = [each for each in found if each.is_sure and each.label in query.labels and _is_on(query.sides, each.box)]
    if chosen and query.rivals:
        crops = embed_boxes(perception, context.video, [(context.cursor, each.box) for each in chosen])
        margins = dict(zip(chosen, fit(perception, crops, query).tolist(), strict=True))
        chosen = sorted((each for each in chosen if margins[each] > 0), key=lambda each: -margins[each])
    return Selection(chosen, found)


def _is_on(sides: Sequence[str], box: Box) -> bool:
    x, y = centre(box)
    holds = {
        "left": x < 0.5,
        "right": x >= 0.5,
        "top": y < 0.5,
        "upper": y < 0.5,
        "bottom": y >= 0.5,
        "lower": y >= 0.5,
    }
    return all(holds[side] for side in sides)


def _numbered(context: ToolContext, selection: Selection) -> list[dict[str, Any]]:
    """From left to right."""
    instances = context.workspace.instances
    ids = instances.recognise(context.cursor, selection.among)
    return [
        {"id": instances.add(ids.get(x), context.cursor, x), "label": x.label, "score": x.score, "box": x.box}
        for x in sorted(selection.chosen, key=lambda each: centre(each.box))
    ]
