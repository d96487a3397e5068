"""A thing found in one frame."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import numpy.typing as npt

from vsrl.records import Box
from vsrl.video import Pixels

LEVELS = 6  # of each of red, green and blue
BANDS = 3  # from head to foot

Vector = npt.NDArray[np.float32]


@dataclass(frozen=True)
class Detection:
    label: str
    score: float
    box: Box
    is_sure: bool  # an unsure one may carry a track on, but is never reported or begins one
    colours: Vector = field(compare=False)  # of unit length, so a dot product compares two

    @classmethod
    def from_json(cls, row: dict[str, Any]) -> Self:
        colours = np.zeros(BANDS * LEVELS**3, np.float32)
        colours[row["bins"]] = np.sqrt(row["counts"])
        return cls(row["label"], row["score"], tuple(row["box"]), row["is_sure"], colours / np.linalg.norm(colours))


def count_colours(pixels: Pixels, box: Box) -> dict[str, list[int]]:
    """A sparse histogram of each band of a box, without its sides, which are mostly background."""
    x0, y0, x1, y1 = box
    height, width, _ = pixels.shape
    rows = np.linspace(y0, y1, 16 * BANDS + 2)[1:-1] * height
    columns = np.linspace(0.8 * x0 + 0.2 * x1, 0.2 * x0 + 0.8 * x1, 12) * width
    levels = pixels[np.ix_(rows.astype(int), columns.astype(int))].astype(int) * LEVELS // 256
    band = np.arange(len(rows))[:, None] * BANDS // len(rows)
    bins, counts = np.unique(levels @ [LEVELS**2, LEVELS, 1] + band * LEVELS**3, return_counts=True)
    return {"bins": bins.tolist(), "counts": counts.tolist()}
