"""What each kind of data hands to the generator: batches of tasks that are still to be checked and demonstrated."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeVar

from vsrl.data_gen.question import Script
from vsrl.records import Task

T = TypeVar("T")

BATCH = 32


class Exercise(NamedTuple):
    split: str
    task: Task
    solve: Callable[[], Script] | None = None


class Batch(NamedTuple):
    """The unit of work that is shared among jobs, and kept when one stops."""

    content: Any  # in JSON types, and equal only for batches that make the same
    make: Callable[[], list[Exercise]]


@dataclass
class FilterCounts:
    videos: list[str] = field(default_factory=list)  # each with its cause
    questions: Counter[str] = field(default_factory=Counter)  # by filter


class TaskMaker(Protocol):
    """Making one checks the user's files. Nothing slow is done before `batches`."""

    given_tasks: list[Task]  # these three are what the work depends on, besides the options
    videos: list[str]
    recipe: Any
    filtered: FilterCounts

    def batches(self) -> list[Batch]: ...

    def dry_run(self) -> None:
        """Say what would be made, and how long its indexing would take."""


def in_batches(items: Sequence[T], size: int = BATCH) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def ready_batches(exercises: Sequence[Exercise]) -> list[Batch]:
    def batch(some: Sequence[Exercise]) -> Batch:
        # Without paths, since each machine may mount the videos elsewhere.
        rows = [task.model_dump(mode="json", exclude={"video", "subtitles", "image"}) for _, task, _ in some]
        return Batch([rows, [exercise.split for exercise in some]], lambda: list(some))

    return list(map(batch, in_batches(exercises)))
