"""Name the colour of a ball that shows for one second, somewhere in a given stretch."""

from vsrl.data_gen.planted.scene import COLOURS, Scene
from vsrl.data_gen.question import Question, Script, answer, call

SECONDS = 4


def plant(scene: Scene) -> Question:
    windows = [range(start, start + SECONDS) for start in scene.stretch if start + SECONDS - 1 in scene.stretch]
    window = scene.pick([window for window in windows if any(map(scene.is_hidden, window))])
    second = scene.pick(list(filter(scene.is_hidden, window)))
    colour = scene.balanced(list(COLOURS))
    ball = scene.add_ball(colour, second - 0.5, second + 0.5, size=scene.random.uniform(0.3, 0.45))
    start, end = window[0], window[-1]

    def solve() -> Script:
        yield call(f"Check {start}s to {end}s.", "scan", start=start, end=end, frames=SECONDS)
        yield answer(f"The ball is {colour}.", colour)

    text = f"What colour is the ball that shows between {start}s and {end}s?"
    return Question(text, colour, [scene.evidence(ball)], solve, slots={"start": start, "end": end})
