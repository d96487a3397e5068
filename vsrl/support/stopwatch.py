"""Where a training step's time goes."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Stopwatch(threading.local):
    """Adds up seconds by stage. An inner stage is not counted in the outer one, but a tool's models are tools.

    Each thread has its own, so what is done in the background counts only as long as it is waited for.
    """

    def __init__(self) -> None:
        self.wait_for_device: Callable[[], None] = lambda: None
        self._seconds: defaultdict[str, float] = defaultdict(float)
        self._open: list[str] = []
        self._since = 0.0

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        if "tools" in self._open:
            yield
            return
        self._charge()
        self._open.append(name)
        try:
            yield
        finally:
            self._charge()
            self._open.pop()

    def take(self) -> defaultdict[str, float]:
        """The seconds counted since the last call."""
        seconds = self._seconds
        self._seconds = defaultdict(float)
        return seconds

    def _charge(self) -> None:
        self.wait_for_device()
        now = time.perf_counter()
        if self._open:
            self._seconds[self._open[-1]] += now - self._since
        self._since = now


stopwatch = Stopwatch()
