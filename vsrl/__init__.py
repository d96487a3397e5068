"""Train a vision-language model to investigate a video with tools before it answers.

The names below and in `vsrl.rewards`, the command line and the YAML keys are public. All else may change.
"""

import os
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import gymnasium

from vsrl.support.errors import AlreadyFinished, InputError, ToolError, VideoError

if TYPE_CHECKING:
    from vsrl import rewards
    from vsrl.agent import Agent
    from vsrl.api.functions import (
        compare,
        demonstrate,
        download,
        evaluate,
        export,
        generate,
        grpo,
        import_tasks,
        index,
        learn,
        predict,
        quickstart,
        rft,
        score,
        sft,
        view,
    )
    from vsrl.envs.adapters.trl import trl_environment
    from vsrl.protocols import Call, Protocol, Turn
    from vsrl.records import Episode, Run, Task, read_episodes, read_tasks
    from vsrl.tools import ToolContext, ToolResult
    from vsrl.video import Video

# Read when torch is imported. By default its threads spin for milliseconds, on a core that the one they wait for needs.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")
# On a GPU, transformers would otherwise fetch kernels from the Hub as it trains, and fail on a node with no network.
os.environ.setdefault("USE_HUB_KERNELS", "0")

gymnasium.register("vsrl/VideoQA-v0", entry_point="vsrl.envs.adapters.gym:VideoQAEnv")

__all__ = ["learn", "quickstart", "generate", "demonstrate", "import_tasks", "index", "download", "sft", "rft", "grpo"]
__all__ += [
    "predict",
    "evaluate",
    "score",
    "compare",
    "view",
    "export",
    "trl_environment",
    "read_tasks",
    "read_episodes",
]
__all__ += ["Agent", "Episode", "Run", "Task", "ToolContext", "ToolResult", "Video"]
__all__ += ["Call", "Protocol", "Turn"]
__all__ += ["AlreadyFinished", "InputError", "ToolError", "VideoError"]

_MODULES = {
    "Agent": "vsrl.agent",
    "trl_environment": "vsrl.envs.adapters.trl",
    **dict.fromkeys(["Episode", "Run", "Task", "read_episodes", "read_tasks"], "vsrl.records"),
    **dict.fromkeys(["ToolContext", "ToolResult"], "vsrl.tools"),
    **dict.fromkeys(["Call", "Protocol", "Turn"], "vsrl.protocols"),
    "Video": "vsrl.video",
}


def __getattr__(name: str) -> Any:
    """Imported at first use, so that `vsrl --help` does not wait for them."""
    if name == "rewards":
        return resolve_name("vsrl.rewards")
    if name not in __all__:
        raise AttributeError(f"module 'vsrl' has no attribute {name!r}")
    return resolve_name(f"{_MODULES.get(name, 'vsrl.api.functions')}:{name}")


def __dir__() -> list[str]:
    return [*globals(), *__all__]
