"""Whether two sets of tasks share footage, in one file or in copies of it."""

import bisect
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

from vsrl.records import Task
from vsrl.video.copies import originals

Window = tuple[float, float | None]  # a start and an end, which is None for that of the video


def sharing_footage(tasks: Sequence[Task], others: Sequence[Task]) -> list[Task]:
    """Those of `tasks` whose window overlaps that of one of `others`."""
    if not (tasks and others):
        return []
    original = originals(task.video for task in (*others, *tasks))
    windows = defaultdict(list)
    for task in others:
        windows[original[task.video]].append((max(task.start, task.held_out_from), task.end))
    covered = {video: joined(each) for video, each in windows.items()}
    return [task for task in tasks if overlaps(task, covered.get(original[task.video], []))]


def joined(windows: Iterable[Window]) -> list[Window]:
    """In order, with those that overlap made one."""
    result: list[Window] = []
    for start, end in sorted(windows, key=lambda window: window[0]):
        if result and start <= (result[-1][1] or math.inf):
            start, reach = result.pop()
            end = None if end is None or reach is None else max(end, reach)
        result.append((start, end))
    return result


def overlaps(task: Task, windows: Sequence[Window]) -> bool:
    """The windows are `joined`."""
    earlier = bisect.bisect_left(windows, task.end or math.inf, key=lambda window: window[0])
    return earlier > 0 and (windows[earlier - 1][1] or math.inf) > max(task.start, task.held_out_from)
