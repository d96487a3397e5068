"""`describe` and `inspect`: another model looks, and tells the policy in words."""

import dataclasses
import re
from collections import Counter

import numpy as np

from vsrl.memory.parts import CAPTION_PROMPT
from vsrl.records import Box, Frame, Observation, Seconds, format_seconds, format_span
from vsrl.records.task import drawings_by_time
from vsrl.support import ToolError
from vsrl.tools.context import ToolContext, ToolResult
from vsrl.tools.regions import MARKED, parse_region

NEIGHBOUR_SECONDS = 0.2


def describe(context: ToolContext) -> ToolResult:
    """Say what this frame shows."""
    [text] = context.workspace.observe([Observation(text=CAPTION_PROMPT, frames=(look(context, context.cursor),))])
    data = {"text": text, "times": [context.cursor]}
    return ToolResult(f"At {format_seconds(context.cursor)}: {text}", data=data)


def inspect(
    context: ToolContext,
    question: str,
    start: Seconds | None = None,
    end: Seconds | None = None,
    region: str | list[float] | None = None,
) -> ToolResult:
    """Ask an observer about a time or span, and a region."""
    if not question.strip():
        raise ToolError('ask a question, as in inspect("What colour is the car?", 12).')
    start = context.cursor if start is None else start
    end = start if end is None else end
    context.check_span(start, end)
    box = None if region is None else parse_region(region)
    times = np.linspace(start, end, context.options["frames"] if end > start else 1)
    times = times if len(times) > 1 else np.array([(start + end) / 2])
    marked = drawings_by_time(context.workspace.marks) if MARKED.search(question) else {}
    pointed = [dataclasses.replace(look(context, time), drawings=drawings) for time, drawings in marked.items()]

    prompts = []
    for number in range(context.options["looks"]):
        shift = NEIGHBOUR_SECONDS * ((number + 1) // 2) * (-1) ** number
        frames = [look(context, time, box) for time in np.clip(times + shift, 0, context.video.duration)]
        prompts.append(Observation(text=f"{question}\nAnswer briefly.", frames=tuple(dict.fromkeys(pointed + frames))))
    # At either end of the video, a neighbour is the same frame, which would agree for nothing.
    replies = context.workspace.observe(list(dict.fromkeys(prompts)))
    commonest, agreeing = Counter(map(gist, replies)).most_common(1)[0]
    text = next(reply for reply in replies if gist(reply) == commonest)
    agreement = f" ({agreeing} of {len(replies)} looks agree)" if len(replies) > 1 else ""
    context.cursor = round(end, 2)
    data = {"text": text, "replies": replies, "agreement": agreeing / len(replies), "times": times.round(2)}
    return ToolResult(f"At {format_span(start, end)}: {text}{agreement}", data=data)


def look(context: ToolContext, time: float, region: Box | None = None) -> Frame:
    return context.video.frame(time, context.workspace.perception.settings.observer_size, region)


def gist(reply: str) -> str:
    """Equal for replies that differ only in case, punctuation, articles, or what follows a yes or no."""
    words = [word for word in re.findall(r"\w+", reply.casefold()) if word not in ("a", "an", "the")]
    return words[0] if words[:1] in (["yes"], ["no"]) else " ".join(words)
