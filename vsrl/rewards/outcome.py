"""Whether the answer is right."""

import re

from vsrl.records import Episode, Task
from vsrl.records.task import LETTERS
from vsrl.rewards.grading.answers import is_number, parse_choice, parse_open
from vsrl.rewards.grading.measures import Measure, as_measure, overlap_of, parse_measure, write_measure

RIGHT_FROM_IOU = 0.5
_ROUNDING = 1e-9
_SPAN_AT_THE_END = re.compile(r"\s\[[\d.]{1,16}s?, ?[\d.]{1,16}s?\]\.?$")


def final_answer(task: Task, episode: Episode) -> str | None:
    """The episode's answer in normal form, or None if it gave none, hedged or refused."""
    if episode.answer is None:
        return None
    if task.choices:
        alone = _SPAN_AT_THE_END.sub("", episode.answer)  # as grounded benchmarks ask for
        return parse_choice(alone, task.choices) or parse_choice(episode.answer, task.choices)
    truth, given = _measures(task, episode)
    if truth:
        return write_measure(given) if given else None
    return parse_open(episode.answer, task.question, like=task.answer or "")


def accuracy(task: Task, episode: Episode) -> float:
    """1 for the right answer, and 0 for any other or none."""
    given = final_answer(task, episode)
    if given is None or task.answer is None:
        return 0.0
    if task.choices:  # by text, because some benchmarks repeat a choice
        return float(task.choices[LETTERS.index(given)] == task.choices[LETTERS.index(task.answer)])
    truth, measure = _measures(task, episode)
    if truth and measure:
        if len(truth) > 1:
            return float(overlap_of(truth, measure) >= RIGHT_FROM_IOU - _ROUNDING)
        return float(abs(truth[0] - measure[0]) <= task.tolerance + _ROUNDING)
    expected = parse_open(task.answer, task.question, like=task.answer)
    if task.tolerance and expected and is_number(task.answer):
        return float(abs(float(given) - float(expected)) <= task.tolerance + _ROUNDING)
    return float(given == expected)


def overlap(task: Task, episode: Episode) -> float | None:
    """The IoU of a span or a box with the true one. None for any other kind of answer."""
    truth, given = _measures(task, episode)
    if not truth or len(truth) == 1:
        return None
    return overlap_of(truth, given) if given else 0.0


def _measures(task: Task, episode: Episode) -> tuple[Measure | None, Measure | None]:
    truth = None if task.choices else as_measure(task.answer or "")
    return truth, truth and parse_measure(episode.answer or "", task.question, len(truth))
