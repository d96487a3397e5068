"""Splits the user's own questions, and gives a script to those that have evidence."""

import functools
import logging
import math
from collections import Counter

from vsrl.data_gen.drafts import Batch, Draft, FilterCounts, ready_batches
from vsrl.data_gen.index import index_together
from vsrl.data_gen.options import GenerateOptions
from vsrl.data_gen.sources import leave_out, split_groups
from vsrl.data_gen.teachers.evidence import visit_evidence
from vsrl.envs import EnvSetup
from vsrl.memory import build_indexes
from vsrl.records import Task, read_tasks
from vsrl.records.task import is_empty
from vsrl.support import InputError, VideoError, unknown
from vsrl.support.output import Output
from vsrl.video import Clip
from vsrl.video.copies import originals
from vsrl.video.likeness import digest_of
from vsrl.video.sharing import sharing_footage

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
        self._durations = self._measure(tasks)
        if not self._durations:
            raise InputError(f"{options.tasks}: none of its videos can be read, such as {tasks[0].video}; set --videos")
        self._count = len(tasks)
        source = {"answer_source": f"given: {options.tasks.name}"}
        self._tasks = [x if x.answer_source else x.model_copy(update=source) for x in tasks if x.id in self._durations]
        self._splits = self._split()
        self.given_tasks = [task for task in tasks if task.id in self._durations]
        self.videos: list[str] = []

    def batches(self) -> list[Batch]:
        setup = self._setup
        videos = setup.videos_to_index(self._tasks)
        failed = index_together(setup.indexes, videos, self._options, self.filtered.videos)
        tasks = [task for task in self._tasks if task.video not in failed]
        self.filtered.questions[UNREADABLE] = self._count - len(tasks)
        return ready_batches([self._draft(task) for task in sorted(tasks, key=lambda task: (task.video, task.start))])

    def dry_run(self) -> None:
        counts = ", ".join(f"{count} for {split}" for split, count in Counter(self._splits.values()).items())
        log.info(f"Would split the tasks into {counts}.")
        build_indexes(self._setup.indexes, self._setup.videos_to_index(self._tasks), dry_run=True)

    def _draft(self, task: Task) -> Draft:
        if not task.evidence and task.needs_tools is not False:
            return Draft(self._splits[task.id], task)
        solve = functools.partial(visit_evidence, task, self._durations[task.id], self._setup)
        return Draft(self._splits[task.id], task, solve)

    def _measure(self, tasks: list[Task]) -> dict[str, float]:
        durations = {}
        problems = dict[str, None]()
        for task in sorted(tasks, key=lambda task: task.video):
            try:
                duration = durations[task.id] = Clip(task.video, task.start, task.end).duration
            except VideoError as error:
                problems[str(error)] = None
                continue
            if late := next((item for item in task.evidence if item.start > duration), None):
                raise InputError(
                    f"{self._options.tasks}, task {task.id}: evidence: starts at {late.start:g} s, but its video lasts "
                    f"{duration:g} s; times count from the task's `start`"
                )
        if durations:  # or the error says that none can be read
            for problem in problems:
                leave_out(problem, self.filtered.videos)
        return durations

    def _split(self) -> dict[str, str]:
        options, tasks = self._options, self._tasks
        groups = self._by_column(options.split_by) if options.split_by else _by_footage(tasks, len(options.wanted))
        assigned = split_groups(groups.values(), options.wanted, options.seed)
        splits = {id: assigned[group] for id, group in groups.items()}
        if empty := [split for split in options.wanted if split not in assigned.values()]:
            what = f"values of {options.split_by}" if options.split_by else "videos"
            log.warning(f"There are too few {what} for every split to have its own, so {' and '.join(empty)} get none")
        training = [task for task in tasks if splits[task.id] == "train"]
        if shared := sharing_footage([task for task in tasks if splits[task.id] != "train"], training):
            log.warning(f"{len(shared)} held-out tasks share footage with training, such as {shared[0].video}")
        return splits

    def _by_column(self, column: str) -> dict[str, str]:
        groups: dict[str, str] = {}
        for task in self._tasks:
            row = {name.lower(): value for name, value in task}
            if is_empty(value := row.get(column.lower())):
                cause = "is empty" if column.lower() in row else unknown("column", column, row)
                raise InputError(f"{self._options.tasks}, task {task.id}: {column}: {cause}")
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
