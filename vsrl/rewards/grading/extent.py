"""Reads a span of time or a box, which is right if it overlaps the true one enough."""

import json
import re
from decimal import Decimal

from vsrl.records.units import from_thousandths
from vsrl.rewards.grading.grade import ROUNDING, Grade
from vsrl.rewards.grading.question import Question
from vsrl.rewards.grading.statement import HEDGE, Statement, plain
from vsrl.rewards.grading.units import SECOND, Amount
from vsrl.rewards.grading.words import NEGATIONS, words_of
from vsrl.rewards.grading.yes_no import read_yes_or_no

RIGHT_FROM_IOU = 0.5

_NUMBER = r"\d{1,9}(?:\.\d{1,20})?"
_MARKED_TIME = rf"(?:(?:\d{{1,4}}:){{1,2}}[0-5]\d(?:\.\d{{1,20}})?|{_NUMBER} ?(?:s|secs?|seconds?))"
_TIME = rf"(?:{_MARKED_TIME}|{_NUMBER})"
_SPAN = re.compile(rf"\[ ?{_TIME} ?, ?{_TIME} ?\]|(?<![\w.:]){_TIME} ?(?:-|\u2013|to) ?{_MARKED_TIME}")

Extent = tuple[float, ...]  # two numbers for a span, and four for a box


def as_extent(truth: str) -> Extent | None:
    """If it is written as one: `12s to 15s`, `[12, 15]` or `[0.1, 0.2, 0.3, 0.4]`. A bare `2-3` may be a score."""
    is_written_so = _SPAN.fullmatch(truth) or re.fullmatch(r"\[[\d., ]+\]", truth)
    return _extent(_amounts(truth)) if is_written_so else None


def grade_extent(statement: Statement | None, truth: Extent, question: Question) -> Grade:
    extent = statement and _read(statement, len(truth), question)
    if not (statement and extent):
        return Grade(None, overlap=0.0)
    overlap = overlap_of(truth, extent)
    is_right = overlap >= RIGHT_FROM_IOU - ROUNDING
    # A claim that gives no number, or gives a yes or a no, is another answer.
    telling = question.telling(words_of(statement.claim))
    is_only_answer = (_amounts(statement.claim) or not telling) and not read_yes_or_no(statement)
    return Grade(json.dumps(extent), is_right and bool(is_only_answer), is_right, overlap)


def stated_span(response: str) -> Extent:
    """The last span that a response gives beside its answer, as `[3, 8]` or `3s to 8s`. Empty if it gives none."""
    spans = [tuple(float(x.normal().value) for x in _amounts(text)) for text in _SPAN.findall(plain(response))]
    return next((span for span in reversed(spans) if len(span) == 2 and span[0] <= span[1]), ())


def overlap_of(a: Extent, b: Extent) -> float:
    """Intersection over union, of two spans or two boxes."""
    shared = 1.0
    size_a = 1.0
    size_b = 1.0
    half = len(a) // 2
    for low in range(half):
        high = low + half
        shared *= max(min(a[high], b[high]) - max(a[low], b[low]), 0)
        size_a *= a[high] - a[low]
        size_b *= b[high] - b[low]
    return shared / (size_a + size_b - shared) if shared else 0.0


def _read(statement: Statement, size: int, question: Question) -> Extent | None:
    """From the claim if prose explains it, and otherwise from all the sentences, which may give one end each."""
    is_explained = sum(word.text.isalpha() for word in words_of(statement.rest)) > 2
    is_in_claim = is_explained and len(_amounts(statement.claim)) >= size
    text = statement.claim if is_in_claim else statement.text
    amounts = _amounts(text)
    if len(amounts) > size:  # as in "After 5s, it runs from 7s to 9s", where one time only repeats the question
        amounts = [word.amount for word in question.telling(words_of(text)) if word.amount]
    is_denied = any(word.key in NEGATIONS for word in question.telling(words_of(text)))
    if size == 4 and not any(each.unit for each in amounts):
        amounts = [Amount(Decimal(str(each))) for each in from_thousandths([float(x.value) for x in amounts])]
    return _extent(amounts) if len(amounts) == size and not is_denied and not HEDGE.search(text) else None


def _amounts(text: str) -> list[Amount]:
    return [word.amount for word in words_of(text) if word.amount]


def _extent(amounts: list[Amount]) -> Extent | None:
    """In "1 to 2 minutes", the last unit is that of both. In "50 to 1:10", it is seconds."""
    if len(amounts) not in (2, 4) or any(each.unit and not each.is_time for each in amounts):
        return None
    numbers = tuple(float(Amount(x.value, x.unit or amounts[-1].unit or SECOND).normal().value) for x in amounts)
    half = len(numbers) // 2
    is_ordered = all(0 <= low < high for low, high in zip(numbers[:half], numbers[half:], strict=True))
    return numbers if is_ordered and (half == 1 or max(numbers) <= 1) else None
