"""Whether the answer is right."""

from vsrl.records import Episode, Task
from vsrl.records.task import LETTERS
from vsrl.rewards.answers import parse_choice, parse_open


def final_answer(task: Task, episode: Episode) -> str | None:
    """The episode's answer in normal form, or None if it gave none, hedged or refused."""
    if episode.answer is None:
        return None
    if task.choices:
        return parse_choice(episode.answer, task.choices)
    return parse_open(episode.answer, task.question, like=task.answer or "")


def accuracy(task: Task, episode: Episode) -> float:
    """1 for the right answer, and 0 for any other or none."""
    given = final_answer(task, episode)
    if given is None or task.answer is None:
        return 0.0
    if task.choices:  # by text, because some benchmarks repeat a choice
        return float(task.choices[LETTERS.index(given)] == task.choices[LETTERS.index(task.answer)])
    return float(given == parse_open(task.answer, task.question, like=task.answer))
