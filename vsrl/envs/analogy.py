"""Carrying a call over from one question to another that is worded like it."""

import re
from difflib import SequenceMatcher

MOST_WORDS = 100  # of a question that are compared, since that takes quadratic time
LEAST_LIKENESS = 0.8  # for two questions to count as similar

WORD = re.compile(r"\d+(?:[.:]\d+)*|[^\W\d]+")


class Analogy:
    """From "What is there at 3s?" to "Who is there at 9s?", the likeness is 5/6, and `seek(3)` becomes `seek(9)`."""

    def __init__(self, old_question: str, new_question: str) -> None:
        old, new = (WORD.findall(question)[:MOST_WORDS] for question in (old_question, new_question))
        matcher = SequenceMatcher(None, wording(old_question), wording(new_question))
        self.likeness = sum(block.size for block in matcher.get_matching_blocks()) / max(len(old), len(new), 1)
        self._changes: dict[str, str] = {}
        for _, old_start, old_end, new_start, new_end in matcher.get_opcodes():
            if old_end - old_start == new_end - new_start:
                self._changes.update(zip(old[old_start:old_end], new[new_start:new_end], strict=True))

    def reword(self, turn: str) -> str:
        return WORD.sub(lambda word: self._changes.get(word[0], word[0]), turn)


def wording(text: str) -> tuple[str, ...]:
    """Its first words, with all numbers alike."""
    return tuple("#" if word[0].isdigit() else word for word in WORD.findall(text)[:MOST_WORDS])
