"""At which second does a thing come into view, or leave it? If words alone single it out, no time is given."""

import dataclasses
import math
from collections.abc import Generator

from vsrl.data_gen.footage.subjects import Subject, describe, follow, point_at, quoted
from vsrl.data_gen.footage.things import Thing
from vsrl.data_gen.footage.window import Asked, Unstable, Window, evidence
from vsrl.data_gen.question import Move, Question, Result, Script, answer, call, look_at, tidy
from vsrl.records import format_seconds

NEAREST, FURTHEST = 1, 6  # seconds from where the question points to where it happens
TRACKED_SECONDS = 8
TOLERANCE = 1
SCAN_FRAMES = 4
SEARCH_SHARE = 0.25


def ask(window: Window, time: int, thing: Thing, way: int) -> Asked | None:
    moment, end = (thing.last, thing.ending) if way > 0 else (thing.first, thing.beginning)
    if end == "bound" or not (NEAREST <= way * (moment - time) <= FURTHEST and 2 <= moment <= window.duration - 2):
        return None
    subject = point_at(window, thing, time)
    second = math.floor(moment) if way > 0 else math.ceil(moment)
    if end == "loose":
        raise Unstable
    window.check_followed(thing, *sorted((time, moment)))
    words = describe(window, thing, window.things)
    is_search = bool(words) and window.random.random() < SEARCH_SHARE
    subject = dataclasses.replace(subject, words=words) if is_search else subject

    def by_tracking() -> Script:
        yield from subject.go_there()
        last, _ = (yield from follow(subject, way * TRACKED_SECONDS))[-1]
        yield answer(f"It is lost {'after' if way > 0 else 'before'} {format_seconds(last)}.", tidy(last))

    def from_memory() -> Script:
        which = f"category = {quoted(thing.kind)}" if words == thing.kind else f"appearance = {quoted(str(words))}"
        sql = f"SELECT {'last' if way > 0 else 'first'}_seen FROM objects WHERE {which}"
        if len(rows := (yield call("Ask the memory.", "objects", sql=sql))["rows"]) == 1:
            yield answer(f"It has {format_seconds(rows[0][0])}.", tidy(rows[0][0]))

    def by_bisecting() -> Script:
        shown = [*window.overview, *([] if is_search else [time])]
        if not is_search:
            yield from subject.go_there()
        elif not any(map(thing.shows, shown)):
            shown += yield from _search(subject)
        if any(map(thing.shows, shown)):
            yield from _bisect(subject, shown, way)

    event = f"is {subject.phrase} last in view" if way > 0 else f"did {subject.phrase} come into view"
    text = f"At which second {event}?" if is_search else f"Start at {time}s. At which second {event}?"
    solve = window.best(
        ("objects", from_memory) if is_search else ("seek track", by_tracking), ("seek eyes", by_bisecting)
    )
    return subject.asked(Question(text, str(second), [evidence(moment, thing)], solve), TOLERANCE, is_search=is_search)


def _search(subject: Subject) -> Generator[Move, Result, list[float]]:
    """The times that were shown, in looking for any frame that has it."""
    window = subject.window
    thought = f"Find {subject.phrase}."
    if "find" in window.tools:
        return (yield call(thought, "find", query=subject.words))["times"]
    if "search" in window.tools:
        best = (yield call(thought, "search", query=subject.words))["segments"][:1]
        return (yield look_at(round((best[0]["start"] + best[0]["end"]) / 2, 2)))["times"] if best else []
    if "scan" not in window.tools:
        return []
    shown: list[float] = []
    step = window.duration / (2 * SCAN_FRAMES)
    for start in (step, 0):
        span = {"start": tidy(round(start, 2)), "end": tidy(round(start + window.duration - 2 * step, 2))}
        shown += (yield call(thought, "scan", **span, frames=SCAN_FRAMES))["times"]
        if any(map(subject.thing.shows, shown)):
            break
        thought = "Not there."
    return shown


def _bisect(subject: Subject, shown: list[float], way: int) -> Script:
    """Halve the span between a time that shows it and one that does not."""
    shows = subject.thing.shows
    furthest = max if way > 0 else min
    there = furthest(filter(shows, shown))
    beyond = [time for time in (*shown, 0, subject.window.duration) if way * (time - there) > 0]
    gone = min(beyond, key=lambda time: abs(time - there))
    thought = f"It is there at {format_seconds(there)}."
    while abs(gone - there) > TOLERANCE + 1:
        yield look_at(middle := round((there + gone) / 2), thought)
        there, gone = (middle, gone) if shows(middle) else (there, middle)
        thought = f"It is {'there' if shows(middle) else 'not there'} at {middle}s."
    second = math.floor(there) if way > 0 else math.ceil(there)
    yield answer(thought, second + way if way * (gone - second) > 2 else second)
