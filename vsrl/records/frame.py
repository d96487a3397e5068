"""A frame is a reference until its pixels are needed."""

from dataclasses import dataclass
from typing import Literal

from vsrl.records.units import Box

Backend = Literal["pyav", "decord"]
Shape = Literal["box", "point", "arrow"]


@dataclass(frozen=True)
class Drawing:
    """A point or an arrow is drawn at the centre of the box."""

    shape: Shape
    box: Box
    text: str = ""


@dataclass(frozen=True)
class Frame:
    """A frame of a video, or a still picture if `time` is None."""

    path: str
    time: float | None  # from `offset`, as the policy is told it
    size: int  # pixels along the longer side
    region: Box | None = None
    offset: float = 0.0
    blank: bool = False
    backend: Backend = "pyav"
    drawings: tuple[Drawing, ...] = ()
