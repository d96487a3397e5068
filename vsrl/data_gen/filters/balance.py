"""Keeping the commonest answer of a family from being worth much more than chance."""

import bisect
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from vsrl.records import Task

MARGIN = 0.1


class Guessing(NamedTuple):
    """What it scores to give one answer always."""

    answer: str
    commonest: float
    chance: float  # the mean over the answers that occur, and at most a half

    @property
    def is_lopsided(self) -> bool:
        return self.commonest > self.chance + MARGIN - 1e-9


def guessing(counts: Mapping[str, int], tolerance: float = 0) -> Guessing:
    hits = dict(counts)
    if tolerance:
        hits = {x: sum(n for y, n in counts.items() if abs(float(x) - float(y)) <= tolerance) for x in counts}
    best = max(hits, key=lambda answer: (hits[answer], counts[answer]))
    total = sum(counts.values())
    return Guessing(best, hits[best] / total, min(fmean(hits.values()) / total, 0.5))


def even_out(counts: Mapping[str, int]) -> dict[str, int]:
    """The most of each answer that can be kept. Giving up a rare answer may save many of the common ones."""
    ranked = sorted(counts, key=lambda answer: -counts[answer])

    def most(answers: list[str]) -> dict[str, int]:
        def capped(cap: int) -> dict[str, int]:
            return {answer: min(counts[answer], cap) for answer in answers}

        caps = range(1, counts[answers[0]] + 1)
        return capped(bisect.bisect(caps, False, key=lambda cap: guessing(capped(cap)).is_lopsided))

    options = (most(ranked[:kinds]) for kinds in range(len(ranked), 1, -1))
    return max(options, key=lambda kept: sum(kept.values()), default={})


def lopsided(tasks: Sequence[tuple[str, Task]]) -> set[str]:
    """The ids to drop, so that each family is even in every split and in all of them together. The last go first."""
    piles: defaultdict[str | None, defaultdict[tuple[str, str], list[Task]]] = defaultdict(lambda: defaultdict(list))
    for split, task in tasks:
        piles[task.family][split, str(task.answer)].append(task)
    dropped = set()
    for family in piles.values():
        tolerance = next(iter(family.values()))[0].tolerance
        while pile := _tallest(family, tolerance):
            dropped.add(family[pile].pop().id)
            if not family[pile]:
                del family[pile]
    return dropped


def _tallest(family: Mapping[tuple[str, str], list[Task]], tolerance: float) -> tuple[str, str] | None:
    splits = list(dict.fromkeys(split for split, _ in family))
    for among in [*([split] for split in splits), splits]:
        counts = Counter[str]()
        for (split, answer), pile in family.items():
            counts[answer] += len(pile) if split in among else 0
        if +counts and (guess := guessing(+counts, tolerance)).is_lopsided:
            return max(((split, guess.answer) for split in among), key=lambda pile: len(family.get(pile, ())))
    return None
