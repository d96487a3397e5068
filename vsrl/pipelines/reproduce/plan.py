"""The options of the experiment."""

from pathlib import Path

from pydantic import Field

from vsrl.pipelines.learn.options import Section
from vsrl.support import Settings


class Plan(Settings):
    """recipes/reproduce.yaml explains the sections."""

    model: str
    """The model to train."""
    output: Path
    """Folder for everything."""
    seeds: list[int] = Field(min_length=1)
    """Each makes its own tasks, and trains its own policy."""
    controls: bool = False
    """With the first seed, also train the controls of equal time, and run the ablations."""
    test: bool = True
    """Without it, only train, so that settings can be chosen on the validation split."""
    generate: Section
    learn: Section
    rft: Section
    ablations: dict[str, Section]
