"""Reading an answer that is measured rather than matched: a time, a span or a box."""

import json
import re

from vsrl.rewards.grading.answers import one_claim

_TIME = re.compile(r"(?<![\w.:])(?:(?:(\d{1,4}):)?(\d{1,4}):(?=[0-5]\d))?(\d{1,9}(?:\.\d+)?)(?![\d:]|\.\d)")
_IN_MINUTES = re.compile(r"(\d{1,6}(?:\.\d+)?) ?min(?:ute)?s?\b(?:,? (?:and )?(\d{1,2}(?:\.\d+)?) ?s[a-z]*)?")
_CLOCK = r"(?:\d{1,4}:){1,2}[0-5]\d(?:\.\d+)?"
_MARKED_TIME = rf"(?:{_CLOCK}|\d{{1,9}}(?:\.\d+)? ?(?:s|secs?|seconds?))"
_SPAN = re.compile(rf"(?:{_MARKED_TIME}|\d{{1,9}}(?:\.\d+)?) ?(?:-|\u2013|to) ?{_MARKED_TIME}")
_ANY_TIME = rf"(?:{_MARKED_TIME}|\d{{1,9}}(?:\.\d+)?)"
_SPAN_IN_TEXT = re.compile(rf"\[ ?{_ANY_TIME} ?, ?{_ANY_TIME} ?\]|(?<![\w.:]){_SPAN.pattern}")

Measure = tuple[float, ...]  # one number for a time, two for a span, four for a box


def as_measure(answer: str) -> Measure | None:
    """A task's answer, if it is written as one: `1:30`, `12s`, `12s to 15s`, `[12, 15]` or `[0.1, 0.2, 0.3, 0.4]`."""
    if re.fullmatch(_MARKED_TIME, answer) or _SPAN.fullmatch(answer):
        numbers = _numbers(answer)
    elif re.fullmatch(r"\[[\d., ]+\]", answer):
        numbers = _numbers(answer.replace(",", " "))
        if len(numbers) not in (2, 4):
            return None
    else:
        return None
    return numbers if _is_sound(numbers) else None


def parse_measure(response: str, question: str, size: int) -> Measure | None:
    """None unless the response gives just one measure of this size."""
    claim = one_claim(response)
    if claim is None or re.search(r"(?<![\w)\] ])-\d|(?:^|[\[(,] ?)-\d", claim):
        return None
    numbers = _numbers(claim)
    if len(numbers) > size:  # as in "After 5s, it leaves at 9s", where one time only repeats the question
        numbers = tuple(number for number in numbers if number not in _numbers(question))
    return numbers if len(numbers) == size and _is_sound(numbers) else None


def stated_span(response: str) -> Measure:
    """The last span that a response gives beside its answer, as `[3, 8]` or `3s to 8s`. Empty if it gives none."""
    spans = [_numbers(match[0].replace(",", " ")) for match in _SPAN_IN_TEXT.finditer(response)]
    return next((span for span in reversed(spans) if len(span) == 2 and span[0] <= span[1]), ())


def overlap_of(a: Measure, b: Measure) -> float:
    """Intersection over union, of two spans or two boxes."""
    shared = 1.0
    size_a = 1.0
    size_b = 1.0
    half = len(a) // 2
    for low in range(half):
        high = low + half
        shared *= max(min(a[high], b[high]) - max(a[low], b[low]), 0)
        size_a, size_b = size_a * (a[high] - a[low]), size_b * (b[high] - b[low])
    return shared / (size_a + size_b - shared) if shared else 0.0


def write_measure(measure: Measure) -> str:
    return json.dumps(measure)


def _numbers(text: str) -> Measure:
    text = _IN_MINUTES.sub(lambda match: f"{float(match[1]) * 60 + float(match[2] or 0):f}", text)
    return tuple(int(h or 0) * 3600 + int(m or 0) * 60 + float(s) for h, m, s in _TIME.findall(text))


def _is_sound(numbers: Measure) -> bool:
    half = len(numbers) // 2
    is_ordered = all(low < high for low, high in zip(numbers[:half], numbers[half:], strict=False))
    return bool(numbers) and is_ordered and (len(numbers) != 4 or max(numbers) <= 1)
