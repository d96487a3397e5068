"""How often each plan has shown the answer. One question cannot tell luck from skill, but many can.

A plan is a path with the source of each argument in place of its value, as in `seek(number 1), zoom("top")`.
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from vsrl.search.options import SearchOptions
from vsrl.search.reader import Gains

Plan = tuple[str, ...]

LEAST_SHOWN = 3  # questions, for a plan to be confirmed


class Look(NamedTuple):
    """A way to get an answer: to follow a plan, and to take it from the last result."""

    plan: Plan
    cue: str | None = None  # the word that it follows in the result's text. With None, the reader makes it out


class Plans:
    """Tasks are known by their ids."""

    def __init__(self, options: SearchOptions) -> None:
        self._options = options
        self._read: defaultdict[Plan, set[str]] = defaultdict(set)
        self._called: defaultdict[tuple[Plan, str], set[str]] = defaultdict(set)  # by first call and kind of answer
        self._held: defaultdict[Look, set[str]] = defaultdict(set)  # the answers that a text has held
        self._told: set[Look] = set()  # that have held an answer other than the time of their own call
        self._shown: dict[Look, set[str]] = {}
        self._decoyed: defaultdict[Look, set[str]] = defaultdict(set)  # where it showed a wrong answer
        self._successes: dict[tuple[Look, ...], float] = {}  # until more is noted
        self._credit: defaultdict[Plan, float] = defaultdict(float)
        self._credited: defaultdict[tuple[Plan, str], float] = defaultdict(float)  # for its best path in each task

    def note_read(self, plan: Plan, task: str, gains: Gains, cheaper_gain: float) -> None:
        """A plan gets credit for what it adds to cheaper ones, and a near miss earns a part of it."""
        self._successes.clear()
        self._read[plan].add(task)
        own, cheaper = (min(max(x / self._options.enough, 0), 1) ** 2 for x in (gains.right, cheaper_gain))
        more = max(own - cheaper - self._credited[plan, task], 0)
        self._credited[plan, task] += more
        self._credit[plan] += more
        if gains.right >= self._options.enough:
            self._shown.setdefault(Look(plan), set()).add(task)
        if gains.wrong >= self._options.enough:
            self._decoyed[Look(plan)].add(task)

    def note_text(self, plan: Plan, task: str, answer: str, cues: Mapping[str, str], cursor: float) -> None:
        """`cues` has the answer as the text wrote it, by the word before. The last call was made at `cursor`."""
        self._successes.clear()
        self._called[plan[:1], _kind_of(answer)].add(task)
        for cue, written in cues.items():
            self._shown.setdefault(Look(plan, cue), set()).add(task)
            self._held[Look(plan, cue)].add(written.casefold())
            if written != f"{cursor:g}":
                self._told.add(Look(plan, cue))

    def success(self, *looks: Look) -> float:
        """How much oftener one of these looks showed the answer than its decoy, less about a standard error."""
        if looks not in self._successes:
            self._successes[looks] = self._least_share(looks, _count([self._decoyed[look] for look in looks]))
        return self._successes[looks]

    def promise(self, plan: Plan, prior: float) -> float:
        """An upper confidence bound on its credit, or 0 once it is surely no better than luck."""
        shown, tried = len(self._shown.get(Look(plan), ())), len(self._read[plan])
        if shown + 1 + math.sqrt(shown + 1) < self._options.luck * tried:
            return 0
        return self._credit[plan] / (tried + 1) + prior / math.sqrt(tried + 1)

    def is_confirmed(self, look: Look) -> bool:
        """On questions besides the one that it was found on."""
        if len(self._shown.get(look, ())) < LEAST_SHOWN:
            return False
        if look.cue is not None:  # a text that always says the same, or only where it was called, is right by luck
            return len(self._held[look]) > 1 and look in self._told
        return self._least_share((look,), 0) >= self._options.luck and self.success(look) > 0

    def would_say(self, plan: Plan, answer: str) -> bool:
        """Whether its text is known to give answers of this kind."""
        looks = (look for look in self.confirmed() if look.plan == plan and look.cue is not None)
        return any(_kind_of(answer) in map(_kind_of, self._held[look]) for look in looks)

    def confirmed(self) -> list[Look]:
        return list(filter(self.is_confirmed, self._shown))

    def _least_share(self, looks: tuple[Look, ...], decoyed: int) -> float:
        shown = _count([self._shown.get(look, set()) for look in looks])
        tried = _count([tasks for look in looks for tasks in self._tried(look)]) + 1
        return (shown - decoyed - math.sqrt(shown + decoyed - (shown - decoyed) ** 2 / tried)) / tried

    def _tried(self, look: Look) -> list[set[str]]:
        """What follows "moves" has not failed where the answer is "yes", so only its own kinds of answer count.

        A text's plan has been tried wherever its first call was, or a needless second call would hide its failures.
        """
        if look.cue is None:
            return [self._read[look.plan]]
        return [self._called[look.plan[:1], kind] for kind in set(map(_kind_of, self._held[look]))]


def _kind_of(answer: str) -> str:
    return "a number" if answer[:1].isdigit() else answer.casefold()


def _count(tasks: list[set[str]]) -> int:
    return len(tasks[0]) if len(tasks) == 1 else len(set().union(*tasks))
