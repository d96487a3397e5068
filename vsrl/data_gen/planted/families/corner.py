"""Read one of four small signs, one in each corner. The question names the corner, and a zoom shows it."""

from vsrl.data_gen.planted.scene import CORNERS, Instance, Scene
from vsrl.data_gen.question import Question, Script, answer, call, look_at
from vsrl.tools.regions import parse_region

DIGITS = "0123456789"
SIZE = 0.11


def plant(scene: Scene) -> Question:
    second = scene.pick(scene.hidden_seconds())
    corner = scene.random.choice(list(CORNERS))
    digit = scene.balanced(DIGITS)
    start, end = second - 0.5, second + 0.5

    def add_sign(text: str, where: str) -> Instance:
        return scene.add(
            Instance("sign", text, start, end, SIZE, scene.free_spot(SIZE, start, end, parse_region(where)))
        )

    sign = add_sign(digit, corner)
    other_corners = [name for name in CORNERS if name != corner]
    for where, text in zip(other_corners, scene.random.sample(DIGITS.replace(digit, ""), 3), strict=True):
        add_sign(text, where)

    def solve() -> Script:
        yield look_at(second)
        yield call("The signs are small.", "zoom", region=corner)
        yield answer(f"The sign shows {digit}.", digit)

    text = f"What number is on the small sign at the {corner} at {second}s?"
    return Question(text, digit, [scene.evidence(sign)], solve, slots={"time": second, "corner": corner})
