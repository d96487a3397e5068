"""The tools that go by scenes, so that a policy need not work out a span or guess at a number of seconds."""

from typing import Literal

from vsrl.memory.scenes import scene_at
from vsrl.records import format_seconds
from vsrl.support import ToolError
from vsrl.tools.context import ToolContext, ToolResult
from vsrl.tools.observer import describe
from vsrl.tools.recall import middle

_STEPS = {"before": -1, "this": 0, "after": 1}


def locate(context: ToolContext, query: str = "") -> ToolResult:
    """Go to the stretch that best matches the question, or a description."""
    workspace = context.workspace
    stretches = workspace.memory.search_stretches(query.strip() or workspace.question, context.options["results"])
    context.cursor = middle(stretches[0])
    return ToolResult("\n".join(map(_in_words, stretches)), data={"segments": stretches})


def scene(context: ToolContext, which: Literal["this", "before", "after"]) -> ToolResult:
    """Show "this" scene, or the one "before" or "after"."""
    edges = context.workspace.memory.scene_edges()
    number = scene_at(edges, context.cursor) + _STEPS[which]
    if not 0 <= number < len(edges) - 1:
        raise ToolError(f"there is no scene {which} this one.")
    span = {"start": edges[number], "end": edges[number + 1]}
    context.cursor = middle(span)
    if context.options["caption"]:
        return ToolResult(f"{_in_words(span)}: {describe(context).data['text']}", data={"segments": [span]})
    return ToolResult(_in_words(span), [context.frame(context.cursor)], {"segments": [span]})


def _in_words(span: dict[str, float]) -> str:
    """As an answer gives a span, so that a small model can copy it."""
    return f"{format_seconds(span['start'])} to {format_seconds(span['end'])}"
