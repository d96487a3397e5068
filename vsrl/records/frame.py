"""A frame is a reference until its pixels are needed."""

from dataclasses import dataclass
from typing import Literal

from vsrl.records.units import Box

Backend = Literal["pyav", "decord"]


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
