"""Whether two sets of tasks share footage, in one file or in copies and clips of it."""

import bisect
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from vsrl.records import Task
from vsrl.video.copies import originals, outlines_of
from vsrl.video.likeness import Outline
from vsrl.video.trims import overlaps_between

Window = tuple[float, float | None]  # a start and an end, which is None for that of the video
SLACK_SECONDS = 0.5  # by which a shift may be off. Clips that only touch share nothing


def sharing_footage(tasks: Sequence[Task], others: Sequence[Task]) -> list[Task]:
    """Those of `tasks` whose window overlaps that of one of `others`."""
    if not (tasks and others):
        return []
    original = originals(task.video for task in (*others, *tasks))
    windows = defaultdict(list)
    for task in others:
        windows[original[task.video]].append((max(task.start, task.held_out_from), task.end))
    ours = list(dict.fromkeys(original[task.video] for task in tasks))
    videos = list(dict.fromkeys([*ours, *windows]))
    outlines = {video: outline for video, outline in zip(videos, outlines_of(videos), strict=True) if outline}
    paths = {outline: video for video, outline in outlines.items()}
    theirs = {outlines[video]: joined(each) for video, each in windows.items() if video in outlines}
    for outline, window in through_trims([outlines[video] for video in ours if video in outlines], theirs):
        windows[paths[outline]].append(window)
    covered = {video: joined(each) for video, each in windows.items()}
    return [task for task in tasks if overlaps(task, covered.get(original[task.video], []))]


def through_trims(
    videos: Sequence[Outline], others: Mapping[Outline, Sequence[Window]]
) -> Iterator[tuple[Outline, Window]]:
    """The windows of other files, at the times at which these videos show the same."""
    for ours, theirs, shift in overlaps_between(videos, list(others)):
        for start, end in others[theirs]:
            end = min(end or math.inf, theirs.seconds)
            slack = min(SLACK_SECONDS, (end - start) / 4)
            if max(start + shift + slack, 0) < min(end + shift - slack, ours.seconds):
                yield ours, (max(start + shift + slack, 0), end + shift - slack)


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
