"""Read the sign beside a thing that shows for a few seconds of a long video. Only a search finds it in time.

A video has many such questions, and each shape in each colour answers at most one of them.
"""

import itertools

from vsrl.data_gen.planted.scene import COLOURS, SHAPES, Instance, Scene
from vsrl.data_gen.question import Question, Script, answer, call, tidy
from vsrl.tools.recall import middle

SECONDS = 6
SECONDS_A_QUESTION, MOST_QUESTIONS = 16, 30
THING_SIZE, SIGN_SIZE = 0.56, 0.3
DIGITS = "0123456789"


def questions_in(duration: int) -> int:
    return min(duration // SECONDS_A_QUESTION, MOST_QUESTIONS)


def plant(scene: Scene) -> Question:
    if not scene.unused_things:
        things = list(itertools.product(COLOURS, SHAPES))
        scene.unused_things = scene.random.sample(things, len(things))
    hidden = set(scene.hidden_seconds())
    starts = [first for first in sorted(hidden) if hidden.issuperset(range(first, first + SECONDS + 1))]
    start = scene.pick(starts)
    digit = scene.balanced(DIGITS)
    thing, sign = _add_pair(scene, *scene.unused_things.pop(), digit, start)
    if apart := [other for other in starts if abs(other - start) > SECONDS]:  # room for one that no question is about
        never_asked = scene.unused_things[: len(COLOURS) * len(SHAPES) - MOST_QUESTIONS]
        _add_pair(scene, *scene.random.choice(never_asked), scene.random.choice(DIGITS), scene.random.choice(apart))

    def solve() -> Script:
        found = yield call("", "search", query=_with_article(thing))
        thought = ""
        for time in map(middle, found["segments"]):
            yield call(thought, "seek", time=tidy(time))
            shown = next((each for each in scene.instances if each.shape != "sign" and each.is_visible(time)), None)
            thought = f"I see {_with_article(shown)}." if shown else "I see nothing."
            if shown is thing:
                yield answer(thought, digit)

    return Question(f"What number is beside the {_name(thing)}?", digit, [scene.evidence(sign)], solve)


def _add_pair(scene: Scene, colour: str, shape: str, text: str, start: int) -> tuple[Instance, Instance]:
    end = start + SECONDS
    wide, narrow = scene.random.choice([((0, 0, 0.65, 1), (0.65, 0, 1, 1)), ((0.35, 0, 1, 1), (0, 0, 0.35, 1))])
    thing = scene.add(Instance(shape, colour, start, end, THING_SIZE, scene.free_spot(THING_SIZE, start, end, wide)))
    sign = scene.add(Instance("sign", text, start, end, SIGN_SIZE, scene.free_spot(SIGN_SIZE, start, end, narrow)))
    return thing, sign


def _name(thing: Instance) -> str:
    return f"{thing.look} {thing.shape}"


def _with_article(thing: Instance) -> str:
    return f"{'an' if thing.look[0] in 'aeiou' else 'a'} {_name(thing)}"
