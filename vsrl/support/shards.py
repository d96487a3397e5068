"""Divides work among jobs that write to one folder."""

from collections.abc import Sequence
from typing import Self, TypeVar

from pydantic import Field, model_validator

from vsrl.support.config import Settings

T = TypeVar("T")


class Sharded(Settings):
    shards: int = Field(1, ge=1)
    """Number of jobs that share the work."""
    shard: int = Field(0, ge=0)
    """Which of those jobs this is, from 0."""

    @model_validator(mode="after")
    def _check_shard(self) -> Self:
        if self.shard >= self.shards:
            raise ValueError(f"shard must be from 0 to {self.shards - 1}")
        return self

    def own(self, items: Sequence[T]) -> Sequence[T]:
        """Neighbours stay together, since they often share a video."""
        return items[len(items) * self.shard // self.shards : len(items) * (self.shard + 1) // self.shards]
