"""Splits the user's own questions, and gives a script to those that have evidence."""

import functools
import logging
from pathlib import Path

from vsrl.data_gen.batches import Batch, Exercise, FilterCounts, ready_batches
from vsrl.data_gen.index import index_together
from vsrl.data_gen.options import GenerateOptions
from vsrl.data_gen.own.division import announce
from vsrl.data_gen.own.splits import split_tasks
from vsrl.data_gen.sources import leave_out
from vsrl.data_gen.teachers.evidence import visit_evidence
from vsrl.envs import EnvSetup
from vsrl.memory import build_indexes
from vsrl.records import Task, read_tasks
from vsrl.support import InputError, VideoError
from vsrl.video import Clip

UNREADABLE = "unreadable video"

log = logging.getLogger(__name__)


class OwnTasks:
    def __init__(self, options: GenerateOptions, setup: EnvSetup) -> None:
        assert options.tasks
        self._options = options
        self._setup = setup
        self.filtered = FilterCounts()
        tasks = read_tasks(options.tasks, options.videos, need_answers=True, columns=options.columns)
        self.recipe = None  # the tasks themselves are recorded
        self._count = len(tasks)
        self.given_tasks = readable(tasks, options.tasks, self.filtered.videos)
        source = {"answer_source": f"given: {options.tasks.name}"}
        tasks = [task if task.answer_source else task.model_copy(update=source) for task in self.given_tasks]
        division = split_tasks({"train": tasks}, options.wanted, options.split_by)
        announce(division.left_out)
        self.filtered.questions.update(reason for _, reason in division.left_out)
        self._splits = division.splits
        if empty := [split for split in options.wanted if not self._splits[split]]:
            what = f"values of {options.split_by}" if options.split_by else "videos"
            log.warning(f"There are too few {what} for every split to have its own, so {' and '.join(empty)} get none")
        self._tasks = [task for each in self._splits.values() for task in each]
        self.videos: list[str] = []

    def batches(self) -> list[Batch]:
        setup = self._setup
        videos = setup.videos_to_index(self._tasks)
        failed = index_together(setup.indexes, videos, self._options, self.filtered.videos)
        exercises = [
            exercise_of(x, split, setup) for split, each in self._splits.items() for x in each if x.video not in failed
        ]
        self.filtered.questions[UNREADABLE] = self._count - sum(x.video not in failed for x in self.given_tasks)
        return ready_batches(sorted(exercises, key=lambda exercise: (exercise.task.video, exercise.task.start)))

    def dry_run(self) -> None:
        counts = ", ".join(f"{len(tasks)} for {split}" for split, tasks in self._splits.items() if tasks)
        log.info(f"Would split the tasks into {counts}.")
        build_indexes(self._setup.indexes, self._setup.videos_to_index(self._tasks), dry_run=True)


def exercise_of(task: Task, split: str, setup: EnvSetup) -> Exercise:
    if not task.evidence and task.needs_tools is not False:
        return Exercise(split, task)
    duration = Clip(task.video, task.start, task.end).duration
    return Exercise(split, task, functools.partial(visit_evidence, task, duration, setup))


def readable(tasks: list[Task], table: Path, left_out: list[str]) -> list[Task]:
    """The tasks whose videos open. The others are named."""
    opened = set()
    problems = dict[str, None]()
    for task in sorted(tasks, key=lambda task: task.video):
        try:
            duration = Clip(task.video, task.start, task.end).duration
        except VideoError as error:
            problems[str(error)] = None
            continue
        opened.add(task.id)
        if late := next((item for item in task.evidence if item.start > duration), None):
            raise InputError(
                f"{table}, task {task.id}: evidence: starts at {late.start:g} s, but its video lasts "
                f"{duration:g} s; times count from the task's `start`"
            )
    if not opened:
        raise InputError(f"{table}: none of its videos can be read, such as {tasks[0].video}; set --videos")
    for problem in problems:
        leave_out(problem, left_out)
    return [task for task in tasks if task.id in opened]
