"""Which way does a thing go in the picture?"""

import itertools

from vsrl.data_gen.footage.subjects import follow, point_at
from vsrl.data_gen.footage.things import Thing
from vsrl.data_gen.footage.window import Ambiguous, Asked, Window, evidence, ticks
from vsrl.data_gen.question import Question, Script, answer, call
from vsrl.records.boxes import centre, place

WAYS = [("left", "right"), ("up", "down")]
MIN_MOVE = 0.05  # of the picture
STRAIGHT = 0.8  # of all its moving along the axis, that which gets it somewhere


def ask(window: Window, time: int, thing: Thing, axis: int) -> Asked | None:
    seconds = min(window.random.choice([2, 3]), int(thing.last - time), window.duration - time)
    if seconds < 1:
        return None
    points = [centre(thing.box(tick)) for tick in ticks(time, time + seconds)]
    shift, across = (points[-1][each] - points[0][each] for each in (axis, 1 - axis))
    if abs(shift) < max(MIN_MOVE, abs(across)):
        return None
    subject = point_at(window, thing, time)
    way = WAYS[axis][shift > 0]
    window.check_followed(thing, time, time + seconds)
    if abs(shift) < STRAIGHT * sum(abs(b[axis] - a[axis]) for a, b in itertools.pairwise(points)):
        raise Ambiguous

    def by_tracking() -> Script:
        yield from subject.go_there()
        path = yield from follow(subject, seconds)
        if abs(moved := centre(path[-1][1])[axis] - centre(path[0][1])[axis]) >= MIN_MOVE / 2:
            yield answer(f"It moves {WAYS[axis][moved > 0]}.", WAYS[axis][moved > 0])

    def by_looking() -> Script:
        yield from subject.go_there()
        yield call(f"It is at the {place(thing.box(time))}.", "play", duration=seconds)
        yield answer(f"It moves {way}, to the {place(thing.box(time + seconds))}.", way)

    offer = f"{' or '.join(WAYS[axis])} in the picture"  # one who walks away goes up in it, and a camera may pan
    text = f"Start at {time}s. In the next {seconds}s, does {subject.phrase} move {offer}?"
    solve = window.best(("seek track", by_tracking), ("seek play eyes", by_looking))
    return subject.asked(Question(text, way, [evidence(time + seconds, thing)], solve), seconds=seconds)
