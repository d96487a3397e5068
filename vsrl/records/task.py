"""A question about a video."""

import os
import string
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator, model_validator

from vsrl.records.frame import Drawing, Shape
from vsrl.records.units import Box, Seconds

LETTERS = string.ascii_uppercase
MAX_QUESTION_CHARACTERS = 100_000
POINT_RADIUS = 0.002

Fraction = Annotated[float, Field(ge=0, le=1)]


class Evidence(BaseModel):
    """When, and perhaps where, the answer can be seen."""

    model_config = ConfigDict(frozen=True, extra="allow", allow_inf_nan=False)

    start: Seconds
    end: Seconds
    box: Box | None = None

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.end < self.start:
            raise ValueError("end is before start")
        return self


class Mark(BaseModel):
    """The thing that a question is about, pointed at on one frame."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    time: Seconds = Field(ge=0)
    box: Box | None = None
    point: tuple[Fraction, Fraction] | None = None
    shape: Shape | None = None

    @model_validator(mode="after")
    def _check_place(self) -> Self:
        if (self.box is None) == (self.point is None) or (self.shape == "box" and self.box is None):
            raise ValueError("give either a box or a point, and a box for the shape `box`")
        return self

    @property
    def region(self) -> Box:
        x, y = self.point or (0, 0)
        around = max(x - POINT_RADIUS, 0), max(y - POINT_RADIUS, 0), min(x + POINT_RADIUS, 1), min(y + POINT_RADIUS, 1)
        return self.box or around

    @property
    def drawing(self) -> Drawing:
        return Drawing(self.shape or ("box" if self.box else "point"), self.region)


class Task(BaseModel):
    """One row of a task file. Other columns are kept as attributes."""

    model_config = ConfigDict(
        frozen=True, extra="allow", allow_inf_nan=False, coerce_numbers_to_str=True, str_strip_whitespace=True
    )

    id: str
    video: str
    question: str = Field(min_length=1, max_length=MAX_QUESTION_CHARACTERS)
    choices: tuple[str, ...] = Field((), max_length=len(LETTERS))
    answer: str | None = None
    unlabelled: str | None = None  # why it has no answer, which lets it be evaluated all the same
    answer_source: str | None = None
    tolerance: float = Field(0.0, ge=0)
    family: str | None = None
    evidence: tuple[Evidence, ...] = ()
    needs_tools: bool | None = None
    start: Seconds = Field(0.0, ge=0)
    end: Seconds | None = None
    subtitles: str | None = None
    image: str | None = None
    mark: Mark | None = None

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_cells(cls, row: Any) -> Any:
        """Tables write null, NaN or "" where a row has no value."""
        if not isinstance(row, dict):
            return row
        return {key: value for key, value in row.items() if key not in cls.model_fields or not is_empty(value)}

    @field_validator("video", "subtitles", "image")
    @classmethod
    def _local_only(cls, path: str) -> str:
        if "://" in path or "\0" in path:
            raise ValueError(f"{path!r} is not a local file; download it first")
        return path

    @field_validator("answer", mode="before")
    @classmethod
    def spell_out(cls, answer: Any) -> Any:
        if isinstance(answer, list) and answer and all(type(each) in (int, float) for each in answer):
            return f"[{', '.join(f'{each:f}'.rstrip('0').rstrip('.') for each in answer)}]"  # a span or a box
        return ("yes" if answer else "no") if isinstance(answer, bool) else answer

    @field_validator("answer")
    @classmethod
    def _answer_as_letter(cls, answer: str, info: ValidationInfo) -> str:
        choices = [choice.casefold() for choice in info.data.get("choices", ())]
        letters = list(LETTERS[: len(choices)])
        if not choices or answer in letters:
            return answer
        if answer.casefold() in choices:
            return letters[choices.index(answer.casefold())]
        if (letter := answer.strip("().").upper()) in letters:
            return letter
        raise ValueError(f"{answer!r} is neither a letter from A to {letters[-1]} nor the text of a choice")

    @model_validator(mode="after")
    def _check_window(self) -> Self:
        if self.end is not None and self.end <= self.start:
            raise ValueError("end must be after start")
        return self

    @property
    def text(self) -> str:
        """The question and its choices, as a policy reads them."""
        return "\n".join([self.question, *(f"{x}. {choice}" for x, choice in zip(LETTERS, self.choices, strict=False))])

    def with_paths(self, convert: Callable[[str], str]) -> Self:
        paths = {field: getattr(self, field) for field in ("video", "subtitles", "image")}
        return self.model_copy(update={field: convert(path) for field, path in paths.items() if path})


def is_empty(value: Any) -> bool:
    return value is None or value != value or (isinstance(value, str) and not value.strip())


def absolute_from(folder: Path) -> Callable[[str], str]:
    root = folder.resolve()
    return lambda path: os.path.normpath(root / path)


def relative_to(folder: Path) -> Callable[[str], str]:
    root = folder.resolve()
    return lambda path: os.path.relpath(path, root)
