"""The processes of a run that a launcher has started. With one process, nothing here waits."""

import os
from collections.abc import Callable, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar

from torch import distributed

from vsrl.support.files import watchers
from vsrl.support.machine import cache_folder, data_folder
from vsrl.support.shared_disks import look_again, wait_for

T = TypeVar("T")


class Ranks:
    def __init__(self) -> None:
        """A trainer's configuration must have been made, which connects the processes."""
        self.size, self.rank = int(os.environ.get("WORLD_SIZE", 1)), int(os.environ.get("RANK", 0))
        # A group of their own, since the others may wait for hours while one indexes. It has the trainer's backend:
        # Gloo binds to the address of the machine's name, which is often loopback.
        self._group: Any = distributed.new_group(timeout=timedelta(days=30)) if self.size > 1 else None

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
        """The others wait for it, and get its result. They then see the files that it wrote."""
        written: list[Path] = []
        watchers.insert(0, written.extend)  # first, since the last watcher is the innermost output
        try:
            result: Any = work() if self.is_first else None
        finally:
            watchers.remove(written.extend)
        result, written = self.gather((result, list(filter(Path.exists, written))))[0]
        for path in () if self.is_first else written:
            may_be_local = path.is_relative_to(cache_folder()) or path.is_relative_to(data_folder())
            (look_again if may_be_local else wait_for)(path)
        return result
