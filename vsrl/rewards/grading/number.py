"""Reads a number, with its unit if it has one. A time is a number of seconds."""

import itertools
from collections.abc import Sequence
from decimal import Decimal

from vsrl.rewards.grading.grade import ROUNDING, Grade
from vsrl.rewards.grading.question import Question
from vsrl.rewards.grading.statement import HEDGE, Statement, plain
from vsrl.rewards.grading.units import SECOND, Amount
from vsrl.rewards.grading.words import NEGATIONS, PAUSE, Word, keys_of, without_pauses, words_of
from vsrl.rewards.grading.yes_no import read_yes_or_no

_BOUNDS = keys_of("than least most over under above below before after until till beyond < > ≤ ≥ ≠")
_YEARS = range(1000, 2101)


def as_amount(truth: str, question: Question) -> Amount | None:
    """If the truth is one number, and its other words tell nothing."""
    words = without_pauses(words_of(plain(truth)))
    amounts = [word.amount for word in words if word.amount]
    is_alone = all(word.amount for word in question.telling(words))
    return amounts[0] if len(amounts) == 1 and is_alone and not _is_bounded(words, amounts) else None


def grade_number(statement: Statement | None, truth: Amount, question: Question, tolerance: float) -> Grade:
    if statement is None:
        return Grade(None)
    only = _only_amount(statement, question)
    value = only and _value(only, truth, question, is_strict=True)
    strict = value is not None and _is_near(value, truth, tolerance)
    likeliest = _likeliest_value(statement, truth, question)
    fair = strict or (likeliest is not None and _is_near(likeliest, truth, tolerance))
    if only is None:
        return Grade(None, strict, fair)
    return Grade(str(only if value is None else Amount(value, truth.normal().unit)), strict, fair)


def _amounts_in(text: str, question: Question) -> list[Amount]:
    """Not those that only repeat the question, as in "At 12s it shows 7", unless they are all that the text says."""
    words = words_of(text)
    unquoted = [*words[:1], *(b for a, b in itertools.pairwise(words) if (a.key, b.key) not in question.pairs)]
    return [word.amount for word in question.telling(words) or unquoted if word.amount]


def _only_amount(statement: Statement, question: Question) -> Amount | None:
    """The claim must give it, neither denied nor as a bound, and the whole response may give no other."""
    amounts = _amounts_in(statement.text, question)
    words = words_of(statement.claim)
    if len({each.normal() for each in amounts}) != 1 or read_yes_or_no(statement):
        return None
    is_claimed = any(word.amount == amounts[0] for word in words)
    return amounts[0] if is_claimed and not _is_denied(words, question) and not _is_bounded(words, amounts) else None


def _likeliest_value(statement: Statement, truth: Amount, question: Question) -> Decimal | None:
    """From the first sentence with numbers that could be the answer, if they agree and no list goes on from them."""
    for index, sentence in enumerate(statement.sentences):
        words = words_of(sentence)
        amounts = _amounts_in(sentence, question)
        counted = [a.amount for a, b in itertools.pairwise(words) if a.amount and b.key in question.subject]
        alike = counted or [x for x in amounts if _kind(x) == _kind(truth)] or amounts
        values = {value for x in alike if (value := _value(x, truth, question, is_strict=False)) is not None}
        if values:
            is_unsure = (
                HEDGE.search(sentence) or _is_denied(words, question) or _is_bounded(words, alike, _BOUNDS - {"after"})
            )
            goes_on = any(_is_just_a_number(each, question) for each in statement.sentences[index + 1 :])
            return values.pop() if len(values) == 1 and not is_unsure and not goes_on else None
    return None


def _value(given: Amount, truth: Amount, question: Question, is_strict: bool) -> Decimal | None:
    """In the truth's unit, or in seconds for a time. A bare number has the unit that the question names, or seconds."""
    unit = truth.normal().unit
    if not unit:
        wanted = question.unit or (SECOND if given.is_time else given.unit)
        return given.value_in(wanted) if given.unit else given.value
    assumed = question.unit or (SECOND if is_strict or truth.is_time else truth.unit)
    return Amount(given.value, given.unit or assumed).value_in(unit)


def _is_near(value: Decimal, truth: Amount, tolerance: float) -> bool:
    return abs(value - truth.normal().value) <= (tolerance and tolerance + ROUNDING)


def _kind(amount: Amount) -> str:
    is_year = not amount.unit and _YEARS.start <= amount.value < _YEARS.stop
    return "year" if is_year else amount.normal().unit


def _is_bounded(words: Sequence[Word], amounts: list[Amount], bounds: frozenset[str] = _BOUNDS) -> bool:
    """As in "more than 3", "up to 3" and "3+"."""
    candidates = set(amounts)
    keys = [PAUSE, PAUSE, *(word.key for word in words), PAUSE]
    return any(
        keys[index + 1] in bounds or keys[index : index + 2] == ["up", "to"] or keys[index + 3] == "+"
        for index, word in enumerate(words)
        if word.amount in candidates
    )


def _is_denied(words: tuple[Word, ...], question: Question) -> bool:
    return any(word.key in NEGATIONS for word in question.telling(words))


def _is_just_a_number(sentence: str, question: Question) -> bool:
    telling = question.telling(words_of(sentence))
    return bool(telling) and all(word.amount for word in telling)
