"""Read the sign that shows with a ball of a given colour. No time is given, and other balls have other signs."""

import math

from vsrl.data_gen.planted.scene import Instance, Scene
from vsrl.data_gen.question import Question, Script, answer, call, tidy
from vsrl.records import format_seconds

PROBES = 8  # evenly spaced, in two scans; the pair lasts long enough for one of them to meet it
BALL_SIZE, SIGN_SIZE = 0.4, 0.36


def plant(scene: Scene) -> Question:
    hidden = set(scene.hidden_seconds())
    seconds = max(3, math.ceil(scene.duration / PROBES))
    start = scene.pick([first for first in sorted(hidden) if hidden.issuperset(range(first, first + seconds))]) - 0.5
    end = start + seconds
    digit = scene.balanced("0123456789")
    halves = scene.random.sample([(0, 0, 0.5, 1), (0.5, 0, 1, 1)], 2)
    colour = scene.unused_colour()
    ball = scene.add(Instance("ball", colour, start, end, BALL_SIZE, scene.free_spot(BALL_SIZE, start, end, halves[0])))
    sign = scene.add(Instance("sign", digit, start, end, SIGN_SIZE, scene.free_spot(SIGN_SIZE, start, end, halves[1])))

    def solve() -> Script:
        thought = f"Find {ball.look}."
        step = scene.duration / PROBES
        for first in (1, 0):
            probes = [round(step * index, 2) for index in range(first, PROBES, 2)]
            if set(probes) <= set(scene.overview):
                continue
            shown = yield call(thought, "scan", start=tidy(probes[0]), end=tidy(probes[-1]), frames=len(probes))
            thought = " ".join(f"{format_seconds(time)} {_colour_at(scene, time)}." for time in shown["times"])
            if found := [time for time in shown["times"] if ball.is_visible(time)]:
                break
            thought += f" No {ball.look}."
        yield call(f"{thought} It is {ball.look} at {format_seconds(found[0])}.", "seek", time=tidy(found[0]))
        yield answer(f"The sign shows {digit}.", digit)

    return Question(f"What number is on the sign beside the {ball.look} ball?", digit, [scene.evidence(sign)], solve)


def _colour_at(scene: Scene, time: float) -> str:
    return next((each.look for each in scene.instances if each.shape == "ball" and each.is_visible(time)), "none")
