"""The keys of an environment's YAML."""

import os
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, field_validator

from vsrl.memory import MemorySettings
from vsrl.perception import PerceptionSettings
from vsrl.records import Backend
from vsrl.support import Settings, read_yaml, validate
from vsrl.support.functions import anchor
from vsrl.tools.tool import MAX_SIZE

Dialect = Literal["compact", "json"]
EnvSource = Path | dict[str, Any]


class Overview(Settings):
    frames: int = Field(4, ge=0, le=1024)
    size: int = Field(128, ge=1, le=MAX_SIZE)
    map: bool = False
    subtitles: int = Field(0, ge=0)


class EnvSettings(Settings):
    tools: dict[str, dict[str, Any]] = {"seek": {}, "play": {}, "scan": {}, "zoom": {}, "status": {}}
    overview: Overview = Overview()
    max_steps: int = Field(6, ge=0)
    max_frames: int = Field(24, ge=0)
    max_observer_calls: int = Field(8, ge=0)
    max_turn_tokens: int = Field(96, ge=1)
    max_context_tokens: int | None = Field(None, ge=1)
    dialect: Dialect = "compact"
    thinking: bool | None = Field(None, exclude_if=lambda value: value is None)
    system_prompt: str | None = None
    video_backend: Backend = "pyav"
    text_only: bool = False
    min_confidence: float | None = Field(None, ge=0, le=1)
    perception: PerceptionSettings = PerceptionSettings()
    memory: MemorySettings = MemorySettings()

    @field_validator("tools", mode="before")
    @classmethod
    def _names_to_options(cls, tools: Any) -> Any:
        """Accept a list, whose entries are names or `name: options`, as well as a mapping."""
        entries = tools if isinstance(tools, list) else [tools]
        if not all(isinstance(entry, str | dict) for entry in entries):
            raise ValueError("should be a list of names, each with options or without")
        mappings = [{entry: None} if isinstance(entry, str) else entry for entry in entries]
        return {name: options or {} for mapping in mappings for name, options in mapping.items()}


def load_settings(source: EnvSettings | EnvSource | str | None) -> EnvSettings:
    """Settings from a YAML file or a mapping; the defaults, given None."""
    if isinstance(source, EnvSettings):
        return source
    if isinstance(source, str | os.PathLike):
        settings = validate(EnvSettings, read_yaml(Path(source)), source)
        folder = Path(source).parent
    else:
        settings = validate(EnvSettings, source or {}, "env")
        folder = Path()
    return settings.model_copy(update={"tools": {anchor(name, folder): each for name, each in settings.tools.items()}})
