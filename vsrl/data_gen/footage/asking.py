"""Every fair question about some stretches of footage, and an even choice of them."""

import dataclasses
import math
import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import median
from typing import Any, NamedTuple

from vsrl.data_gen.filters.balance import even_out
from vsrl.data_gen.footage.families import ABOUT_A_KIND, ABOUT_A_THING
from vsrl.data_gen.footage.things import Thing
from vsrl.data_gen.footage.window import EYES, LOOSE_SECONDS, Ambiguous, Asked, Unstable, Window
from vsrl.data_gen.sources import SourceVideo
from vsrl.envs import EnvSetup

UNSTABLE, AMBIGUOUS, DUPLICATE, LOPSIDED = "unstable tracks", "ambiguous", "duplicates", "lopsided answers"
SURPLUS = "more than asked for"
FILTERS = (UNSTABLE, AMBIGUOUS, DUPLICATE, LOPSIDED, SURPLUS)
MIN_SECONDS = 6
SUBJECTS_AT_ONCE = 8  # in a crowd, only some are asked about


class Candidate(NamedTuple):
    source: SourceVideo
    start: int
    duration: int
    family: str
    asked: Asked


def windows_of(source: SourceVideo, durations: Sequence[int], rng: random.Random) -> list[tuple[int, int]]:
    """Starts and lengths, in a random order. They overlap, so that what happens at the end of one is inside another."""
    start, end = math.ceil(source.clip.start), math.floor(round(source.clip.start + source.clip.duration, 2))
    if end - start < MIN_SECONDS:
        return []
    windows: dict[tuple[int, int], None] = {}
    for first in range(start, end, min(durations) // 4):
        length = min(rng.choice(durations), end - start)
        windows[max(min(first - length // 2, end - length), start), length] = None
    return rng.sample(list(windows), len(windows))


def ask_about(
    source: SourceVideo,
    things: list[Thing],
    windows: list[tuple[int, int]],
    setup: EnvSetup,
    families: Sequence[str],
    kinds: Sequence[str],
    enough: float,
    rng: random.Random,
    filtered: Counter[str],
) -> list[Candidate]:
    """It stops at `enough` candidates, so that hours of footage cost no more than the tasks that are wanted."""
    height, width, _ = source.clip.frame_at(0).shape
    areas = defaultdict(list)
    for thing in things:
        if thing.is_solid and (not kinds or thing.kind in kinds):
            areas[thing.kind].append(thing.area)
    solid = {kind: median(areas[kind]) for kind in sorted(areas)}
    tools = set(setup.tools) if setup.settings.text_only else {*setup.tools, EYES}
    candidates = list[Candidate]()
    facts = set()
    for start, length in windows:
        near = (x for x in things if x.last >= start - LOOSE_SECONDS and x.first <= start + length + LOOSE_SECONDS)
        shifted = [dataclasses.replace(thing, first=thing.first - start) for thing in near]
        window = Window(length, width / height, shifted, solid, tools, setup.overview_times(length), rng)
        for family, time, subject in _occasions(window, families):
            try:
                asked = (ABOUT_A_KIND | ABOUT_A_THING)[family](window, time, subject)
            except (Unstable, Ambiguous) as flaw:
                filtered[UNSTABLE if isinstance(flaw, Unstable) else AMBIGUOUS] += 1
                continue
            if asked:
                when = ("search", start) if asked.about.get("is_search") else start + time
                fact = family, when, getattr(subject, "name", subject)
                if fact in facts:
                    filtered[DUPLICATE] += 1
                else:
                    candidates.append(Candidate(source, start, length, family, asked))
                facts.add(fact)
        if len(candidates) >= enough:
            break
    return candidates


def _occasions(window: Window, families: Sequence[str]) -> Iterator[tuple[str, int, Any]]:
    for time in range(1, window.duration):
        things = [thing for thing in window.at(time) if thing.kind in window.kinds]
        things = window.random.sample(things, min(len(things), SUBJECTS_AT_ONCE))
        for family in families:
            yield from ((family, time, subject) for subject in (window.kinds if family in ABOUT_A_KIND else things))


def choose(
    candidates: list[Candidate], wanted: Mapping[str, int], rng: random.Random, filtered: Counter[str]
) -> list[Candidate]:
    """Answers are even for each kind of thing, so that the words of a question give nothing away."""
    piles: defaultdict[tuple[str, str], defaultdict[str, list[Candidate]]] = defaultdict(lambda: defaultdict(list))
    for each in _taking_turns(rng.sample(candidates, len(candidates))):
        kind = "" if each.family == "kind" else each.asked.about["kind"]
        piles[each.family, kind][each.asked.question.answer].append(each)
    even: defaultdict[str, list[tuple[int, Candidate]]] = defaultdict(list)
    for (family, _), by_answer in piles.items():
        kept = even_out({answer: len(pile) for answer, pile in by_answer.items()})
        even[family] += [(rank, x) for answer in kept for rank, x in enumerate(by_answer[answer][: kept[answer]])]
    chosen = [x for family in even for _, x in sorted(even[family], key=lambda pair: pair[0])[: wanted[family]]]
    filtered[LOPSIDED] += len(candidates) - sum(map(len, even.values()))
    filtered[SURPLUS] += sum(map(len, even.values())) - len(chosen)
    return chosen


def _taking_turns(candidates: list[Candidate]) -> list[Candidate]:
    """So that a crowded video does not crowd out the others."""
    seen = Counter[object]()
    turns = []
    for each in candidates:
        seen[pile := (each.source.name, each.family, each.asked.question.answer)] += 1
        turns.append(seen[pile])
    return [candidates[index] for index in sorted(range(len(candidates)), key=turns.__getitem__)]
