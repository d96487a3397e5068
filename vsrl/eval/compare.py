"""The difference between two policies on the same tasks."""

import math
from collections import defaultdict
from statistics import NormalDist
from typing import Any

from vsrl.errors import InputError
from vsrl.records import Episode
from vsrl.rewards import accuracy


def paired_gain(before: list[Episode], after: list[Episode]) -> dict[str, Any]:
    """The gain in accuracy, with a 95% interval in which the questions about one video count as one draw."""
    was_right = {episode.task.id: accuracy(episode.task, episode) for episode in before}
    if was_right.keys() != {episode.task.id for episode in after}:
        raise InputError("only runs on the same tasks can be compared")
    by_video: defaultdict[str, list[float]] = defaultdict(list)
    for episode in after:
        by_video[episode.task.video].append(accuracy(episode.task, episode) - was_right[episode.task.id])
    gain, videos = sum(map(sum, by_video.values())) / len(after), len(by_video)
    if videos < 2:
        return {"gain": gain, "ci95": [-1.0, 1.0]}
    squares = sum((sum(gains) - gain * len(gains)) ** 2 for gains in by_video.values())
    half = NormalDist().inv_cdf(0.975) * math.sqrt(squares * videos / (videos - 1)) / len(after)
    return {"gain": gain, "ci95": [gain - half, gain + half]}
