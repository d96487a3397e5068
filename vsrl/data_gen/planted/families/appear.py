"""Find the second at which a ball appears. It stays, so each look narrows the search."""

import math

from vsrl.data_gen.planted.scene import Instance, Scene
from vsrl.data_gen.question import Question, Script, answer, call
from vsrl.records import format_seconds

MOST_FRAMES_A_SCAN = 4


def plant(scene: Scene) -> Question:
    def alike(second: int) -> list[int]:
        """The seconds that the overview cannot tell from this one."""
        shown = [time >= second for time in scene.overview]
        return [other for other in range(1, scene.duration) if [time >= other for time in scene.overview] == shown]

    second = scene.pick([second for second in scene.stretch if len(alike(second)) > 1])
    ball = scene.add_ball(scene.unused_colour(), second, scene.duration)

    def solve() -> Script:
        shown = scene.overview
        suspects = alike(second)
        while len(suspects) > 1:
            stride = math.ceil(len(suspects) / (MOST_FRAMES_A_SCAN + 1))
            probes = suspects[stride - 1 : -1 : stride]
            thought = _sightings(ball, shown)
            if len(probes) == 1:
                result = yield call(thought, "seek", time=probes[0])
            else:
                result = yield call(thought, "scan", start=probes[0], end=probes[-1], frames=len(probes))
            shown = result["times"]
            suspects = [each for each in suspects if all((time >= each) == ball.is_visible(time) for time in shown)]
        yield answer(f"{_sightings(ball, shown)} It appears at {suspects[0]}s.", suspects[0])

    evidence = [scene.evidence(ball, end=second + 1)]
    return Question(f"At which second does the {ball.look} ball appear?", str(second), evidence, solve)


def _sightings(ball: Instance, times: list[float]) -> str:
    return " ".join(f"{format_seconds(time)} {'' if ball.is_visible(time) else 'no '}{ball.look}." for time in times)
