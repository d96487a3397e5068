"""The processes of a run that a launcher has started. With one process, nothing here waits."""

import os
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any, TypeVar

from torch import distributed

T = TypeVar("T")


class Ranks:
    def __init__(self) -> None:
        """A trainer's configuration must have been made, which connects the processes."""
        self.size, self.rank = int(os.environ.get("WORLD_SIZE", 1)), int(os.environ.get("RANK", 0))
        # A group of their own, since the others may wait for hours while one indexes. A dead rank still ends the wait.
        self._group: Any = distributed.new_group(backend="gloo", timeout=timedelta(days=30)) if self.size > 1 else None

    @property
    def is_first(self) -> bool:
        return self.rank == 0

    def share(self, items: Sequence[T]) -> Sequence[T]:
        return items[self.rank :: self.size]

    def gather(self, value: T) -> list[T]:
        values = [value] * self.size
        if self._group:
            distributed.all_gather_object(values, value, self._group)
        return values

    def on_first(self, work: Callable[[], T]) -> T:
        """The others wait for it, and get its result."""
        result: Any = work() if self.is_first else None
        return self.gather(result)[0]
