"""Demonstrations of training tasks, which GRPO imitates where the policy fails, rather than look for a way itself.

A cold start has learnt some of their answers by heart. A shorter way would then seem as good, though it shows nothing.
"""

import contextlib
import random
from collections.abc import Sequence

from vsrl.agent import Policy
from vsrl.models import Trace
from vsrl.records import Episode, Task
from vsrl.support import VideoError
from vsrl.support.stopwatch import stopwatch


class Demonstrations:
    def __init__(self, policy: Policy, episodes: Sequence[Episode] = ()) -> None:
        self._policy = policy
        self._episodes = [episode for episode in episodes if any(step.error is None for step in episode.steps)]
        self._by_task = {_content(episode.task): episode for episode in self._episodes}

    def __contains__(self, task: Task) -> bool:
        return _content(task) in self._by_task

    def of(self, task: Task) -> Trace | None:
        return self._trace(self._by_task[_content(task)])

    def draw(self, count: int, seed: str) -> list[Trace]:
        """Of any tasks, or mending one kind of question would undo another that is worded much like it."""
        drawn = random.Random(seed).sample(self._episodes, min(count, len(self._episodes)))
        return [trace for episode in drawn if (trace := self._trace(episode))]

    def _trace(self, episode: Episode) -> Trace | None:
        with stopwatch.stage("tools"), contextlib.suppress(VideoError):  # the task's own group names the video
            return self._policy.replay(episode)
        return None


def _content(task: Task) -> tuple[object, ...]:
    """An id would not do, since two files may use the same one."""
    return task.video, task.start, task.end, task.text, str(task.answer)
