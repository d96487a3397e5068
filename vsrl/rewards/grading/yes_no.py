"""Reads a yes or a no."""

import re

from vsrl.rewards.grading.grade import Grade
from vsrl.rewards.grading.question import Question
from vsrl.rewards.grading.statement import plain, sentences_of
from vsrl.rewards.grading.vocabulary import FRAMING, keys_of
from vsrl.rewards.grading.words import without_pauses, words_of

_VERDICTS = {"yes": "yes", "yeah": "yes", "true": "yes", "no": "no", "nope": "no", "false": "no"}
_WORD = "|".join(_VERDICTS)
# Not the "no" of "no one" or "no clue".
_VERDICT = re.compile(rf"(?im)\b({_WORD})\b(?=\s?(?:[^\w\s-]|- |$)|\s(?:{_WORD}|it|he|she|they|there|the|i|because)\b)")
_TAKES_BACK = re.compile(
    rf"(?im)(?:^|\. |\b(?:{_WORD}),? )(?:or|maybe|perhaps)\b|^(?:{_WORD})(?:, i can(?:not|'t) tell|\?)"
)


def as_yes_or_no(truth: str) -> str | None:
    """A label may go on to explain itself, as in "No, it is closed."."""
    match = re.fullmatch(rf"(?is)({_WORD})(?:[.!]*|[,.;!] [^\W\d].*)", plain(truth))
    return _VERDICTS[match[1].casefold()] if match else None


def grade_yes_or_no(text: str, truth: str, question: Question) -> Grade:
    """The first sentence must give it, and nothing may give the other."""
    verdicts = {_VERDICTS[word.casefold()] for word in _VERDICT.findall(text)}
    lead, *given = _VERDICT.split(sentences_of(text)[0])
    if len(verdicts) != 1 or not given or _TAKES_BACK.search(text) or not question.is_asserted(lead):
        return Grade(None, fair=_implied(text, question) == as_yes_or_no(truth))
    [verdict] = verdicts
    known = keys_of(f"{' '.join(_VERDICTS)} {'not' if verdict == 'no' else ''}") | {x.key for x in words_of(truth)}
    is_right = verdict == as_yes_or_no(truth)
    return Grade(verdict, is_right and not question.telling(words_of(text), known), is_right)


def _implied(text: str, question: Question) -> str | None:
    """By a response that states all that the question asks, and no more: "The door is not open." is a no."""
    said = [word.key for word in without_pauses(words_of(text)) if word.key not in FRAMING]
    is_asking = re.search(r"(?i)\?|^(?:is|are|was|were|do|does|did|has|have|can|will)\b", text)
    is_restated = said and not is_asking and set(said) - {"not"} == question.words - FRAMING
    return {0: "yes", 1: "no"}.get(said.count("not")) if is_restated else None
