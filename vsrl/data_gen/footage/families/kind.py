"""What is the marked thing? The opening shows it, so the policy learns when to leave its tools alone."""

import dataclasses

from vsrl.data_gen.footage.subjects import point_at
from vsrl.data_gen.footage.things import Thing
from vsrl.data_gen.footage.window import Ambiguous, Asked, Window, evidence, hides
from vsrl.data_gen.question import Question, Script, answer
from vsrl.records.boxes import area, edge

MIN_AREA = 0.02
EVERY_SECONDS = 3


def ask(window: Window, time: int, thing: Thing) -> Asked | None:
    box = thing.box(time)
    if area(box) < MIN_AREA or edge(box) in ("left", "right") or int(time - thing.first) % EVERY_SECONDS != 1:
        return None
    subject = dataclasses.replace(point_at(window, thing, time), words=None)
    if any(other is not thing and hides(other.box(time), box) for other in window.at(time)):
        raise Ambiguous

    def solve() -> Script:
        yield answer("The mark shows it.", thing.kind)

    text = "What kind of thing is marked? Say it in a word or two."
    return subject.asked(Question(text, thing.kind, [evidence(time, thing)], window.best(("eyes", solve)), False))
