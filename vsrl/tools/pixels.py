"""The tools that show frames. Their docstrings are the policy's instructions, so they are short."""

import dataclasses

import numpy as np

from vsrl.records import Frame, Seconds, format_seconds
from vsrl.records.boxes import widened
from vsrl.records.task import drawings_by_time
from vsrl.support import ToolError
from vsrl.tools.context import ToolContext, ToolResult
from vsrl.tools.regions import named_mark, parse_region

AROUND_MARK = 0.05  # of the picture, since a thing is hard to name with nothing around it


def seek(context: ToolContext, time: Seconds) -> ToolResult:
    """Show the frame at a time in seconds."""
    return _show(context, [time])


def play(context: ToolContext, duration: Seconds) -> ToolResult:
    """Play on from the last frame; negative goes back."""
    end = min(max(context.cursor + duration, 0), context.video.duration)
    if end == context.cursor:
        raise ToolError(f"nothing to play. {_position(context)} A negative duration plays backwards.")
    count = min(context.options["frames"], context.frames_left)
    return _show(context, np.linspace(context.cursor, end, count + 1)[1:].tolist())


def scan(context: ToolContext, start: Seconds, end: Seconds, frames: int | None = None) -> ToolResult:
    """Show frames from start to end."""
    end = min(end, context.video.duration) if context.options["clamp"] else end
    if not 0 <= start < end <= context.video.duration:
        raise ToolError(f"start must be before end, both from 0s to {format_seconds(context.video.duration)}.")
    if frames is None:
        frames = min(context.options["frames"], context.frames_left, round((end - start) * context.options["fps"]) + 1)
    if not 1 <= frames <= context.frames_left:
        raise ToolError(f"frames must be from 1 to {context.frames_left}.")
    return _show(context, np.linspace(start, end, frames).tolist() if frames > 1 else [(start + end) / 2])


def zoom(context: ToolContext, region: str | list[float]) -> ToolResult:
    """Enlarge "top left", cells "B2:D5" of A1:H8, or a box."""
    if mark := named_mark(context.workspace.marks, str(region)):
        context.cursor, box = mark.time, widened(mark.region, AROUND_MARK)
    else:
        box = parse_region(region)
    return ToolResult(frames=[context.frame(context.cursor, box)], data={"box": list(box)})


def marked(context: ToolContext) -> ToolResult:
    """Show what the question points at."""
    workspace = context.workspace
    frames = [dataclasses.replace(context.frame(t), drawings=x) for t, x in drawings_by_time(workspace.marks).items()]
    frames += [Frame(workspace.picture, None, context.options["size"])] if workspace.picture else []
    if not frames:
        raise ToolError("nothing is marked for this question.")
    return ToolResult(frames=frames)


def status(context: ToolContext) -> ToolResult:
    """Tell the time and budget."""
    return ToolResult(
        f"{_position(context)} {context.steps_left} steps and {context.frames_left} frames are left.",
        data={
            "cursor": float(context.cursor),
            "duration": context.video.duration,
            "steps_left": context.steps_left,
            "frames_left": context.frames_left,
            "observer_calls_left": context.workspace.observer_calls_left,
        },
    )


def _show(context: ToolContext, times: list[float]) -> ToolResult:
    frames = list(dict.fromkeys(context.frame(time) for time in times))
    context.cursor = round(times[-1], 2)
    return ToolResult(frames=frames)


def _position(context: ToolContext) -> str:
    return f"You are at {format_seconds(context.cursor)} of {format_seconds(context.video.duration)}."
