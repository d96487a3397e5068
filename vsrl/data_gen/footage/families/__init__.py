"""One file for each kind of question. Its `ask` returns None if there is nothing to ask, or raises why it is unfair."""

import functools
from collections.abc import Callable

from vsrl.data_gen.footage.families import beside, came_first, comings, direction, how_many, kind, stays
from vsrl.data_gen.footage.things import Thing
from vsrl.data_gen.footage.window import Asked, Window

ABOUT_A_KIND: dict[str, Callable[[Window, int, str], Asked | None]] = {
    "how_many": how_many.ask,
    "came_first": came_first.ask,
}
ABOUT_A_THING: dict[str, Callable[[Window, int, Thing], Asked | None]] = {
    "enters": functools.partial(comings.ask, way=-1),
    "leaves": functools.partial(comings.ask, way=1),
    "stays": stays.ask,
    "left_or_right": functools.partial(direction.ask, axis=0),
    "up_or_down": functools.partial(direction.ask, axis=1),
    "beside": beside.ask,
    "hops": beside.ask_in_hops,
    "kind": kind.ask,
}
TRACKED_FAMILIES = [*ABOUT_A_KIND, *ABOUT_A_THING]
