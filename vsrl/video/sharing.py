"""Whether two sets of tasks share footage, in one file or in copies of it."""

import bisect
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from vsrl.records import Task
from vsrl.video.frames import file_digest


def originals(paths: Iterable[str]) -> dict[str, str]:
    """For each path, the first of those with the same content. Only files of equal size are read."""
    sizes = {path: Path(path).stat().st_size if Path(path).is_file() else 0 for path in dict.fromkeys(paths)}
    times = Counter(sizes.values())
    first = dict[object, str]()
    found = {}
    for path, size in sizes.items():
        may_be_a_copy = times[size] > 1
        found[path] = first.setdefault((may_be_a_copy and file_digest(path)) or path, path)
    return found


def sharing_footage(tasks: Sequence[Task], others: Sequence[Task]) -> list[Task]:
    """Those of `tasks` whose window overlaps that of one of `others`."""
    original = originals(task.video for task in (*others, *tasks))
    windows = defaultdict(list)
    for task in others:
        windows[original[task.video]].append((task.start, task.end or math.inf))
    starts = {}
    reaches = {}
    for video, spans in windows.items():
        starts[video], ends = zip(*sorted(spans), strict=True)
        reaches[video] = [0, *itertools.accumulate(ends, max)]  # the latest end among so many windows

    def overlaps(task: Task, video: str) -> bool:
        return video in starts and reaches[video][bisect.bisect_left(starts[video], task.end or math.inf)] > task.start

    return [task for task in tasks if overlaps(task, original[task.video])]
