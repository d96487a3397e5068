"""Read a sign that shows for one second, at a given time."""

from vsrl.data_gen.planted.scene import Instance, Scene
from vsrl.data_gen.question import Question, Script, answer, look_at


def plant(scene: Scene) -> Question:
    second = scene.pick(scene.hidden_seconds())
    digit = scene.balanced("0123456789")
    start = second - 0.5
    end = second + 0.5
    size = scene.random.uniform(0.3, 0.45)
    sign = scene.add(Instance("sign", digit, start, end, size, scene.free_spot(size, start, end)))

    def solve() -> Script:
        yield look_at(second)
        yield answer(f"The sign shows {digit}.", digit)

    text = f"What number is on the sign at {second}s?"
    return Question(text, digit, [scene.evidence(sign)], solve, slots={"time": second})
