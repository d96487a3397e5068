"""The tools that read a video's index."""

from pathlib import Path
from typing import Any

import numpy as np

from vsrl.memory.memory import within
from vsrl.memory.subtitles import read_subtitles
from vsrl.perception.backends import Line
from vsrl.records import Frame, Observation, Seconds, format_seconds, format_span
from vsrl.support import ToolError
from vsrl.tools.context import ToolContext, ToolResult
from vsrl.tools.observer import look

MAX_CAPTIONS = 15
MAX_SPOKEN_LINES = 30
MAX_TABLE_CHARACTERS = 2000


def captions(context: ToolContext, start: Seconds, end: Seconds) -> ToolResult:
    """Read what is seen from start to end."""
    memory = context.workspace.memory
    lines = _between(context, memory.segments(), start, end)
    shown = [lines[round(index)] for index in np.linspace(0, len(lines) - 1, min(len(lines), MAX_CAPTIONS))]
    note = "" if shown == lines else f"{len(shown)} of {len(lines)} captions. Ask for a shorter span to see all."
    return _listed(memory.with_captions(shown), note)


def transcript(context: ToolContext, start: Seconds, end: Seconds) -> ToolResult:
    """Read what is said from start to end."""
    subtitles = context.workspace.subtitles
    spoken = within(context.video, read_subtitles(Path(subtitles))) if subtitles else context.workspace.memory.speech()
    lines = _between(context, spoken, start, end)
    note = f"More is said from {format_seconds(lines[MAX_SPOKEN_LINES][0])}." if lines[MAX_SPOKEN_LINES:] else ""
    return _listed(lines[:MAX_SPOKEN_LINES], note if lines else "Nothing is said.")


def search(context: ToolContext, query: str) -> ToolResult:
    """List the times that best match a description."""
    memory = context.workspace.memory
    segments = memory.search(_words(query), context.options["results"])
    if context.options["closer"]:
        segments = memory.search_closer(_words(query), segments)
    spans = [(middle(x),) * 2 if context.options["moments"] else (x["start"], x["end"]) for x in segments]
    lines = [f"{format_span(*span)}: {x['text']}".removesuffix(": ") for span, x in zip(spans, segments, strict=True)]
    return ToolResult("\n".join(lines) or "Nothing found.", data={"segments": segments})


def find(context: ToolContext, query: str) -> ToolResult:
    """Search, check the frames, and go to the first that shows it."""
    workspace = context.workspace
    segments = workspace.memory.search(_words(query), workspace.affordable(context.options["results"]))
    odds = workspace.log_odds_of_yes([does_it_show(query, look(context, middle(each))) for each in segments])
    spans = [format_span(each["start"], each["end"]) for each in segments]
    if (best := likeliest(odds)) is None:
        return ToolResult(f"Not found. Checked {', '.join(spans) or 'nothing'}.", data={"segments": []})
    context.cursor = time = middle(segments[best])
    return ToolResult(f"Found at {spans[best]}.", [context.frame(time)], {"segments": [segments[best]]})


def does_it_show(query: str, frame: Frame) -> Observation:
    return Observation(text=f"Does the image show {_words(query).rstrip('.?')}?\nAnswer yes or no.", frames=(frame,))


def likeliest(log_odds: list[float]) -> int | None:
    """A small observer also says yes to what is only similar, but less surely. None if it says no to all."""
    return int(np.argmax(log_odds)) if max(log_odds, default=0) > 0 else None


def objects(context: ToolContext, sql: str) -> ToolResult:
    """SELECT from objects(id, category, appearance, first_seen, last_seen) and sightings(object, time, place)."""
    return objects_between(context, 0, context.video.duration, sql)


def objects_between(context: ToolContext, start: Seconds, end: Seconds, sql: str) -> ToolResult:
    """SELECT, in a span, from objects(id, category, appearance, first_seen, last_seen) and sightings(object, time)."""
    context.check_span(start, end)
    memory, longest = context.workspace.memory, context.options["max_seconds"]
    if end - start > longest and not memory.has("objects"):
        raise ToolError(f"objects can be listed for {longest}s at most. Use objects_between, with a shorter span.")
    table = memory.query(sql, start, end)
    lines = [
        ", ".join(f"{cell:.6g}" if isinstance(cell, float) else str(cell) for cell in row) for row in table["rows"]
    ]
    text = "\n".join([", ".join(table["columns"]), *lines]) if lines else "No rows."
    if table["truncated"] or len(text) > MAX_TABLE_CHARACTERS:
        text = f"{text[:MAX_TABLE_CHARACTERS]}\nThere is more. Narrow the query, or count."
    return ToolResult(text, data=table)


def middle(segment: dict[str, Any]) -> float:
    """The time of the frame that stands for it."""
    return round((segment["start"] + segment["end"]) / 2, 2)


def _between(context: ToolContext, lines: list[Line], start: float, end: float) -> list[Line]:
    end = min(end, max(context.video.duration, start))  # "from here on" need not know the end
    context.check_span(start, end)
    start = min(start, context.video.duration - 0.005)
    return [line for line in lines if line[1] > start and (line[0] < end or line[0] == start)]


def _listed(lines: list[Line], note: str) -> ToolResult:
    text = "\n".join([*(f"{format_span(start, end)}: {text}" for start, end, text in lines), note]).strip()
    return ToolResult(text, data={"segments": [dict(zip(("start", "end", "text"), x, strict=True)) for x in lines]})


def _words(query: str) -> str:
    if not query.strip():
        raise ToolError('say what to look for, such as "a red car".')
    return query.strip()
