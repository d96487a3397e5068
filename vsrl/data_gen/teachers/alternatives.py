"""Demonstrations whose question names two possible answers.

After many demonstrations of a few wordings, a small model answers any new question as if it were one of them, with a
second for "open or shut?". These keep it listening to the question.
"""

import contextlib
import random

from vsrl.envs import EnvSetup, RunningEpisode
from vsrl.envs.actions import Answer, write_action
from vsrl.records import Episode, Task
from vsrl.support import EPISODE_FAILURES

ENDINGS = ["Answer {} or {}.", "Is it {} or {}?", "Choose {} or {}.", "Which is it, {} or {}?", "It is {} or {}."]
MOST_WORDS = 3  # of an answer that can be named
MOST_RIVALS = 256  # different answers from which the wrong one is drawn


def with_alternatives(setup: EnvSetup, episodes: list[Episode], count: int, rng: random.Random) -> list[Episode]:
    """Up to `count` of these episodes with the same calls. Each names its answer and that of another."""
    usable = [episode for episode in episodes if _can_name_answer(episode.task)]
    answers = list(dict.fromkeys(str(episode.task.answer) for episode in usable))[:MOST_RIVALS]
    made = []
    for episode in rng.sample(usable, min(count, len(usable))):
        answer = str(episode.task.answer)
        rivals = [x for x in answers if x not in episode.task.answers and x[0].isdigit() == answer[0].isdigit()]
        if rivals:
            ending = rng.choice(ENDINGS).format(*rng.sample([answer, rng.choice(rivals)], 2))
            task = episode.task.model_copy(update={"question": f"{episode.task.question} {ending}"})
            with contextlib.suppress(*EPISODE_FAILURES):  # training names a video or a server that fails
                running = RunningEpisode(setup, task)
                turns = [step.action for step in episode.steps[:-1]]
                for turn in [*turns, write_action(setup.settings.dialect, "", Answer(answer))]:
                    if not running.stop:
                        running.step(turn)
                made += [] if running.failure else [running.episode()]
    return made


def _can_name_answer(task: Task) -> bool:
    return not (task.choices or task.full_prompt) and 0 < len(str(task.answer).split()) <= MOST_WORDS
