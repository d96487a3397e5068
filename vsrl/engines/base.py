"""What the loop needs of an engine."""

import sys
from abc import ABC, abstractmethod

from vsrl.models import Trace


class Engine(ABC):
    context_tokens = sys.maxsize  # of one episode, where that is less than the model allows

    @abstractmethod
    def generate(self, traces: list[Trace]) -> list[list[int]]:
        """Add a turn to each trace, and return its ids. A later call brings some of these traces, or only others."""

    def advance(self, traces: list[Trace]) -> dict[Trace, list[int]]:
        """Begin a turn of each, and return at least one that has ended. An engine may leave some to later calls."""
        return dict(zip(traces, self.generate(traces), strict=True))

    def fits(self, traces: list[Trace]) -> bool:
        """Whether there is memory for their next turns, all at once."""
        return True
