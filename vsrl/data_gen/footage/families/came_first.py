"""Which came into view first: the leftmost thing of a kind, or the rightmost?"""

from vsrl.data_gen.footage.subjects import Subject, follow
from vsrl.data_gen.footage.window import Ambiguous, Asked, Unstable, Window, check_apart, evidence
from vsrl.data_gen.question import Question, Script, answer, call, look_at
from vsrl.records import format_seconds

LONGEST = 7  # seconds since the later one came
CLEAR_SECONDS = 1.5
TRACKED_SECONDS = 10
SIDES = ("left", "right")


def ask(window: Window, time: int, kind: str) -> Asked | None:
    recent = (x for x in window.at(time, kind) if x.beginning != "bound" and x.first >= max(time - LONGEST, 2))
    if len(window.at(time, kind)) < 2 or not any(recent):
        return None
    things = window.all_of(kind, time)
    pair = things[0], things[-1]
    earlier, later = sorted(pair, key=lambda thing: thing.first)
    if later.beginning == "bound" or later.first < max(time - LONGEST, 2):
        return None
    if later.beginning == "loose":
        raise Unstable
    if (before := later.first - CLEAR_SECONDS) < earlier.first:
        raise Ambiguous
    check_apart(things[:2], time)
    check_apart(things[-2:], time)
    window.check_followed(later, later.first, time)
    window.check_followed(earlier, before, time)
    side = SIDES[earlier is pair[1]]

    def by_tracking() -> Script:
        yield look_at(time)
        listed = (yield call("", "detect", query=kind))["objects"]
        since = []
        for thing, found in zip(pair, listed[:1] + listed[1:][-1:], strict=False):
            since.append((yield from follow(Subject(window, thing, time, kind), -TRACKED_SECONDS, found["id"]))[-1][0])
        if len(set(since)) == 2:
            told = " ".join(f"The {x} one from {format_seconds(y)}." for x, y in zip(SIDES, since, strict=True))
            yield answer(told, SIDES[since[1] < since[0]])

    def by_looking() -> Script:
        yield look_at(time)
        start = max(time - LONGEST - 2, 0)
        shown = (yield call("Look back.", "scan", start=start, end=time - 1, frames=6))["times"]
        if alone := [each for each in shown if earlier.shows(each) and not later.shows(each)]:
            yield answer(f"Only the {side} one is there at {format_seconds(alone[-1])}.", side)

    text = f"Take the leftmost and the rightmost {kind} at {time}s. Which came into view first, left or right?"
    solve = window.best(("seek detect track", by_tracking), ("seek scan eyes", by_looking))
    return Asked(Question(text, side, [evidence(later.first, later)], solve), {"kind": kind, "time": time})
