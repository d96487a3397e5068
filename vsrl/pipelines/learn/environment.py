"""The environment of a model that brings none, sized for that model and for the videos."""

from statistics import median
from typing import Any

from vsrl.envs.setup import SECONDS_A_LOOK
from vsrl.models.loading import load_architecture
from vsrl.records import Task
from vsrl.video import Clip
from vsrl.video.frames import longer_side

OVERVIEW_FRAMES = 2
LEAST_TO_ZOOM = 384  # pixels. A smaller video has no detail that its whole frame does not show
MEASURED_TASKS = 64


def default_environment(model: str, tasks: list[Task], thinking: bool = False) -> dict[str, Any]:
    """Frames have the size at which the model sees best, unless the videos' own are smaller."""
    measured = tasks[:: len(tasks) // MEASURED_TASKS + 1]
    duration = median(Clip(task.video, task.start, task.end).duration for task in measured)
    architecture = load_architecture(model)
    side = round(median(longer_side(task.video) for task in measured))
    size = max(min(architecture.frame_size(side), architecture.whole_size(side)), architecture.least_size)
    tools: dict[str, Any] = {"seek": {"size": size}, "scan": {"size": size, "frames": 4}}
    if side > LEAST_TO_ZOOM:
        tools["zoom"] = {"size": size}
    overview = {"frames": OVERVIEW_FRAMES, "size": max(size // 2, architecture.least_size)}
    env = {"tools": tools, "overview": overview, "max_steps": 3, "max_frames": 8} | architecture.turn_settings(thinking)
    env["repeat_question"] = True  # a model has learnt to answer what follows a picture, not what came long before
    if duration > 2 * OVERVIEW_FRAMES * SECONDS_A_LOOK:
        tools |= {"locate": {}, "scene": {"size": size}}
        env["memory"] = {"parts": ["changes", "embeddings"], "segment_seconds": 4}
    return env
