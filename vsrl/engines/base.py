"""What the loop needs of an engine."""

from abc import ABC, abstractmethod

from vsrl.models import Trace


class Engine(ABC):
    @abstractmethod
    def generate(self, traces: list[Trace]) -> list[list[int]]:
        """Add a turn to each trace, and return its ids. A later call brings some of these traces, or only others."""

    def fits(self, traces: list[Trace]) -> bool:
        """Whether there is memory for their next turns, all at once."""
        return True
