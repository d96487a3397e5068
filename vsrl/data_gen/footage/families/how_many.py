"""How many things of a kind are there at a given time?"""

from vsrl.data_gen.footage.subjects import quoted
from vsrl.data_gen.footage.window import Asked, Window, evidence, plural
from vsrl.data_gen.question import Question, Script, answer, call, look_at

MOST = 20


def ask(window: Window, time: int, kind: str) -> Asked | None:
    if any(abs(time - shown) < 1 for shown in window.overview):
        return None
    things = window.all_of(kind, time)
    if len(things) > MOST:
        return None

    def by_counting() -> Script:
        yield look_at(time)
        count = (yield call("", "count" if "count" in window.tools else "detect", query=plural(kind)))["count"]
        yield answer(f"It found {count}.", count)

    def from_memory() -> Script:
        sql = f"SELECT count(*) FROM sightings JOIN objects ON id = object WHERE category = {quoted(kind)} AND time = "
        [[count]] = (yield call("Ask the memory.", "objects", sql=f"{sql}{time}"))["rows"]
        yield answer(f"It has {count}.", count)

    def by_looking() -> Script:
        yield look_at(time)
        yield answer(f"I count {len(things)}.", len(things))

    solve = window.best(
        ("seek count", by_counting), ("seek detect", by_counting), ("objects", from_memory), ("seek eyes", by_looking)
    )
    seen = [evidence(time, thing) for thing in things] or [evidence(time)]
    question = Question(f"How many {plural(kind)} are in view at {time}s?", str(len(things)), seen, solve)
    return Asked(question, {"kind": kind, "time": time})
