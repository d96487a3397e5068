"""The `memory` section of an environment's YAML."""

from pathlib import Path
from typing import Literal, get_args

from pydantic import Field

from vsrl.support import Settings

Part = Literal["changes", "embeddings", "captions", "objects", "speech"]


class MemorySettings(Settings):
    folder: Path | None = None
    parts: tuple[Part, ...] = Field(get_args(Part), min_length=1)
    segment_seconds: float = Field(2, ge=0.5, le=600)
    object_fps: float = Field(2, ge=1, le=30)
    reidentify: bool = True
