"""One file for each kind of question. Its `plant` adds instances to a scene, and returns the question."""

from collections import ChainMap
from collections.abc import Callable

from vsrl.data_gen.planted.families import (
    appear,
    colour,
    corner,
    count,
    first,
    flash,
    glance,
    needle,
    read,
    read_small,
    search,
    steady,
    still_there,
    where,
)
from vsrl.data_gen.planted.scene import Scene
from vsrl.data_gen.question import Question

FAMILIES: dict[str, Callable[[Scene], Question]] = {
    "read": read.plant,
    "read_small": read_small.plant,
    "colour": colour.plant,
    "appear": appear.plant,
    "still_there": still_there.plant,
    "count": count.plant,
    "first": first.plant,
    "where": where.plant,
    "search": search.plant,
    "glance": glance.plant,
    "corner": corner.plant,
    "flash": flash.plant,
    "steady": steady.plant,
}
NEEDLE = "needle"  # is made only if it is named, since it needs the tool `search`
ALL_FAMILIES = ChainMap[str, Callable[[Scene], Question]](FAMILIES, {NEEDLE: needle.plant})
ONE_A_VIDEO = {"steady"}  # their instances fill the whole video, so a second question would repeat the first
