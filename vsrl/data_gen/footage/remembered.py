"""Things from a video's index."""

import itertools
from pathlib import Path

import numpy as np

from vsrl.data_gen.footage.things import Sighting, Thing, make_thing, visits
from vsrl.envs import EnvSetup
from vsrl.memory.store import read_sightings
from vsrl.perception.appearance import embed_boxes, rank_of
from vsrl.perception.queries import COLOURS
from vsrl.video import Clip

MAX_RANK = 4  # of the detector's label among the embedder's guesses
CROPS = 3


def remembered_things(setup: EnvSetup, video: str) -> list[Thing]:
    clip = Clip(video)
    step = 1 / setup.settings.memory.object_fps
    things = []
    rows = read_sightings(setup.indexes.path(Path(video)))
    for (id, kind, appearance), group in itertools.groupby(rows, lambda row: row[:3]):
        colour = next((word for word in appearance.split() if word in COLOURS and word != kind), None)
        for number, visit in enumerate(visits([(row[3], row[4:]) for row in group], step)):
            is_known = _is_confirmed(setup, clip, kind, list(visit))
            things.append(make_thing(f"{id}.{number}", kind, visit, step, (0, clip.duration), colour, False, is_known))
    return things


def _is_confirmed(setup: EnvSetup, clip: Clip, kind: str, visit: list[Sighting]) -> bool:
    """A second opinion, since a detector is as sure that a car from above is a phone as that it is there."""
    perception = setup.perception
    crops = dict(visit[len(visit) * (2 * part + 1) // (2 * CROPS)] for part in range(CROPS))
    labels = perception.known_labels() or list(perception.settings.labels)
    return rank_of(perception, np.mean(embed_boxes(perception, clip, list(crops.items())), 0), kind, labels) <= MAX_RANK
