"""Whether texts give away the answers to their questions, judged by rules too simple to learn them by heart."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from vsrl.envs.analogy import WORD
from vsrl.records import Task
from vsrl.rewards.grading import grade
from vsrl.rewards.grading.yes_no import as_yes_or_no

MOST_WORDS = 200  # of a text that are read
LUCK = 0.002  # small, since hundreds of texts and rules are tried
LUCK_IF_FLAWLESS = 0.05  # or a handful of questions could never show anything


def answers_read(tasks: Sequence[Task], texts: Sequence[str]) -> int:
    """How many answers the best single rule gets from the texts, which is at least what the commonest answer gets."""
    words = [WORD.findall(text)[:MOST_WORDS] for text in texts]
    # Among many words, one often goes with an answer by chance. So that rule is kept for what no text would spell out.
    if all(as_yes_or_no(_answer(task)) for task in tasks):
        return _by_presence(tasks, words)
    return max(_by_copying(tasks, words), *Counter(map(_answer, tasks)).values())


def is_beyond_luck(right: int, unaided: int, total: int) -> bool:
    """Whether so many right answers are too many for a reader who gets `unaided` of them on average."""
    rate = unaided / total
    chance = sum(math.comb(total, n) * rate**n * (1 - rate) ** (total - n) for n in range(right, total + 1))
    return chance <= (LUCK_IF_FLAWLESS if right == total else LUCK)


def _by_copying(tasks: Sequence[Task], texts: list[list[str]]) -> int:
    """The answer is what follows some word, as "left" follows "moves"."""
    right = Counter[str]()
    for task, words in zip(tasks, texts, strict=True):
        following: dict[str, str] = {}
        for cue, word in zip(["", *words], words, strict=False):
            following.setdefault(cue, word)
        right.update(cue for cue, word in following.items() if grade(task, word).strict)
    return max(right.values(), default=0)


def _by_presence(tasks: Sequence[Task], texts: list[list[str]]) -> int:
    """There is one answer if some word is there and another if it is not, as "Lost" may mean "no"."""
    answers = Counter(map(_answer, tasks))
    beside: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for task, words in zip(tasks, texts, strict=True):
        for word in filter(str.isalpha, set(words)):
            beside[word][_answer(task)] += 1
    splits = [(Counter[str](), answers), *((there, answers - there) for there in beside.values())]
    return max(sum(max(side.values(), default=0) for side in split) for split in splits)


def _answer(task: Task) -> str:
    return str(task.answer).casefold()
