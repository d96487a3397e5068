"""A question that the overview answers, so that the policy learns when to leave its tools alone."""

from vsrl.data_gen.planted.scene import COLOURS, Scene
from vsrl.data_gen.question import Question, Script, answer
from vsrl.records import format_seconds
from vsrl.support import InputError


def plant(scene: Scene) -> Question:
    times = [time for time in scene.overview if scene.stretch.start - 0.5 <= time < scene.stretch.stop - 0.5]
    if not times:
        raise InputError("the family `glance` needs an overview frame in each third of the video; show 3 or more")
    time = scene.random.choice(times)
    colour = scene.balanced(list(COLOURS))
    ball = scene.add_ball(colour, scene.stretch.start - 0.5, scene.stretch.stop - 0.5, size=0.4)

    def solve() -> Script:
        yield answer(f"I see a {colour} ball at {format_seconds(time)}.", colour)

    text = f"What colour is the large ball at {format_seconds(time)}?"
    return Question(text, colour, [scene.evidence(ball)], solve, needs_tools=False)
