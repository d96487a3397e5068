"""Reads a number, with its unit if it has one. A time is a number of seconds."""

import itertools
import re
from decimal import Decimal

from vsrl.rewards.grading.grade import ROUNDING, Grade
from vsrl.rewards.grading.question import Question, is_in_english
from vsrl.rewards.grading.statement import sentences_of
from vsrl.rewards.grading.units import SECOND, Amount
from vsrl.rewards.grading.vocabulary import BOUNDS, MONTHS
from vsrl.rewards.grading.words import words_of

_MAY_BE_A_PRONOUN = re.compile(
    r"\b(?:one|none|nobody|once) (?!hundred|thousand|\w+illion|time|visible)(\w+)", re.IGNORECASE
)


def as_amount(truth: str, question: Question) -> Amount | None:
    """If the truth is one number, and its other words tell nothing."""
    amounts = [word.amount for word in words_of(truth) if word.amount]
    return amounts[0] if len(amounts) == 1 and all(x.amount for x in question.telling(words_of(truth))) else None


def grade_number(text: str, truth: Amount, question: Question, tolerance: float) -> Grade:
    """From the sentences that are nothing but numbers, and the first other one that has any. They must agree."""
    numbered = [each for each in sentences_of(text) if _amounts_in(each, question)]
    claims = numbered[:1] + [each for each in numbered[1:] if _is_plain(each, question)]
    amounts = {amount for each in claims for amount in _amounts_in(each, question)}
    is_plain = _is_plain(text, question)
    if not is_plain:  # as in "2 dogs and 3 cars", or "on September 1, 1995"
        counted = {a.amount for a, b in itertools.pairwise(words_of(text)) if a.amount and b.key in question.subject}
        amounts = amounts & counted or {each for each in amounts if _kind(each) == _kind(truth)} or amounts
    if len(amounts) != 1 or not all(_is_stated(each, amounts, question) for each in claims):
        return Grade(None)
    [given] = amounts
    if (value := _value(given, truth, question)) is None:
        return Grade(str(given))
    is_right = abs(value - truth.normal().value) <= (tolerance and tolerance + ROUNDING)
    stated = given if given.unit else truth  # only seconds and a currency go without saying
    has_its_unit = question.unit or bool(given.unit) == bool(truth.unit) or stated.unit == SECOND or stated.is_money
    return Grade(str(Amount(value, truth.normal().unit)), is_right and is_plain and bool(has_its_unit), is_right)


def _is_plain(text: str, question: Question) -> bool:
    return all(word.amount for word in question.telling(words_of(text)))


def _amounts_in(text: str, question: Question) -> list[Amount]:
    """Not those that only repeat the question, as in "At 12s it shows 7"."""
    words = words_of(text)
    given = [word for index, word in enumerate(words) if word.amount and not question.quotes(words, index)]
    new = [word for word in given if word.key not in question.words or word.key in question.options]
    return [word.amount.normal() for word in new or given if word.amount]


def _is_stated(sentence: str, amounts: set[Amount], question: Question) -> bool:
    """Not as a bound, nor as the "one" of "one moment", nor right after a foreign word, which may be a "not"."""
    words = words_of(sentence)
    places = [index for index, word in enumerate(words) if word.amount and word.amount.normal() in amounts]
    others = {index: words[index].key for index in question.unaccounted(words) if not words[index].amount}
    is_bound = any(others.get(at + step) in BOUNDS - {"after"} for at in places for step in (-1, 1))
    leads = {others[at - 1] for at in places if at - 1 in others} - MONTHS - {"yes", "after"}
    nouns = {x.key for word in _MAY_BE_A_PRONOUN.findall(sentence) for x in words_of(f"1 {word}")[1:]}
    is_doubted = is_bound or (leads and not is_in_english(sentence)) or nouns - (question.words - {"of"})
    return not is_doubted and question.options.isdisjoint(others.values()) and question.is_asserted(sentence)


def _value(given: Amount, truth: Amount, question: Question) -> Decimal | None:
    """In the truth's unit, or in seconds for a time. A bare number has the unit that the question names, if any."""
    if unit := truth.normal().unit:
        return Amount(given.value, given.unit or question.unit or unit).value_in(unit)
    if (given.is_time or given.is_money) and question.counts and not question.unit:
        return None
    return given.value_in(question.unit or given.unit) if given.unit else given.value


def _kind(amount: Amount) -> str:
    return "year" if not amount.unit and 1000 <= amount.value <= 2100 else amount.normal().unit
