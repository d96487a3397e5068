from pathlib import Path
from typing import Any

from vsrl.config import Settings

Section = dict[str, Any]


class Plan(Settings):
    """recipes/reproduce.yaml explains the sections."""

    model: str
    """The model to train."""
    output: Path
    """Folder for everything."""
    controls: bool = False
    """Also train on fresh demonstrations in place of rewards, and run the ablations."""
    test: bool = True
    """Without it, only train, so that settings can be chosen on the validation split."""
    env: Section
    generate: Section
    demonstrated: Section
    sft: list[Section]
    rft: Section
    grpo: Section
    uniform: Section
    fresh: Section
    ablations: dict[str, Section]
