"""Whether the answer is right."""

from vsrl.records import Episode, Task
from vsrl.rewards.grading import grade


def final_answer(task: Task, episode: Episode) -> str | None:
    """The episode's answer in normal form, or None if it gave none, hedged or refused."""
    return grade(task, episode.answer).answer


def accuracy(task: Task, episode: Episode) -> float:
    """1 for the right answer and nothing besides, and 0 for any other or none."""
    return float(grade(task, episode.answer).strict)


def fair_accuracy(task: Task, episode: Episode) -> float:
    """As `accuracy`, but the right answer may stand in a sentence that says more. It is for reports."""
    return float(grade(task, episode.answer).fair)


def overlap(task: Task, episode: Episode) -> float | None:
    """The IoU of a span or a box with the true one. None for any other kind of answer."""
    return grade(task, episode.answer or "").overlap
