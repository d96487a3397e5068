"""A question about a video."""

import dataclasses
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator, model_validator

from vsrl.records.choices import LETTERS, choices_in, letters_of, listing_in, without_letters
from vsrl.records.frame import Drawing, Shape
from vsrl.records.units import Box, Number, Seconds

MAX_QUESTION_CHARACTERS = 100_000
MAX_ANSWERS = 1000
MAX_MARKS = 32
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


def drawings_by_time(marks: Sequence[Mark]) -> dict[float, tuple[Drawing, ...]]:
    """Several marks are numbered from 1."""
    drawings: dict[float, tuple[Drawing, ...]] = {}
    for number, mark in enumerate(marks, start=1):
        drawing = dataclasses.replace(mark.drawing, text=str(number) if len(marks) > 1 else "")
        drawings[mark.time] = (*drawings.get(mark.time, ()), drawing)
    return drawings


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
    also_accepted: tuple[str, ...] = Field((), max_length=MAX_ANSWERS)  # the others, if `answer` was given as a list
    unlabelled: str | None = None  # why it has no answer, which lets it be evaluated all the same
    answer_source: str | None = None
    tolerance: Number = Field(0.0, ge=0)
    family: str | None = None
    evidence: tuple[Evidence, ...] = ()
    needs_tools: bool | None = None
    start: Seconds = Field(0.0, ge=0)
    end: Seconds | None = None
    held_out_from: Seconds = Field(0.0, ge=0)  # in a recording that was split by time: its question is about no earlier
    subtitles: str | None = None
    image: str | None = None
    mark: Mark | None = None
    also_marked: tuple[Mark, ...] = Field((), max_length=MAX_MARKS - 1)  # the others, if `mark` was given as a list
    full_prompt: str | None = None  # what a policy reads in place of the question and its choices

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_cells(cls, row: Any) -> Any:
        """Tables write null, NaN or "" where a row has no value."""
        if not isinstance(row, dict):
            return row
        row = {key: value for key, value in row.items() if key not in cls.model_fields or not is_empty(value)}
        if isinstance(answers := row.get("answer"), list | tuple) and not _are_numbers(answers):
            first, *others = [cls.spell_out(each) for each in answers if not is_empty(each)] or [None]
            row |= {"answer": first, "also_accepted": list(dict.fromkeys(map(str, others)))}
            row = {key: value for key, value in row.items() if key != "answer" or value is not None}
        if isinstance(marks := row.get("mark"), list | tuple):
            row |= {"mark": marks[0] if marks else None, "also_marked": marks[1:]}
        if not row.get("choices") and isinstance(question := row.get("question"), str):
            row["choices"] = _listed_choices(question.strip(), row.get("answer"))
        return row

    @field_validator("choices", mode="before")
    @classmethod
    def _without_letters(cls, choices: Any) -> Any:
        if isinstance(choices, dict) and list(choices) == list(LETTERS[: len(choices)]):
            return [text for text in choices.values() if text is not None]
        is_text = isinstance(choices, list) and all(isinstance(each, str) for each in choices)
        return without_letters(choices) if is_text else choices

    @field_validator("video", "subtitles", "image")
    @classmethod
    def _local_only(cls, path: str) -> str:
        if "://" in path or "\0" in path:
            raise ValueError(f"{path!r} is not a local file; download it first")
        return path

    @field_validator("answer", mode="before")
    @classmethod
    def spell_out(cls, answer: Any) -> Any:
        if isinstance(answer, list | tuple) and _are_numbers(answer):
            return f"[{', '.join(f'{each:f}'.rstrip('0').rstrip('.') for each in answer)}]"  # a span or a box
        if isinstance(answer, float) and "e" in str(answer):
            return f"{Decimal(str(answer)):f}"
        return ("yes" if answer else "no") if isinstance(answer, bool) else answer

    @field_validator("answer", "also_accepted")
    @classmethod
    def _as_letters(cls, answer: str | tuple[str, ...], info: ValidationInfo) -> str | tuple[str, ...]:
        if not (choices := info.data.get("choices")):
            return answer
        letters = []
        for each in [answer] if isinstance(answer, str) else answer:
            if not (letter := letters_of(each, choices, info.data.get("question", ""))):
                last = LETTERS[len(choices) - 1]
                raise ValueError(f"{each!r} is neither a letter from A to {last} nor the text of a choice")
            letters.append(letter)
        return letters[0] if isinstance(answer, str) else tuple(letters)

    @model_validator(mode="after")
    def _check_window(self) -> Self:
        if self.end is not None and self.end <= self.start:
            raise ValueError("end must be after start")
        return self

    @property
    def answers(self) -> tuple[str, ...]:
        """All that are accepted. The first is the one that is taught."""
        return () if self.answer is None else (self.answer, *self.also_accepted)

    @property
    def all_marks(self) -> tuple[Mark, ...]:
        return (self.mark, *self.also_marked) if self.mark else self.also_marked

    @property
    def text(self) -> str:
        """The question and its choices, as a policy reads them."""
        return self.full_prompt or "\n".join([self.question, *self.lettered_choices()])

    def lettered_choices(self, form: str = "A. ") -> list[str]:
        """None, if the question lists them itself."""
        if self.choices and choices_in(self.question) == self.choices:
            return []
        return [form.replace("A", letter) + choice for letter, choice in zip(LETTERS, self.choices, strict=False)]

    def with_paths(self, convert: Callable[[str], str]) -> Self:
        paths = {field: getattr(self, field) for field in ("video", "subtitles", "image")}
        return self.model_copy(update={field: convert(path) for field, path in paths.items() if path})


def _listed_choices(question: str, answer: Any) -> tuple[str, ...]:
    """A question may list its choices itself. That is believed only if the answer is one of them."""
    listing = listing_in(question)
    if answer is None:
        return listing.texts if listing.is_plainly_choices or not listing.word else ()
    return listing.texts if letters_of(str(answer).strip(), listing.texts, question) else ()


def _are_numbers(values: Sequence[Any]) -> bool:
    return bool(values) and all(type(each) in (int, float) for each in values)


def is_empty(value: Any) -> bool:
    return value is None or value != value or (isinstance(value, str) and not value.strip())
