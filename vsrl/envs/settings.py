"""The keys of an environment's YAML."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from vsrl.memory import MemorySettings
from vsrl.perception import PerceptionSettings
from vsrl.protocols import Dialect
from vsrl.protocols.dialects import NAMES
from vsrl.records import Backend
from vsrl.support import Settings, read_yaml, validate
from vsrl.support.functions import anchor
from vsrl.tools.tool import BUILT_IN, MAX_SIZE

EnvSource = Path | dict[str, Any]


def _is_none(value: Any) -> bool:
    return value is None


class Overview(Settings):
    frames: int = Field(4, ge=0, le=1024)
    min_frames: int | None = Field(None, ge=0, exclude_if=_is_none)
    fps: float | None = Field(None, gt=0, exclude_if=_is_none)
    size: int = Field(128, ge=1, le=MAX_SIZE)
    map: bool = False
    subtitles: int = Field(0, ge=0)

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if (self.min_frames or 0) > self.frames:
            raise ValueError("min_frames cannot be more than frames")
        return self


class EnvSettings(Settings):
    tools: dict[str, dict[str, Any]] = {"seek": {}, "play": {}, "scan": {}, "zoom": {}, "status": {}}
    overview: Overview = Overview()
    repeat_question: bool = Field(False, exclude_if=lambda value: not value)
    max_steps: int = Field(6, ge=0)
    max_calls_per_turn: int = Field(1, ge=1, exclude_if=lambda value: value == 1)
    max_frames: int = Field(24, ge=0)
    max_observer_calls: int = Field(8, ge=0)
    max_turn_tokens: int = Field(96, ge=1)
    max_context_tokens: int | None = Field(None, ge=1)
    dialect: Dialect = "compact"
    thinking: bool | None = Field(None, exclude_if=_is_none)
    frames_as_video: bool | None = Field(None, exclude_if=_is_none)
    system_prompt: str | None = None
    tool_schemas: list[dict[str, Any]] | None = Field(None, exclude_if=_is_none)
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

    @property
    def own_code(self) -> list[str]:
        """The names of the user's own tools and protocol."""
        protocol = [self.dialect] if isinstance(self.dialect, str) and self.dialect not in NAMES else []
        return [*(name for name in self.tools if name not in BUILT_IN), *protocol]

    def with_code_named(self, rename: Callable[[str], str]) -> Self:
        names = {name: rename(name) for name in self.own_code}
        changes: dict[str, Any] = {}
        if names.keys() & self.tools.keys():
            changes["tools"] = {names.get(name, name): options for name, options in self.tools.items()}
        if isinstance(self.dialect, str) and self.dialect in names:
            changes["dialect"] = names[self.dialect]
        return self.model_copy(update=changes)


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
    return settings.with_code_named(lambda name: anchor(name, folder))
