"""Decodes the overviews of a coming batch while this one trains."""

import contextlib
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor, wait

from vsrl.envs import EnvSetup
from vsrl.records import Frame, Task
from vsrl.support import VideoError
from vsrl.support.stopwatch import stopwatch
from vsrl.train.rl.collect import Assignments
from vsrl.video import Clip, render_all


class Prefetcher:
    """It only holds the pixels, which is enough for `render` to find them."""

    def __init__(self, setup: EnvSetup) -> None:
        self._setup = setup
        self._thread = ThreadPoolExecutor(1)
        self._batches: deque[Future[object]] = deque(maxlen=2)  # one that is being sampled, and the next

    def start(self, assignments: Assignments) -> None:
        self._batches.append(self._thread.submit(self._decode, [task for task, _ in assignments.values()]))

    def wait(self) -> None:
        """Before sampling, since two readers of one video would keep seeking away from each other."""
        with stopwatch.stage("tools"):
            wait(self._batches)

    def _decode(self, tasks: list[Task]) -> object:
        settings = self._setup.settings
        frames: list[Frame] = []
        for task in tasks:
            with contextlib.suppress(VideoError):  # its episodes will name it
                clip = Clip(task.video, task.start, task.end, settings.video_backend)
                times = self._setup.overview_times(clip.duration, task)
                frames += [clip.frame(time, settings.overview.size) for time in times]
        return render_all(frames)
