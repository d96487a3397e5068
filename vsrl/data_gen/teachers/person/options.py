"""The options of `vsrl demonstrate`."""

from pathlib import Path

from pydantic import Field, field_validator

from vsrl.envs import EnvSource
from vsrl.records import TakesTasks


class DemonstrateOptions(TakesTasks):
    tasks: Path
    """A table of tasks. Where one has no answer, yours becomes it."""
    output: Path
    """The JSONL file of demonstrations to add to. The frames are shown in a PNG file beside it."""
    videos: Path | None = None
    """Folder that the videos are relative to, or that they have been moved to. By default, that of their table."""
    env: EnvSource | None = None
    """The environment's YAML. By default, the one that the model was trained in."""
    model: str | None = None
    """A policy that plays first, and hands over to you where it is unsure, looping or wrong."""
    base_model: str | None = None
    """Where an adapter's base model is now, if it has been moved."""
    samples: int = Field(2, ge=0, le=64)
    """More episodes that it plays at a temperature of 1. If one ends in another answer, it is unsure."""
    trust_remote_code: bool = False
    """Run the tools that the model brings with it."""

    @field_validator("output")
    @classmethod
    def _is_jsonl(cls, path: Path) -> Path:
        if path.suffix.lower() != ".jsonl":
            raise ValueError("must be a file whose name ends in .jsonl")
        return path
