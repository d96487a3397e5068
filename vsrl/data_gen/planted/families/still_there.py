"""Is a ball still there later? It leaves just before that time or just after, so the overview is the same."""

from vsrl.data_gen.planted.scene import Scene
from vsrl.data_gen.question import Question, Script, answer, look_at
from vsrl.records import Evidence

SIZE = 0.3


def plant(scene: Scene) -> Question:
    earlier = scene.stretch[0]
    later = scene.pick([second for second in scene.hidden_seconds() if second > earlier])
    verdict = scene.balanced(["yes", "no"])
    ball = scene.add_ball(scene.unused_colour(), earlier - 0.5, later + (0.5 if verdict == "yes" else -0.5), SIZE)
    other = scene.add_ball(scene.unused_colour(), earlier - 0.5, later + 0.5, SIZE)

    def solve() -> Script:
        yield look_at(later)
        both = " and ".join(sorted([ball.look, other.look]))
        seen = f"two balls, {both}" if verdict == "yes" else f"one ball, {other.look}"
        yield answer(f"I see {seen}.", verdict)

    evidence = Evidence(start=later - 0.5, end=later + 0.5, box=ball.box(later, scene.aspect))
    return Question(
        f"A {ball.look} ball shows at {earlier}s. Is it still there at {later}s?", verdict, [evidence], solve
    )
