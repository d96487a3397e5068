"""The environment of a model that brings none, sized for that model and for the videos."""

import contextlib
import logging
from statistics import median
from typing import Any

from vsrl.envs.setup import SECONDS_A_LOOK
from vsrl.models.loading import load_architecture
from vsrl.records import Task
from vsrl.support import VideoError
from vsrl.video import Clip
from vsrl.video.frames import longer_side

OVERVIEW_FRAMES = 2
MEASURED_TASKS = 64

log = logging.getLogger(__name__)


def default_environment(model: str, tasks: list[Task]) -> dict[str, Any]:
    """A look that shows the untrained model nothing is never found to help, so tools show frames at its own size."""
    durations, sides = [], []
    for task in tasks[:: len(tasks) // MEASURED_TASKS + 1]:
        with contextlib.suppress(VideoError):  # the split names it
            sides.append(longer_side(task.video))
            durations.append(Clip(task.video, task.start, task.end).duration)
    size = load_architecture(model).frame_size(round(median(sides or [1])))
    tools: dict[str, Any] = {"seek": {"size": size}, "scan": {"size": size, "frames": 4}, "zoom": {"size": size}}
    overview = {"frames": OVERVIEW_FRAMES, "size": size // 2}
    env = {"tools": tools, "overview": overview, "max_steps": 3, "max_frames": 8, "max_turn_tokens": 48}
    if median(durations or [0]) > 2 * OVERVIEW_FRAMES * SECONDS_A_LOOK:
        tools["search"] = {"results": 3, "moments": True}
        env["memory"] = {"parts": ["embeddings"], "segment_seconds": 4}
    log.info(f"The policy gets {', '.join(tools)}, and frames of {size} pixels.")
    return env
