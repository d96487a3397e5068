"""What a trainer is given: files of tasks or demonstrations with weights, and tasks to validate on."""

import logging
import random
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from vsrl.envs import EnvSetup
from vsrl.records import Episode, Task, read_episodes, read_tasks
from vsrl.records.paths import video_exists
from vsrl.support import InputError
from vsrl.train.options import RewardOptions, TrainOptions
from vsrl.video.sharing import sharing_footage

T = TypeVar("T")

log = logging.getLogger(__name__)


def read_training_tasks(options: RewardOptions) -> list[Task]:
    """Each has an id of its own, since samples, pass rates and the curriculum go by it."""
    mixed: dict[str, Task] = {}
    for number, (path, weight) in enumerate(options.tasks.items(), start=1):
        tasks = _labelled(path, options)
        if not any(video_exists(task.video) for task in tasks):
            raise InputError(f"{path}: none of its videos exists, such as {tasks[0].video}; set --videos")
        for copy, task in _weighted(tasks, weight):
            id = f"{task.id}#{copy + 1}" if copy else task.id
            while id in mixed:
                id = f"{number}:{id}"
            mixed[id] = task if id == task.id else task.model_copy(update={"id": id})
    warn_of_shared_footage(list(mixed.values()), options.tasks, options)
    return list(mixed.values())


def read_demonstrations(files: Mapping[Path, float], videos: Path | None) -> list[Episode]:
    return [each for path, weight in files.items() for _, each in _weighted(read_episodes(path, videos), weight)]


def read_validation(options: TrainOptions, setup: EnvSetup) -> list[Task]:
    tasks = _labelled(options.validation, options) if options.validation else []
    setup.check_ready(tasks)
    return tasks


def warn_of_shared_footage(training: Sequence[Task], files: Mapping[Path, float], options: TrainOptions) -> None:
    beside = [test for path in files if (test := path.parent / "test.jsonl").exists()]
    for path in dict.fromkeys(filter(None, [options.validation, *([options.test] if options.test else beside)])):
        try:
            held_out = read_tasks(path, options.videos, columns=options.columns)
        except InputError:
            if path in (options.validation, options.test):
                raise
            continue  # a file that was not named must not stop a run
        if shared := sharing_footage(held_out, training):
            log.warning(
                f"{path}: {len(shared)} of its {len(held_out)} tasks share footage with the training data, such as "
                f"{shared[0].video}, so scores on it may be too high"
            )


def _weighted(rows: list[T], weight: float) -> Iterator[tuple[int, T]]:
    """Every row so many times, and a fixed sample for the weight's fraction. Each says which copy it is."""
    whole, rest = divmod(max(round(weight * len(rows)), 1), len(rows))
    yield from ((copy, row) for copy in range(whole) for row in rows)
    yield from ((whole, rows[index]) for index in sorted(random.Random(0).sample(range(len(rows)), rest)))


def _labelled(path: Path, options: TrainOptions) -> list[Task]:
    tasks = read_tasks(path, options.videos, need_answers=True, columns=options.columns)
    if not (labelled := [task for task in tasks if task.answer is not None]):
        raise InputError(f"{path}: no task has an answer")
    if len(labelled) < len(tasks):
        log.warning(f"{path}: left out {len(tasks) - len(labelled)} tasks that have no answer")
    return labelled
