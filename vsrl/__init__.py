"""Train a vision-language model to investigate a video with tools before it answers.

The names below and in `vsrl.rewards`, the command line and the YAML keys are public. All else may change.
"""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import gymnasium

from vsrl.support import InputError, ToolError, VideoError

if TYPE_CHECKING:
    from vsrl.agent import Agent
    from vsrl.records import Episode, Task, read_episodes
    from vsrl.tools import ToolContext, ToolResult
    from vsrl.video import Video

__all__ = [
    "Agent",
    "Episode",
    "InputError",
    "Task",
    "ToolContext",
    "ToolError",
    "ToolResult",
    "Video",
    "VideoError",
    "read_episodes",
]

gymnasium.register("vsrl/VideoQA-v0", entry_point="vsrl.envs.adapters.gym:VideoQAEnv")

_MODULES = {
    "Agent": "vsrl.agent",
    **dict.fromkeys(["Episode", "Task", "read_episodes"], "vsrl.records"),
    **dict.fromkeys(["ToolContext", "ToolResult"], "vsrl.tools"),
    "Video": "vsrl.video",
}


def __getattr__(name: str) -> Any:
    """Imported at first use, so that `vsrl --help` does not wait for them."""
    if name not in _MODULES:
        raise AttributeError(f"module 'vsrl' has no attribute {name!r}")
    return resolve_name(f"{_MODULES[name]}:{name}")
