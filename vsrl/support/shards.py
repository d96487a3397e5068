"""Work that several jobs share through a folder, and that a later job goes on with."""

import hashlib
import json
import shutil
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, Self, TypeVar

from filelock import FileLock
from pydantic import Field, model_validator

from vsrl.support.config import Settings
from vsrl.support.errors import InputError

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


class Unfinished:
    """A folder named by all that the work depends on, so that work with other options is never mixed in."""

    def __init__(self, output: Path, recipe: Any, overwrite: bool) -> None:
        name = hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()[:16]
        self.folder = output / f".unfinished-{name}"
        for other in set(output.glob(".unfinished-*")) - {self.folder}:
            if not overwrite:
                raise InputError(
                    f"{output}: holds unfinished work with other options; restore them, or pass --overwrite"
                )
            shutil.rmtree(other, ignore_errors=True)  # another job may be at it too

    def mark(self, name: str) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / name).touch()

    def has(self, name: str) -> bool:
        return (self.folder / name).exists()

    def alone(self, jobs: int) -> AbstractContextManager[object]:
        """For the job that finds all the work done, and puts it together."""
        return FileLock(self.folder.with_name(".lock")) if jobs > 1 else nullcontext()

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
