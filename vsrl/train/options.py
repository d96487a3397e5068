from pathlib import Path
from typing import Any

from pydantic import ConfigDict, Field, model_validator

from vsrl.config import Settings
from vsrl.envs import EnvSource

DEFAULT_MODEL = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
_TRL_NAMES = {"output_dir": "output", "model_name_or_path": "model"}


class TrainOptions(Settings):
    """Any other key is an option of TRL's trainer."""

    model_config = ConfigDict(extra="allow")

    model: str = DEFAULT_MODEL
    """A hub model, an export, or an adapter to go on training."""
    output: Path
    """Folder for the adapter, its checkpoints and its log."""
    env: EnvSource | None = None
    """The environment's YAML. By default, that of the demonstrations or of the adapter."""
    lora_r: int = Field(16, ge=1)
    """Rank of a new adapter."""
    lora_alpha: int = Field(32, ge=1)
    """Scale of a new adapter, times its rank."""
    lora_target_modules: list[str] | None = None
    """Names of the modules that a new adapter trains. By default, the text layers' projections."""
    overwrite: bool = False
    """Start again, replacing the run that the output folder holds."""

    @model_validator(mode="before")
    @classmethod
    def _accept_trl_names(cls, values: Any) -> Any:
        return {_TRL_NAMES.get(key, key): each for key, each in values.items()} if isinstance(values, dict) else values


class SFTOptions(TrainOptions):
    demonstrations: Path
    """A file of episodes to imitate, such as demonstrations.jsonl from `vsrl generate`."""


class GRPOOptions(TrainOptions):
    tasks: Path
    """A JSONL file of tasks with answers."""
    videos: Path | None = None
    """Folder that the tasks' videos are relative to. By default, the file's own."""
    rewards: dict[str, float] = Field({"accuracy": 1.0}, min_length=1)
    """Rewards, which are `accuracy` or file.py:function, and their weights."""
