"""Reads a yes or a no."""

import re

from vsrl.rewards.grading.grade import Grade
from vsrl.rewards.grading.question import FRAMING, Question
from vsrl.rewards.grading.statement import Statement, plain
from vsrl.rewards.grading.words import NEGATIONS, without_pauses, words_of

_VERDICTS = {"yes": "yes", "yeah": "yes", "true": "yes", "no": "no", "nope": "no", "false": "no"}
_WORD = "|".join(_VERDICTS)
# Not the "no" of "no one" or "no clue".
_VERDICT = re.compile(
    rf"\b({_WORD})\b(?=\s?(?:[^\w\s-]|- |$)|\s(?:{_WORD}|it|he|she|they|there|the|i|because)\b)",
    re.IGNORECASE | re.MULTILINE,
)
_DENIED = re.compile(rf"(?:\bnot|n't|\bexcept|\bbut) (?:{_WORD})\W*$", re.IGNORECASE)


def as_yes_or_no(truth: str) -> str | None:
    return _VERDICTS.get(plain(truth).casefold().rstrip(".!"))


def grade_yes_or_no(statement: Statement | None, truth: str, question: Question) -> Grade:
    if statement is None:
        return Grade(None)
    verdict = read_yes_or_no(statement)
    return Grade(verdict, verdict == truth, (verdict or _implied(statement, question)) == truth)


def read_yes_or_no(statement: Statement) -> str | None:
    """The claim must give it, and nothing may give the other."""
    verdicts = {_VERDICTS[word.casefold()] for word in _VERDICT.findall(statement.text)}
    is_given = _VERDICT.search(statement.claim) and not _DENIED.search(statement.claim)
    return verdicts.pop() if is_given and len(verdicts) == 1 else None


def _implied(statement: Statement, question: Question) -> str | None:
    """By a response that only says the question again: "The door is not open." is a no."""
    said = [word.key for word in without_pauses(words_of(statement.text)) if word.key not in FRAMING]
    asked = [key for key in question.words if key not in FRAMING]
    kept = [key for key in said if key not in NEGATIONS]
    if not kept or kept != asked[: len(kept)] or len(kept) < min(len(asked), 2) or len(said) - len(kept) > 1:
        return None
    return "yes" if said == kept else "no"
