"""Pointing at one thing without ambiguity, and a teacher's ways to get to it and to follow it."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

from vsrl.data_gen.footage.things import Thing
from vsrl.data_gen.footage.window import STEADY_SECONDS, Ambiguous, Asked, Unstable, Window, hides
from vsrl.data_gen.question import Move, Question, Result, call, look_at, tidy
from vsrl.records import Box, format_seconds
from vsrl.records.boxes import edge, iou

WORDS_SHARE = 0.5
COLOUR_AREA = 0.04  # below this, and of people's clothes, the embedder's colours are not to be trusted
SAME_IOU = 0.3
LOOK_AGAIN_SECONDS = 3  # twice as long as the tracker waits

Trajectory = list[tuple[float, Box]]


@dataclass(frozen=True)
class Subject:
    """What a question is about, at the time when it points at it."""

    window: Window
    thing: Thing
    time: int
    words: str | None  # None if it is marked

    @property
    def phrase(self) -> str:
        return f"the {self.words or f'marked {self.thing.kind}'}"

    @property
    def target(self) -> str:
        return self.words or "marked"

    def asked(self, question: Question, tolerance: float = 0, **about: Any) -> Asked:
        about = {"kind": self.thing.kind, "time": self.time, "box": self.thing.box(self.time), **about}
        return Asked(question, about, self.words is None, tolerance)

    def go_there(self) -> Generator[Move, Result, None]:
        if self.words:  # an episode with a mark starts at it
            yield look_at(self.time)


def point_at(window: Window, thing: Thing, time: int) -> Subject:
    if not (thing.is_solid and thing.is_seen(time, time)):
        raise Unstable
    if any(hides(other.box(time), thing.box(time)) for other in window.at(time, thing.kind) if other is not thing):
        raise Ambiguous
    words = describe(window, thing, window.at(time, thing.kind, STEADY_SECONDS))
    is_clear = words and not window.has_loose_end(thing.kind, time)
    return Subject(window, thing, time, words if is_clear and window.random.random() < WORDS_SHARE else None)


def describe(window: Window, thing: Thing, among: list[Thing]) -> str | None:
    """Words that fit it and none of the others."""
    others = [other for other in among if other is not thing and window.may_be(other, thing.kind)]
    if not others:
        return thing.kind
    has_colours = all(x.colour and x.area > COLOUR_AREA for x in (thing, *others))
    if has_colours and thing.kind != "person" and all(other.colour != thing.colour for other in others):
        return f"{thing.colour} {thing.kind}"
    return None


def follow(subject: Subject, seconds: int, target: str | int | None = None) -> Generator[Move, Result, Trajectory]:
    """Where `track` sees it. If it is lost in the middle of the picture, look for it a little later, and go on."""
    window = subject.window
    thing = subject.thing
    way = 1 if seconds > 0 else -1
    goal = min(max(subject.time + seconds, 0), window.duration)
    path = list[tuple[float, Box]]()
    thought = "Follow it." if way > 0 else "Follow it back."
    move = call(thought, "track", target=target or subject.target, duration=seconds)
    while True:
        result = yield move
        path += [(each["time"], tuple(each["box"])) for each in result["path"]]
        time, box = path[-1]
        again = sorted((time, time + way * LOOK_AGAIN_SECONDS, goal))[1]
        if not result["lost"] or edge(box) or not (thing.shows(again) and {"seek", "detect"} <= set(window.tools)):
            return path
        yield look_at(again, f"It is lost at {format_seconds(time)}, and may be hidden.")
        if not (found := (yield from pick_out(thing, again))):
            return path
        path.append((again, tuple(found["box"])))
        if again == goal:
            return path
        move = call(f"It is {thing.kind} {found['id']}.", "track", target=found["id"], duration=tidy(goal - again))


def pick_out(thing: Thing, time: float) -> Generator[Move, Result, dict[str, Any] | None]:
    """What `detect` lists for it, with its place in that list."""
    listed = (yield call("", "detect", query=thing.kind))["objects"]
    fits = [(iou(each["box"], thing.box(time)), rank) for rank, each in enumerate(listed)]
    overlap, rank = max(fits, default=(0, 0))
    return {**listed[rank], "rank": rank} if overlap >= SAME_IOU else None


def quoted(text: str) -> str:
    """For SQL."""
    return "'" + text.replace("'", "''") + "'"
