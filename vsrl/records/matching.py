"""Tells which tasks of two tables are the same, when rows with no id may have been sorted."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from vsrl.records.task import Task

_POSITIONAL = re.compile(r"(?:\d+:)*row\d+(?:#\d+)?")
_FOLDERS_COMPARED = (None, 3, 2, 1)  # the whole path, and then ever less of it, since the videos may have moved


def is_positional(id: str) -> bool:
    """Whether it was made from a row's number, and so says nothing once the table is sorted."""
    return bool(_POSITIONAL.fullmatch(id))


def what_it_asks(task: Task) -> str:
    return hashlib.sha256(ascii((_key(task, 1), task.question)).encode()).hexdigest()[:16]


def match_tasks(old: Sequence[Task], new: Sequence[Task]) -> dict[str, str]:
    """The new id of each old task that is among the new ones."""
    new_ids = {task.id for task in new}
    matched = {task.id: task.id for task in old if task.id in new_ids and not is_positional(task.id)}
    for parts in _FOLDERS_COMPARED:
        taken = set(matched.values())
        olds = _grouped([task for task in old if task.id not in matched], parts)
        news = _grouped([task for task in new if task.id not in taken], parts)
        for key in olds.keys() & news.keys():
            is_one_video = len({task.video for task in olds[key]}) == len({task.video for task in news[key]}) == 1
            for task in olds[key] if is_one_video else ():
                if other := next((each for each in news[key] if _is_same(task, each)), None):
                    matched[task.id] = other.id
                    news[key].remove(other)
    return matched


def _is_same(old: Task, new: Task) -> bool:
    """An evaluation may have added a line of instruction."""
    shorter, longer = sorted((old.question, new.question), key=len)
    return (is_positional(old.id) or is_positional(new.id)) and f"{longer}\n".startswith(f"{shorter}\n")


def _grouped(tasks: list[Task], parts: int | None) -> dict[object, list[Task]]:
    groups = defaultdict(list)
    for task in sorted(tasks, key=lambda task: (-len(task.question), str(task.answer))):
        groups[_key(task, parts)].append(task)
    return groups


def _key(task: Task, parts: int | None) -> object:
    video = Path(task.video).parts[-parts if parts else 0 :]
    return video, task.start, task.end, task.mark, task.choices, task.question.partition("\n")[0], *task.also_marked
