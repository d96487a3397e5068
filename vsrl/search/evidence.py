"""The one measure of a path: how much more it supports a question's own answer than the answers of similar ones."""

import re
from collections.abc import Callable, Sequence
from statistics import fmean

import numpy as np
from scipy.special import softmax

from vsrl.records import Episode, Observation, Step, Task
from vsrl.records.choices import LETTERS
from vsrl.records.units import WRITTEN_SPAN
from vsrl.rewards import evidence as evidence_seen
from vsrl.rewards.grading import grade
from vsrl.rewards.grading.extent import Extent, as_extents, overlap_of, stated_span
from vsrl.search.options import SearchOptions
from vsrl.search.wordings import Wordings

Shown = tuple[Observation, ...]
Read = Callable[[Task, Shown, Sequence[str]], Sequence[float]]  # the information gain of each answer, in nats

_NOT_ONLY_TIMES = re.compile(r"[^\W\d]{3}")
_PIECE = re.compile(r"[^\W\d]+|\S")  # a word, a digit or a sign
_WORD = re.compile(r"\d+(?:[.:/-]\d+)*|[^\W\d]+")


class EvidenceMeter:
    def __init__(self, table: Sequence[Task], read: Read, options: SearchOptions) -> None:
        self.wordings = Wordings(table)
        self.readings = 0
        self._read, self._options = read, options
        self._beliefs: dict[tuple[str, Shown], dict[str, float]] = {}

    def __call__(self, task: Task, shown: Sequence[Observation]) -> float:
        """Cohen's kappa: 1 if it surely shows the answer, and 0 on average if it has nothing to do with it."""
        if (seen := _marked_evidence_seen(task, shown)) is not None:
            return seen
        answers = [label_of(task), *self._rivals(task)]
        if len(set(answers)) == 1:
            return 0.0
        supports = self._supports(task, tuple(shown), answers)
        chance = fmean(supports)  # with its own, which makes the mean exactly 0 if the answers could be swapped
        return (supports[0] - chance) / (1 - chance or 1)

    def _rivals(self, task: Task) -> list[str]:
        if task.choices:
            return [text for letter, text in zip(LETTERS, task.choices, strict=False) if letter not in str(task.answer)]
        return list(map(label_of, self.wordings.similar(task, self._options.rivals)))

    def _supports(self, task: Task, shown: Shown, answers: list[str]) -> list[float]:
        """For each answer, the most that any part of the path gives it, from 0 to 1."""
        if spans_of(answers[0]):
            stretches = list(filter(None, map(_stretch_of, shown)))
            return [max((overlap_of(spans_of(x) or [(0, 0)], [y]) for y in stretches), default=0) for x in answers]
        # A small reader cannot use a text that holds an answer, though a policy soon learns to.
        quoted = [{answer for answer in answers if quotation(task, answer, each.text)} for each in shown]
        unread = tuple(each for each, found in zip(shown, quoted, strict=True) if not found)
        frames = [frame for each in unread for frame in each.frames]
        views: list[Shown] = [(Observation(frames=(frame,)),) for frame in frames]  # it loses one among several
        if len({frame.time for frame in frames}) > 1 or any(_NOT_ONLY_TIMES.search(each.text) for each in unread):
            views.append(unread)
        beliefs = [self._belief(task, view, answers) for view in views]
        return [max([any(answer in x for x in quoted), *(each[answer] for each in beliefs)]) for answer in answers]

    def _belief(self, task: Task, view: Shown, answers: list[str]) -> dict[str, float]:
        if (task.id, view) not in self._beliefs:
            self.readings += 1
            distinct = sorted(set(answers))
            # By the piece, or a long answer that is half made out would seem as sure as one that can be read.
            lengths = [len(_PIECE.findall(answer)) or 1 for answer in distinct]
            shares = softmax(np.divide(self._read(task, view, distinct), lengths) / self._options.temperature)
            self._beliefs[task.id, view] = dict(zip(distinct, map(float, shares), strict=True))
        return self._beliefs[task.id, view]


def label_of(task: Task) -> str:
    """The answer in words, since a small reader cannot tell which letter stands for what it sees."""
    chosen = [text for letter, text in zip(LETTERS, task.choices, strict=False) if letter in str(task.answer)]
    return " and ".join(chosen) or str(task.answer)


def quotation(task: Task, answer: str, text: str) -> tuple[str, str] | None:
    """Where a text last gives this answer: the word before a number, and the answer as the text has it."""
    if not text:
        return None
    asked = task.model_copy(update={"answer": answer, "also_accepted": (), "choices": ()})
    if spans_of(answer):
        first = re.search(WRITTEN_SPAN, text)
        return ("", first[0]) if first and grade(asked, first[0]).strict else None
    words, wanted = _WORD.findall(text), _WORD.findall(answer.casefold())
    for place in reversed(range(len(words))):
        if words[place][0].isdigit() and grade(asked, words[place]).strict:  # within the task's tolerance
            return words[place - 1] if place and words[place - 1].isalpha() else "", words[place]
        if wanted and [word.casefold() for word in words[place : place + len(wanted)]] == wanted:
            return "", answer
    return None


def spans_of(answer: str) -> list[Extent]:
    return [extent for extent in as_extents(answer) if len(extent) == 2]


def _stretch_of(observation: Observation) -> Extent:
    """The first span that it states, or else the one that its frames cover."""
    times = [frame.time for frame in observation.frames if frame.time is not None]
    if first := re.search(WRITTEN_SPAN, observation.text):
        return stated_span(first[0])
    return (min(times), max(times)) if times else ()


def _marked_evidence_seen(task: Task, shown: Sequence[Observation]) -> float | None:
    """By its best look, if the task says where its answer shows."""
    looks = [Step(action="", tool="look", result={}, observation=x) for x in shown if x.frames and task.evidence]
    seen = (evidence_seen(task, Episode.model_construct(steps=(look,))) for look in looks)  # type: ignore[call-arg]
    return max((each for each in seen if each is not None), default=None)
