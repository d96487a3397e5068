"""Name the colour of a ball that shows from start to end. Any overview answers it, so it needs no call."""

from vsrl.data_gen.planted.scene import COLOURS, Scene
from vsrl.data_gen.question import Question, Script, answer


def plant(scene: Scene) -> Question:
    colour = scene.balanced(list(COLOURS))
    ball = scene.add_ball(colour, 0, scene.duration, size=scene.random.uniform(0.3, 0.45))

    def solve() -> Script:
        yield answer(f"I see a {colour} ball.", colour)

    text = "What colour is the ball that is there all the time?"
    return Question(text, colour, [scene.evidence(ball)], solve, needs_tools=False)
