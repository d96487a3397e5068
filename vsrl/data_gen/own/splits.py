"""Which split each of the user's questions goes to. It depends on the question's footage, and on no other row."""

import itertools
import logging
import math
from collections.abc import Mapping

from vsrl.data_gen.own.moments import moments_of
from vsrl.data_gen.sources import split_groups
from vsrl.records import Task
from vsrl.records.task import is_empty
from vsrl.support import InputError, unknown
from vsrl.video import Clip
from vsrl.video.copies import originals
from vsrl.video.likeness import digest_of

Splits = dict[str, list[Task]]

log = logging.getLogger(__name__)


def split_tasks(
    tasks: list[Task], shares: Mapping[str, int], column: str | None = None, settled: Mapping[str, str] = {}
) -> Splits:
    """`settled` has the splits of an earlier call, by task. A group stays where one of its tasks is."""
    groups = _by_column(tasks, column) if column else _by_footage(tasks, len(shares))
    if not column and len(set(groups.values())) < len(shares) and (stretches := _by_time(tasks, shares, settled)):
        return stretches
    assigned = split_groups(groups.values(), shares) | {groups[id]: split for id, split in settled.items()}
    if empty := [split for split in shares if split not in assigned.values()]:
        what = f"values of {column}" if column else "videos"
        log.warning(f"There are too few {what} for every split to have its own, so {' and '.join(empty)} get none")
    return {split: [task for task in tasks if assigned[groups[task.id]] == split] for split in shares}


def _by_column(tasks: list[Task], column: str) -> dict[str, str]:
    groups: dict[str, str] = {}
    for task in tasks:
        row = {name.lower(): value for name, value in task}
        if is_empty(value := row.get(column.lower())):
            cause = "is empty" if column.lower() in row else unknown("column", column, row)
            raise InputError(f"split_by: task {task.id}: {column}: {cause}")
        groups[task.id] = str(value).strip().casefold()
    return groups


def _by_footage(tasks: list[Task], splits: int) -> dict[str, str]:
    """By video or, if there are too few, by runs of windows that overlap."""
    # By content, so that a video stays in its split when it is moved or renamed.
    original = {path: digest_of(first) or first for path, first in originals(x.video for x in tasks).items()}
    if len(set(original.values())) >= splits:
        return {task.id: original[task.video] for task in tasks}
    groups: dict[str, str] = {}
    run = ("", 0.0)
    reach = 0.0
    for task in sorted(tasks, key=lambda task: (original[task.video], task.start)):
        if original[task.video] != run[0] or task.start >= reach:
            run = (original[task.video], task.start)
            reach = 0.0
        groups[task.id] = "{} from {:g}".format(*run)
        reach = max(reach, task.end or math.inf)
    return groups


def _by_time(tasks: list[Task], shares: Mapping[str, int], settled: Mapping[str, str]) -> Splits | None:
    """Each split gets a stretch of each recording, and training the first, so that no question's times change."""
    order = sorted(shares, key=["train", "validation", "test"].index)
    splits: Splits = {split: [] for split in order}
    for task in tasks:
        whole = Clip(task.video).duration
        ends = [whole * each / sum(shares.values()) for each in itertools.accumulate(shares[x] for x in order)]
        moments = moments_of(task, Clip(task.video, task.start, task.end).duration)
        first, last = (task.start + max(moments),) * 2 if moments else (task.start, task.end or whole)
        for split, (start, end) in zip(order, itertools.pairwise([0, *map(math.ceil, ends)]), strict=True):
            if start <= first < end and last <= end and settled.get(task.id, split) == split:
                cut = {"end": min(task.end or end, end)} if split == "train" else {"held_out_from": start}
                splits[split].append(task.model_copy(update=cut))
    placed = sum(map(len, splits.values()))
    if 2 * placed < len(tasks) or not (splits[order[0]] and splits[order[-1]]):
        return None
    if placed < len(tasks):
        log.warning(f"The recording is split by time, so {len(tasks) - placed} questions that state none are left out.")
    return splits
