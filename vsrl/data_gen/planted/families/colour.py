"""Name the colour of a ball that shows for one second, at a given time."""

from vsrl.data_gen.planted.scene import COLOURS, Scene
from vsrl.data_gen.question import Question, Script, answer, look_at


def plant(scene: Scene) -> Question:
    second = scene.pick(scene.hidden_seconds())
    colour = scene.balanced(list(COLOURS))
    ball = scene.add_ball(colour, second - 0.5, second + 0.5, size=scene.random.uniform(0.3, 0.45))

    def solve() -> Script:
        yield look_at(second)
        yield answer(f"The ball is {colour}.", colour)

    return Question(f"What colour is the ball at {second}s?", colour, [scene.evidence(ball)], solve)
