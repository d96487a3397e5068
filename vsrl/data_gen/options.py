from pathlib import Path
from typing import Annotated

from pydantic import Field, field_validator

from vsrl.config import unknown
from vsrl.data_gen.families import FAMILIES
from vsrl.envs import EnvSource
from vsrl.shards import Sharded

MAX_TASKS = 10_000_000


class GenerateOptions(Sharded):
    output: Path
    """Folder for the tasks, the demonstrations and the new videos."""
    videos: Path | None = None
    """Folder of footage to plant instances over. Without it, scenes are drawn."""
    env: EnvSource | None = None
    """The environment's YAML. Instances avoid its overview, and the teacher plays in it."""
    families: dict[str, Annotated[float, Field(gt=0)]] = Field(dict.fromkeys(FAMILIES, 1.0), min_length=1)
    """Families of questions. In YAML, a mapping gives each a weight."""
    train: int = Field(1400, ge=0, le=MAX_TASKS)
    """Number of training tasks, each with a demonstration."""
    validation: int = Field(140, ge=0, le=MAX_TASKS)
    """Number of validation tasks."""
    test: int = Field(280, ge=0, le=MAX_TASKS)
    """Number of test tasks."""
    durations: list[Annotated[int, Field(ge=16, le=3600)]] = Field([16, 20, 24], min_length=1)
    """Lengths of the new videos, in seconds."""
    size: int = Field(512, ge=128, le=4096)
    """Pixels along the longer side of the new videos."""
    recovery_share: float = Field(0.1, ge=0, le=1)
    """Share of demonstrations that make a bad call and mend it."""
    budget_end_share: float = Field(0.15, ge=0, le=1)
    """Share of demonstrations that answer because the budget ends."""
    guess_share: float = Field(0.05, ge=0, le=1)
    """Share of demonstrations that guess, because the budget allows no call at all."""
    seed: int = 0
    """The same seed and options give the same data."""
    overwrite: bool = False
    """Replace the data that the output folder holds."""

    @field_validator("families", mode="before")
    @classmethod
    def _weigh_equally(cls, families: object) -> object:
        return dict.fromkeys(map(str, families), 1.0) if isinstance(families, list) else families

    @field_validator("families")
    @classmethod
    def _known_families(cls, families: dict[str, float]) -> dict[str, float]:
        for name in families.keys() - FAMILIES.keys():
            raise ValueError(unknown("family", name, FAMILIES))
        return families
