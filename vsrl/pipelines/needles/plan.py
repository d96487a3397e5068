"""The options of the experiment."""

from pathlib import Path

from pydantic import Field

from vsrl.pipelines.learn.options import Section
from vsrl.support import Settings


class Plan(Settings):
    """recipes/needles.yaml explains the sections."""

    model: str
    """The model to train."""
    output: Path
    """Folder for everything."""
    videos: Path | None = None
    """Folder of footage to plant instances over. Without it, scenes are drawn."""
    test: bool = True
    """Without it, only train, so that settings can be chosen on the validation split."""
    even_frames: int = Field(ge=1)
    """That the control sees."""
    windows: list[int]
    """Lengths in seconds of the parts of the test's videos that the same questions are also asked about."""
    env: Section
    short_videos: Section
    long_videos: Section
    sft: Section
    grpo: Section
    uniform: Section
