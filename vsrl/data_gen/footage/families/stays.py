"""Is a thing still in view a little later?"""

from vsrl.data_gen.footage.subjects import follow, point_at
from vsrl.data_gen.footage.things import Thing
from vsrl.data_gen.footage.window import STEADY_SECONDS, Ambiguous, Asked, Unstable, Window, evidence
from vsrl.data_gen.question import Question, Script, answer, look_at
from vsrl.records import format_seconds
from vsrl.records.boxes import place

SECONDS = 5


def ask(window: Window, time: int, thing: Thing) -> Asked | None:
    if (later := time + SECONDS) >= window.duration:
        return None
    subject = point_at(window, thing, time)
    is_there = thing.shows(later)
    if not is_there and thing.ending != "clean":
        raise Unstable
    window.check_followed(thing, time, min(later, thing.last))
    may_be_back = any(x.kind == thing.kind and thing.last < x.first <= later + STEADY_SECONDS for x in window.things)
    if may_be_back or (abs(later - thing.last) < STEADY_SECONDS and thing.ending != "bound"):
        raise Ambiguous

    def by_tracking() -> Script:
        yield from subject.go_there()
        last, _ = (yield from follow(subject, SECONDS))[-1]
        yield (
            answer("It is not lost.", "yes")
            if last == later
            else answer(f"It is lost after {format_seconds(last)}.", "no")
        )

    def by_looking() -> Script:
        yield from subject.go_there()
        yield look_at(later, f"It is at the {place(thing.box(time))}.")
        yield answer(f"It is at the {place(thing.box(later))}." if is_there else "It is gone.", verdict)

    verdict = "yes" if is_there else "no"
    text = f"Start at {time}s. Is {subject.phrase} still in view {SECONDS}s later?"
    solve = window.best(("seek track", by_tracking), ("seek eyes", by_looking))
    seen = evidence(later, thing if is_there else None)
    if not is_there and "track" in window.tools:  # it shows the last frame that has the thing
        seen = evidence(thing.last, thing)
    return subject.asked(Question(text, verdict, [seen], solve), seconds=SECONDS)
