"""What is right beside a thing? In several hops, it must first be found by its place in a row, and followed."""

import math

from vsrl.data_gen.footage.subjects import Subject, follow, pick_out, point_at
from vsrl.data_gen.footage.things import Thing
from vsrl.data_gen.footage.window import Ambiguous, Asked, Unstable, Window, check_apart, evidence, hides
from vsrl.data_gen.question import Question, Script, answer, call, look_at
from vsrl.records.boxes import place

NEAR, FAR = 0.5, 1.0  # gaps, in the thing's own size
NONE = "none"
MOST_KINDS = 3
ORDINALS = ["first", "second", "third"]
SECONDS = 3


def ask(window: Window, time: int, thing: Thing) -> Asked | None:
    subject = point_at(window, thing, time)
    neighbour = _neighbour(window, thing, time)

    def solve() -> Script:
        yield from subject.go_there()
        yield from _look_around(thing, time, neighbour)

    text = f"What is right beside {subject.phrase} at {time}s? {_offer(window, neighbour)}"
    return subject.asked(Question(text, neighbour, [evidence(time, thing)], window.best(("seek zoom eyes", solve))))


def ask_in_hops(window: Window, time: int, thing: Thing) -> Asked | None:
    later = time + SECONDS
    if later >= window.duration or not thing.shows(later) or len(window.at(time, thing.kind)) < 2:
        return None
    row = window.all_of(thing.kind, time)
    if (rank := row.index(thing)) >= len(ORDINALS):
        return None
    check_apart(row[: rank + 2], time)
    window.check_followed(thing, time, later)
    subject = Subject(window, thing, time, thing.kind)
    neighbour = _neighbour(window, thing, later)

    def by_tracking() -> Script:
        yield look_at(time)
        found = yield from pick_out(thing, time)
        if found and found["rank"] == rank and (yield from follow(subject, SECONDS, found["id"]))[-1][0] == later:
            yield from _look_around(thing, later, neighbour)

    def by_looking() -> Script:
        yield look_at(time)
        yield call(f"The {ORDINALS[rank]} is at the {place(thing.box(time))}.", "play", duration=SECONDS)
        yield from _look_around(thing, later, neighbour)

    text = (
        f"Take the {ORDINALS[rank]} {thing.kind} from the left at {time}s. What is right beside it {SECONDS}s later? "
        + _offer(window, neighbour)
    )
    solve = window.best(("seek detect track zoom eyes", by_tracking), ("seek play zoom eyes", by_looking))
    question = Question(text, neighbour, [evidence(time, thing), evidence(later, thing)], solve)
    return subject.asked(question, seconds=SECONDS, rank=rank)


def _neighbour(window: Window, thing: Thing, time: int) -> str:
    box = thing.box(time)

    def gap(other: Thing) -> float:
        x0, y0, x1, y1 = other.box(time)
        across, down = max(x0 - box[2], box[0] - x1, 0) * window.aspect, max(y0 - box[3], box[1] - y1, 0)
        return math.hypot(across, down) / window.size(box)

    around = [other for other in window.at(time, margin=1) if other is not thing and gap(other) < FAR]
    if not all(other.is_solid and other.is_seen(time, time) for other in around):
        raise Unstable
    if not around:
        if window.has_loose_end(None, time):
            raise Unstable
        return NONE
    # One that is higher or lower in the picture is behind it or in front.
    level = [x for x in around if abs(x.box(time)[3] - box[3]) < (box[3] - box[1]) / 3 and gap(x) < NEAR]
    if len({other.kind for other in around}) > 1 or all(hides(other.box(time), box) for other in level):
        raise Ambiguous
    return around[0].kind


def _offer(window: Window, neighbour: str) -> str:
    """Only kinds that are tracked, since a lamp post may be beside it too."""
    kinds = sorted(window.kinds, key=lambda kind: (kind != neighbour, window.random.random()))[:MOST_KINDS]
    return f"Say {', '.join(sorted({*kinds, neighbour} - {NONE}))} or {NONE}."


def _look_around(thing: Thing, time: int, neighbour: str) -> Script:
    where = place(thing.box(time))
    yield call(f"It is at the {where}.", "zoom", region=where)
    yield answer("It is alone." if neighbour == NONE else f"One {neighbour} is beside it.", neighbour)
