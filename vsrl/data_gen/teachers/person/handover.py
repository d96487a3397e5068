"""Where a policy needs a person's help."""

from collections.abc import Sequence
from typing import NamedTuple

from vsrl.records import Episode
from vsrl.rewards import accuracy, no_repeats
from vsrl.rewards.outcome import final_answer

UNSURE_BELOW = 0.5


class Handover(NamedTuple):
    why: str
    turns: list[str]  # the policy's, up to where it went astray


def handover(episode: Episode, samples: Sequence[Episode]) -> Handover | None:
    task = episode.task
    turns = [step.action for step in episode.steps]
    for number, step in enumerate(episode.steps):
        if step.error:
            return Handover(f"made a bad move ({step.error.rstrip('.')})", turns[:number])
        if step.tool is None and step.observation:  # the environment sent its answer back
            return Handover("is unsure", turns[:number])
        if no_repeats(task, episode.model_copy(update={"steps": episode.steps[: number + 1]})) < 1:
            return Handover("is looping", turns[:number])
    answer = final_answer(task, episode)
    if answer is None:
        return Handover("gives no clear answer", turns[:-1])
    if task.answer is not None and accuracy(task, episode) < 1:
        return Handover(f"answers {answer}, which is wrong", turns[:-1])
    has_doubt = episode.confidence is not None and episode.confidence < UNSURE_BELOW
    if has_doubt or any(final_answer(task, sample) != answer for sample in samples if not sample.failure):
        return Handover(f"is unsure of its answer, {answer}", turns[:-1])
    return None
