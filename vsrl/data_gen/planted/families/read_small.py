"""Read a sign so small that it needs a zoom."""

from vsrl.data_gen.planted.scene import CORNERS, Instance, Scene
from vsrl.data_gen.question import Question, Script, answer, call, look_at
from vsrl.tools.regions import parse_region


def plant(scene: Scene) -> Question:
    second = scene.pick(scene.hidden_seconds())
    corner = scene.random.choice(list(CORNERS))
    number = str(scene.balanced(range(10, 100)))
    start = second - 0.5
    end = second + 0.5
    size = scene.random.uniform(0.09, 0.12)
    centre = scene.free_spot(size, start, end, within=parse_region(corner))
    sign = scene.add(Instance("sign", number, start, end, size, centre))

    def solve() -> Script:
        yield look_at(second)
        yield call(f"A small sign is at the {corner}.", "zoom", region=corner)
        yield answer(f"The sign shows {number}.", number)

    return Question(f"What number is on the small sign at {second}s?", number, [scene.evidence(sign)], solve)
