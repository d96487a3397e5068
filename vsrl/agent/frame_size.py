"""How large even frames are, for a model that brings no environment."""

import contextlib
from collections.abc import Sequence
from statistics import median

from vsrl.agent.card import card_of
from vsrl.models.architectures.base import LARGEST_FRAME
from vsrl.models.loading import load_architecture
from vsrl.records import Task
from vsrl.support import VideoError, split_endpoint
from vsrl.video.frames import longer_side

MEASURED_TASKS = 64


def own_frame_size(model: str, tasks: Sequence[Task]) -> int | None:
    """The size at which it sees these videos best. None for a model that was trained in an environment."""
    if card_of(model):
        return None
    sides = []
    for task in tasks[:: len(tasks) // MEASURED_TASKS + 1]:
        with contextlib.suppress(VideoError):  # its episode names it
            sides.append(longer_side(task.video))
    side = round(median(sides or [LARGEST_FRAME]))
    return min(side, LARGEST_FRAME) if split_endpoint(model) else load_architecture(model).frame_size(side)
