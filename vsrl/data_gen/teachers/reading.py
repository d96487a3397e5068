"""Whether texts give away the answers to their questions, judged by rules too simple to learn them by heart."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from vsrl.envs.analogy import WORD
from vsrl.records import Task
from vsrl.rewards.grading import grade
from vsrl.rewards.grading.yes_no import as_yes_or_no

MOST_WORDS = 200  # of a text that are read
LUCK = 0.002  # small, since hundreds of texts and rules are tried
LUCK_IF_FLAWLESS = 0.05  # or a handful of questions could never show anything


class Quote(NamedTuple):
    """Such as "before 6.5", whose number is 6.5."""

    words: str
    number: str


def answers_read(tasks: Sequence[Task], texts: Sequence[str]) -> int:
    """How many answers the best single rule gets from the texts, which is at least what the commonest answer gets."""
    # Among many words, one often goes with an answer by chance. So that rule is kept for what no text would spell out.
    if all(as_yes_or_no(_answer(task)) for task in tasks):
        return _by_presence(tasks, texts)
    cues = Counter(cue for task, text in zip(tasks, texts, strict=True) for cue in _cues(task, text))
    return max([*cues.values(), *Counter(map(_answer, tasks)).values()])


def quoted_numbers(tasks: Sequence[Task], texts: Sequence[str]) -> list[Quote | None]:
    """Where each text gives its answer as a number, after the word that most often comes before one."""
    found = [
        {cue: word for cue, word in _cues(task, text).items() if word[0][0].isdigit()}
        for task, text in zip(tasks, texts, strict=True)
    ]
    cues = Counter(cue for each in found for cue in each)
    uses = Counter(word for text in texts for word in WORD.findall(text))
    best = max(cues, key=lambda cue: (cues[cue], -uses[cue]), default="")  # of equals, the one that points most surely
    return [_quote(each[best]) if best in each else None for each in found]


def is_beyond_luck(right: int, unaided: int, total: int) -> bool:
    """Whether so many right answers are too many for a reader who gets `unaided` of them on average."""
    rate = unaided / total
    chance = sum(math.comb(total, n) * rate**n * (1 - rate) ** (total - n) for n in range(right, total + 1))
    return chance <= (LUCK_IF_FLAWLESS if right == total else LUCK)


def _cues(task: Task, text: str) -> dict[str, re.Match[str]]:
    """The words that a right answer follows where they first come, as "left" follows "moves"."""
    words = list(WORD.finditer(text))[:MOST_WORDS]
    following: dict[str, re.Match[str]] = {}
    for cue, word in zip(["", *(each[0] for each in words)], words, strict=False):
        following.setdefault(cue, word)
    return {cue: word for cue, word in following.items() if grade(task, word[0]).strict}


def _quote(number: re.Match[str]) -> Quote:
    return Quote(" ".join(number.string[: number.end()].split()[-2:]), number[0])


def _by_presence(tasks: Sequence[Task], texts: Sequence[str]) -> int:
    """There is one answer if some word is there and another if it is not, as "Lost" may mean "no"."""
    answers = Counter(map(_answer, tasks))
    beside: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for task, text in zip(tasks, texts, strict=True):
        for word in filter(str.isalpha, set(WORD.findall(text)[:MOST_WORDS])):
            beside[word][_answer(task)] += 1
    splits = [(Counter[str](), answers), *((there, answers - there) for there in beside.values())]
    return max(sum(max(side.values(), default=0) for side in split) for split in splits)


def _answer(task: Task) -> str:
    return str(task.answer).casefold()
