"""Where does a ball go? It and another leave the middle for different corners."""

from vsrl.data_gen.planted.scene import BALL_SIZE, CORNERS, Instance, Scene, half_sides
from vsrl.data_gen.question import Question, Script, answer, call, look_at


def plant(scene: Scene) -> Question:
    hidden = scene.hidden_seconds()
    second = scene.pick([second for second in hidden if second + 1 in hidden])
    corner = scene.balanced(list(CORNERS))
    other_corner = scene.random.choice([name for name in CORNERS if name != corner])
    apart = half_sides(BALL_SIZE, scene.aspect)[0] * scene.random.choice([-1.1, 1.1])
    ball, _ = (
        scene.add(
            Instance("ball", scene.unused_colour(), second - 0.5, second + 1.5, BALL_SIZE, (x, 0.5), CORNERS[goal])
        )
        for x, goal in [(0.5 - apart, corner), (0.5 + apart, other_corner)]
    )

    def solve() -> Script:
        yield look_at(second)
        yield call(f"The {ball.look} ball is in the middle.", "play", duration=1)
        yield answer(f"It ends at the {corner}.", corner)

    text = f"Which corner does the {ball.look} ball go to between {second}s and {second + 1}s?"
    return Question(text, corner, [scene.evidence(ball, second + 1)], solve)
