"""Read the sign beside a thing that shows for a few seconds of a long video. Only a search finds it in time.

A video has many such questions, each about another shape or colour. The things are small and much alike, so that over
real footage a search often ranks another of them first.
"""

import itertools

from vsrl.data_gen.planted.scene import COLOURS, SHAPES, Instance, Scene, half_sides
from vsrl.data_gen.question import Question, Script, answer, call, tidy
from vsrl.tools.recall import middle

SECONDS = range(8, 1, -1)  # it lasts the first of these that fits between the overview's frames
SECONDS_A_QUESTION, MOST_QUESTIONS = 11, 26
THING_SIZE, SIGN_SIZE = 0.24, 0.22
DIGITS = "0123456789"


def questions_in(duration: int) -> int:
    return min(duration // SECONDS_A_QUESTION, MOST_QUESTIONS)


def plant(scene: Scene) -> Question:
    if not scene.unused_things:
        things = list(itertools.product(COLOURS, SHAPES))
        scene.unused_things = scene.random.sample(things, len(things))
    hidden = set(scene.hidden_seconds())
    fitting = (
        [(x, x + length) for x in sorted(hidden) if hidden.issuperset(range(x, x + length + 1))] for length in SECONDS
    )
    spans = next(filter(None, fitting), [])
    digit = scene.balanced(DIGITS)
    thing, sign = _add_pair(scene, *scene.unused_things.pop(), digit, *scene.pick(spans))

    def solve() -> Script:
        found = yield call("", "search", query=_with_article(thing))
        thought = ""
        for time in map(middle, found["segments"]):
            yield call(thought, "seek", time=tidy(time))
            shown = next((each for each in scene.instances if each.shape != "sign" and each.is_visible(time)), None)
            thought = f"I see {_with_article(shown)}." if shown else "I see nothing."
            if shown is thing:
                yield answer(thought, digit)

    text = f"What number is beside the {_name(thing)}?"
    return Question(text, digit, [scene.evidence(sign)], solve, slots={"thing": _name(thing)})


def _add_pair(scene: Scene, colour: str, shape: str, text: str, start: int, end: int) -> tuple[Instance, Instance]:
    x, y = scene.free_spot(THING_SIZE, start, end)
    gap = half_sides(1.1 * (THING_SIZE + SIGN_SIZE), scene.aspect)[0]
    thing = scene.add(Instance(shape, colour, start, end, THING_SIZE, (x, y)))
    return thing, scene.add(Instance("sign", text, start, end, SIGN_SIZE, (x + gap if x < 0.5 else x - gap, y)))


def _name(thing: Instance) -> str:
    return f"{thing.look} {thing.shape}"


def _with_article(thing: Instance) -> str:
    return f"{'an' if thing.look[0] in 'aeiou' else 'a'} {_name(thing)}"
