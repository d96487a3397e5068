"""Which of two balls comes first? Each shows for one second."""

from vsrl.data_gen.planted.scene import COLOURS, Scene
from vsrl.data_gen.question import Question, Script, answer, call
from vsrl.records import format_seconds

SECONDS = 4


def plant(scene: Scene) -> Question:
    windows = [range(start, start + SECONDS) for start in scene.stretch if start + SECONDS - 1 in scene.stretch]
    window = scene.pick([window for window in windows if sum(map(scene.is_hidden, window)) >= 2])
    seconds = sorted(scene.random.sample(list(filter(scene.is_hidden, window)), 2))
    winner = scene.balanced(list(COLOURS))
    colours = [winner, scene.random.choice([colour for colour in COLOURS if colour != winner])]
    balls = [
        scene.add_ball(colour, second - 0.5, second + 0.5, size=0.3)
        for colour, second in zip(colours, seconds, strict=True)
    ]

    def solve() -> Script:
        start, end = window[0], window[-1]
        shown = yield call(f"Check {start}s to {end}s.", "scan", start=start, end=end, frames=SECONDS)
        seen = [(time, ball.look) for time in shown["times"] for ball in balls if ball.is_visible(time)]
        yield answer(" ".join(f"{format_seconds(time)} {colour}." for time, colour in seen), seen[0][1])

    text = f"What colour is the first ball between {window[0]}s and {window[-1]}s?"
    return Question(text, winner, [scene.evidence(ball) for ball in balls], solve)
