"""Count balls that show for one second, at a given time."""

from vsrl.data_gen.planted.scene import COLOURS, Scene
from vsrl.data_gen.question import Question, Script, answer, look_at


def plant(scene: Scene) -> Question:
    second = scene.pick(scene.hidden_seconds())
    count = scene.balanced([1, 2, 3, 4])
    colour = scene.random.choice(list(COLOURS))
    balls = [scene.add_ball(colour, second - 0.5, second + 0.5) for _ in range(count)]

    def solve() -> Script:
        yield look_at(second)
        yield answer(f"I count {count}.", count)

    evidence = [scene.evidence(ball) for ball in balls]
    return Question(f"How many {colour} balls are there at {second}s?", str(count), evidence, solve)
