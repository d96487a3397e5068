"""Reads which of the lettered choices a response picks."""

import re
from collections.abc import Sequence

from vsrl.records.choices import LETTERS
from vsrl.rewards.grading.grade import Grade
from vsrl.rewards.grading.statement import HEDGE, REFUSAL, conclusion, plain
from vsrl.rewards.grading.words import all_words_of, without_pauses

_SPAN_AT_THE_END = re.compile(r"\s\[[\d.]{1,16}s?, ?[\d.]{1,16}s?\]\.?$")
_NEGATION = re.compile(
    r"\b(?:not|never|neither|none of|cannot|wrong|incorrect|except|other than|anything but)\b|n't\b", re.IGNORECASE
)
_SENTENCE_END = re.compile(r"(?<=[.!?]) |\n|[,;]? (?=(?:because|since|as|not|rather than)\b)")
# A capital that stands alone, unless it is the article "A" or the pronoun "I".
_LETTER = re.compile(r"(?<![\w'-])(?!(?:A|I) (?!(?:or|and|is|because|since|as)\b)[a-z])([A-Z])(?![\w'-])|\(([a-z])\)")


def grade_choice(response: str, choices: Sequence[str], truths: Sequence[str]) -> Grade:
    alone = _SPAN_AT_THE_END.sub("", response)  # as grounded benchmarks ask for
    letter = read_choice(alone, choices) or read_choice(response, choices)
    # By text, because some benchmarks repeat a choice.
    is_right = letter is not None and choices[LETTERS.index(letter)] in {choices[LETTERS.index(x)] for x in truths}
    return Grade(letter, is_right, is_right)


def read_choice(response: str, choices: Sequence[str]) -> str | None:
    letters = list(LETTERS[: len(choices)])
    texts = [_normal(choice) for choice in choices]
    for text in (plain(response), conclusion(response)):
        bare = text.strip(" .:()[]\"'")
        whole = _normal(text)
        if bare in letters:
            return bare
        if whole and whole in texts:
            return letters[texts.index(whole)]
        if bare.upper() in letters:
            return bare.upper()
        for letter, choice in zip(letters, texts, strict=True):
            if whole == f"{letter.lower()} {choice}":
                return letter

    claim, *others = _SENTENCE_END.split(conclusion(response), maxsplit=1)
    rest = "".join(others)
    denies = _NEGATION.search(claim) and not re.match(r"\W*no\b", claim, re.IGNORECASE)
    if denies or REFUSAL.search(claim) or HEDGE.search(claim):
        return None
    named = _letters_in(claim, letters) or _choices_in(claim, letters, texts)
    # Later sentences may discuss the other choices, but may not offer or merely list them.
    if _letters_in(rest, letters) - named and (HEDGE.search(rest) or not _NEGATION.search(rest)):
        return None
    return named.pop() if len(named) == 1 else None


def _normal(text: str) -> str:
    """Not stemmed, since two choices may differ in an ending alone."""
    return " ".join(x.key if x.amount else x.text.casefold() for x in without_pauses(all_words_of(plain(text))))


def _letters_in(text: str, letters: list[str]) -> set[str]:
    return {(match[1] or match[2]).upper() for match in _LETTER.finditer(text)} & set(letters)


def _choices_in(claim: str, letters: list[str], texts: list[str]) -> set[str]:
    """Choices quoted in the claim, other than as part of a longer one."""
    said = f" {_normal(claim)} "
    found = set()
    for text in sorted(set(texts), key=len, reverse=True):
        if text and f" {text} " in said:
            found.add(letters[texts.index(text)])
            said = said.replace(f" {text} ", " | ")
    return found
