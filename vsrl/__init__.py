"""Train a vision-language model to investigate a video with tools before it answers.

The names below, the command line and the YAML keys are the public interface. All else may change.
"""

import gymnasium

from vsrl.errors import InputError, ToolError, VideoError
from vsrl.tools import ToolContext, ToolResult
from vsrl.video import Video

__all__ = ["InputError", "ToolContext", "ToolError", "ToolResult", "Video", "VideoError"]

gymnasium.register("vsrl/VideoQA-v0", entry_point="vsrl.envs.gym:VideoQAEnv")
