"""What grading one response gives."""

from typing import NamedTuple

ROUNDING = 1e-9


class Grade(NamedTuple):
    answer: str | None  # the response in a normal form. None if it gives no one answer
    strict: bool = False
    fair: bool = False  # true wherever `strict` is
    overlap: float | None = None  # the IoU, of a span or a box
