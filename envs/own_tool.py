"""An example of your own tool. Its name, typed parameters and docstring are what the policy is told."""

import numpy as np

from vsrl import ToolContext, ToolError, ToolResult


def difference(context: ToolContext, start: float, end: float) -> ToolResult:
    """Show what changed between two times."""
    if not 0 <= start < end <= context.video.duration:
        raise ToolError(f"start must be before end, both from 0s to {context.video.duration:g}s.")
    before, after = context.video.frame_at(start), context.video.frame_at(end)
    changed = np.abs(after.astype(int) - before).max(axis=2, keepdims=True) > context.options["threshold"]
    return ToolResult(
        text=f"{changed.mean():.0%} of the picture changed.",
        frames=[context.picture(after * changed)],
        data={"changed": changed.mean()},
    )
