"""Things that a detector found: from a video's index, or in one stretch of it."""

import itertools
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from vsrl.data_gen.footage.things import Sighting, Thing, make_thing, visits
from vsrl.envs import EnvSetup
from vsrl.memory.on_demand import objects_between
from vsrl.memory.parts import IndexInput, detections
from vsrl.memory.store import read_sightings
from vsrl.perception import Perception
from vsrl.perception.appearance import embed_boxes, rank_of
from vsrl.perception.backends import backends
from vsrl.perception.queries import COLOURS
from vsrl.video import Clip

MAX_RANK = 4  # of the detector's label among the embedder's guesses
CROPS = 3


def remembered_things(setup: EnvSetup, video: str) -> list[Thing]:
    return _things(setup, Clip(video), read_sightings(setup.indexes.path(Path(video))))


def things_in_stretch(setup: EnvSetup, stretch: Clip) -> list[Thing]:
    source = IndexInput(Clip(stretch.path), setup.settings.memory, setup.perception)
    tables = objects_between(source, stretch.start, stretch.start + stretch.duration)
    objects = {row[0]: row for row in tables["objects"]}
    return _things(setup, stretch, sorted((*objects[id], time, *box) for id, time, _, *box in tables["sightings"]))


def detection_cost(setup: EnvSetup, stretch: Clip) -> float:
    """Seconds for a second of video, timed on this machine."""
    source = IndexInput(stretch, setup.settings.memory, Perception(setup.settings.perception, is_cached=False))
    began = perf_counter() - backends.seconds_loading
    until = detections(source, 0).until
    return (perf_counter() - backends.seconds_loading - began) / until


def _things(setup: EnvSetup, stretch: Clip, rows: list[Any]) -> list[Thing]:
    clip = Clip(stretch.path)
    span = stretch.start, stretch.start + stretch.duration
    step = 1 / setup.settings.memory.object_fps
    things = []
    for (id, kind, appearance), group in itertools.groupby(rows, lambda row: row[:3]):
        colour = next((word for word in appearance.split() if word in COLOURS and word != kind), None)
        for number, visit in enumerate(visits([(row[3], row[4:]) for row in group], step)):
            is_known = _is_confirmed(setup, clip, kind, list(visit))
            things.append(make_thing(f"{id}.{number}", kind, visit, step, span, colour, False, is_known))
    return things


def _is_confirmed(setup: EnvSetup, clip: Clip, kind: str, visit: list[Sighting]) -> bool:
    """A second opinion, since a detector is as sure that a car from above is a phone as that it is there."""
    perception = setup.perception
    crops = dict(visit[len(visit) * (2 * part + 1) // (2 * CROPS)] for part in range(CROPS))
    labels = perception.known_labels() or list(perception.settings.labels)
    return rank_of(perception, np.mean(embed_boxes(perception, clip, list(crops.items())), 0), kind, labels) <= MAX_RANK
