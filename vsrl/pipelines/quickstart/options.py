"""The quickstart's options, and from them those of each stage."""

from pathlib import Path
from typing import Any

from vsrl.support import Settings, read_yaml


class QuickstartOptions(Settings):
    videos: Path | None = None
    """Folder of footage to plant instances over. Without it, scenes are drawn."""
    model: str | None = None
    """The model to train. By default, SmolVLM2-256M."""
    smoke: bool = False
    """Take a tiny random model through every stage, to check an installation."""
    output: Path | None = None
    """Folder for everything. By default runs/quickstart, with -footage or -smoke added."""
    overwrite: bool = False
    """Start again, replacing the run that the output folder holds."""

    @property
    def folder(self) -> Path:
        name = "quickstart-footage" if self.videos else "quickstart"
        return self.output or Path("runs", f"{name}-smoke" if self.smoke else name)


def stage_options(smoke: bool, over_footage: bool = False) -> dict[str, dict[str, Any]]:
    recipe = read_yaml(Path(__file__).with_name("recipe.yaml"))
    changes = recipe["smoke"] if smoke else recipe["footage"] if over_footage else {}
    return {name: recipe[name] | changes.get(name, {}) for name in ("generate", "learn")}
