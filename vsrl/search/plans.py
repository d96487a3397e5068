"""How often each plan has shown the answer. One question cannot tell luck from skill, but many can.

A plan is a path with the source of each argument in place of its value, as in `seek(number 1 of 1), zoom("top")`.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

Plan = tuple[str, ...]


class Look(NamedTuple):
    """A way to get an answer: to follow a plan, and to take it from the last result."""

    plan: Plan
    cue: str | None = None  # the word that it follows in the result's text. With None, the reader makes it out


class Plans:
    def __init__(self, luck: float) -> None:
        self._luck = luck
        self._read: defaultdict[Plan, set[str]] = defaultdict(set)  # ids of tasks
        self._called: defaultdict[Plan, set[str]] = defaultdict(set)
        self._shown: dict[Look, set[str]] = {}

    def note_read(self, plan: Plan, task: str, shows: bool) -> None:
        self._read[plan].add(task)
        if shows:
            self._shown.setdefault(Look(plan), set()).add(task)

    def note_text(self, plan: Plan, task: str, cues: Iterable[str]) -> None:
        self._called[plan].add(task)
        for cue in cues:
            self._shown.setdefault(Look(plan, cue), set()).add(task)

    def success(self, *looks: Look) -> float:
        """The share of questions for which one of these looks showed the answer, less a standard error.

        A look that has worked for one question alone thus has none.
        """
        shown = len(set().union(*(self._shown.get(look, ()) for look in looks)))
        tried = len(set().union(*((self._read if x.cue is None else self._called)[x.plan] for x in looks)))
        return (shown - math.sqrt(shown * (1 - shown / (tried + 1)) + (shown > 0) / (tried + 1))) / (tried + 1)

    def estimate(self, plan: Plan, prior: float) -> float:
        """The chance that the reader will make the answer out. It is 0 once the plan is surely no better than luck."""
        shown, tried = len(self._shown.get(Look(plan), ())), len(self._read[plan])
        return 0 if self.upper_bound(plan) < self._luck else (shown + prior) / (tried + 2)

    def upper_bound(self, plan: Plan) -> float:
        """Of that chance."""
        shown, tried = len(self._shown.get(Look(plan), ())), len(self._read[plan])
        return min((shown + 1 + math.sqrt(shown + 1)) / (tried + 1), 1)

    def is_confirmed(self, look: Look) -> bool:
        """On questions besides the one that it was found on."""
        return len(self._shown.get(look, ())) > 2 and (look.cue is not None or self.success(look) >= self._luck)

    def confirmed(self) -> list[Look]:
        return list(filter(self.is_confirmed, self._shown))
