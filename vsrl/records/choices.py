"""Reads choices that already have their letters, in a list or inside a question."""

import re
import string
from collections.abc import Sequence

LETTERS = string.ascii_uppercase

_LETTERED = r"(?:\(([A-Za-z])\)|([A-Za-z]) ?[.):\uff1a](?=\s|[^\x00-\x7f]))"
_AT_THE_START = re.compile(rf"{_LETTERED}\s*(.*)", re.DOTALL)
_STARTING_A_LINE = re.compile(rf"^[ \t]{{0,8}}{_LETTERED}", re.MULTILINE)
_AFTER_A_SPACE = re.compile(rf"(?<=\s){_LETTERED}")


def split_letter(text: str) -> tuple[str | None, str]:
    """`B. a pen` and `(B) a pen` are B and `a pen`."""
    match = _AT_THE_START.fullmatch(text.strip())
    return ((match[1] or match[2]).upper(), match[3]) if match else (None, text)


def without_letters(choices: Sequence[str]) -> tuple[str, ...]:
    """Only if all have theirs, in order, since `A. Lincoln` may be a choice's own text."""
    letters, texts = zip(*map(split_letter, choices), strict=True) if choices else ((), ())
    return texts if len(choices) > 1 and letters == tuple(LETTERS[: len(choices)]) else tuple(choices)


def choices_in(question: str) -> tuple[str, ...]:
    """The last run of two or more that are lettered in order from A. Each ends with its line."""
    for pattern in (_STARTING_A_LINE, _AFTER_A_SPACE):
        run: list[re.Match[str]] = []
        for match in pattern.finditer(question):
            letter = (match[1] or match[2]).upper()
            if letter == "A":
                run = [match]
            elif run and letter == LETTERS[len(run) : len(run) + 1]:
                run.append(match)
        ends = [*(match.start() for match in run[1:]), len(question)]
        texts = [question[match.end() : end].strip().partition("\n")[0] for match, end in zip(run, ends, strict=False)]
        if len(texts) > 1 and all(texts):
            return tuple(text.strip().rstrip(",;") for text in texts)
    return ()
