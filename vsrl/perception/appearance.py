"""Matching words to the things in boxes, with a picture embedder."""

from collections.abc import Sequence

import numpy as np

from vsrl.perception.detection import Vector
from vsrl.perception.perception import Perception
from vsrl.perception.queries import COLOURS, Query
from vsrl.records import Box
from vsrl.video import Clip

CROP_SIZE = 224


def embed_boxes(perception: Perception, clip: Clip, boxes: Sequence[tuple[float, Box]]) -> Vector:
    return perception.embed_frames([clip.frame(time, CROP_SIZE, box) for time, box in boxes])


def fit(perception: Perception, crops: Vector, query: Query) -> Vector:
    """How much better than its rivals the description fits each crop. Above 0 is a match."""
    similarities = crops @ _embed(perception, [query.description, *query.rivals]).T
    return similarities[:, 0] - similarities[:, 1:].max(1)


def describe_colour(perception: Perception, crop: Vector, label: str) -> str:
    phrases = [f"person in {colour}" if label == "person" else f"{colour} {label}" for colour in COLOURS]
    return phrases[int(np.argmax(_embed(perception, phrases) @ crop))]


def rank_of(perception: Perception, crop: Vector, label: str, labels: Sequence[str]) -> int:
    """1 if no other label fits the crop better."""
    similarities = _embed(perception, [label, *labels]) @ crop
    return 1 + int((similarities[1:] > similarities[0] + 1e-6).sum())


def _embed(perception: Perception, phrases: list[str]) -> Vector:
    return perception.embed_descriptions([f"a photo of a {phrase}." for phrase in phrases])
