"""Reads spans of time or a box, which are right if they overlap the true ones enough."""

import itertools
import json
import re

from vsrl.records.boxes import iou
from vsrl.records.units import WRITTEN_SPAN, from_thousandths
from vsrl.rewards.grading.grade import ROUNDING, Grade
from vsrl.rewards.grading.question import Question
from vsrl.rewards.grading.statement import plain, sentences_of
from vsrl.rewards.grading.units import SECOND, Amount
from vsrl.rewards.grading.vocabulary import BOUNDS, OF_SPANS
from vsrl.rewards.grading.words import words_of

RIGHT_FROM_IOU = 0.5

Extent = tuple[float, ...]  # two numbers for a span, and four for a box


def as_extents(truth: str) -> list[Extent]:
    """If it is written as `12s to 15s`, `[12, 15]`, `[[1, 2], [5, 8]]` or a box. A bare `2-3` may be a score."""
    amounts = _amounts(truth) if re.fullmatch(rf"{WRITTEN_SPAN}|\[[\d., \[\]]+\]", truth) else []
    return _extents(amounts, 4 if len(amounts) == 4 and truth.count("[") == 1 else 2, truth.startswith("[["))


def grade_extent(text: str, truth: list[Extent], accepted: list[Extent], question: Question) -> Grade:
    """A response that gives several spans is set against all the `accepted` ones together."""
    size = len(truth[0])
    if not (is_plain := all(word.amount for word in question.telling(words_of(text), OF_SPANS))):
        text = next((each for each in sentences_of(text) if len(_amounts(each)) >= size), text)
    telling = question.telling(words_of(text), OF_SPANS)
    # In "After 5s, it runs from 7s to 9s", one time only repeats the question.
    amounts = _amounts(text) if len(_amounts(text)) == size else [word.amount for word in telling if word.amount]
    given = _extents(amounts, size, size == 2 and len(accepted) > 1)
    if not (given and question.is_asserted(text, OF_SPANS) and BOUNDS.isdisjoint(word.key for word in telling)):
        return Grade(None, overlap=0.0)
    overlap = overlap_of(truth if len(given) == 1 else accepted, given)
    is_right = overlap >= RIGHT_FROM_IOU - ROUNDING
    return Grade(json.dumps(given if given[1:] else given[0]), is_right and is_plain, is_right, overlap)


def stated_span(response: str) -> Extent:
    """The last span that a response gives beside its answer, as `[3, 8]` or `3s to 8s`. Empty if it gives none."""
    spans = [
        tuple(float(x.normal().value) for x in _amounts(text)) for text in re.findall(WRITTEN_SPAN, plain(response))
    ]
    return next((span for span in reversed(spans) if len(span) == 2 and span[0] <= span[1]), ())


def overlap_of(a: list[Extent], b: list[Extent]) -> float:
    """Intersection over union, of two boxes or of two sets of spans."""
    if len(a[0]) == 4:
        return iou(a[0], b[0])  # type: ignore[arg-type]
    union = _covered([*a, *b])
    return max(_covered(a) + _covered(b) - union, 0) / union if union else 0.0


def _covered(spans: list[Extent]) -> float:
    reached = itertools.accumulate((end for _, end in sorted(spans)), max, initial=float("-inf"))
    return sum(max(end - max(start, before), 0) for (start, end), before in zip(sorted(spans), reached, strict=False))


def _amounts(text: str) -> list[Amount]:
    return [word.amount for word in words_of(text) if word.amount]


def _extents(amounts: list[Amount], size: int, may_be_several: bool) -> list[Extent]:
    """In "1 to 2 minutes", the last unit is that of both. In "50 to 1:10", it is seconds."""
    has_other_unit = any(each.unit and not (each.is_time and size == 2) for each in amounts)
    if has_other_unit or len(amounts) % size or (len(amounts) > size and not may_be_several):
        return []
    numbers = [float(Amount(x.value, x.unit or amounts[-1].unit or SECOND).normal().value) for x in amounts]
    numbers = from_thousandths(numbers) if size == 4 else numbers
    extents = [tuple(numbers[start : start + size]) for start in range(0, len(numbers), size)]
    is_ordered = all(0 <= x[low] < x[low + size // 2] for x in extents for low in range(size // 2))
    return extents if is_ordered and (size == 2 or max(numbers, default=0) <= 1) else []
