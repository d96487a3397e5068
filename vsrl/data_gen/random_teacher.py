"""A cold start that knows no evidence: random calls teach the format, and the known answer ends the episode."""

import random

from vsrl.envs import Environment, Investigation
from vsrl.envs.actions import Answer, write_action
from vsrl.envs.random_calls import random_call
from vsrl.errors import EPISODE_FAILURES
from vsrl.records import Episode, Task

CALL_WEIGHTS = [1, 4, 4]  # of episodes with no call, one and two


def call_at_random(environment: Environment, task: Task, rng: random.Random, budget_end: float) -> Episode | str:
    """A demonstration, or why there is none. With the chance `budget_end`, it answers because its budget ends."""
    [calls] = rng.choices(range(len(CALL_WEIGHTS)), CALL_WEIGHTS)
    calls = min(calls, environment.settings.max_steps)
    investigation = Investigation(environment, task, calls if rng.random() < budget_end else None)
    try:
        while not (investigation.stop or investigation.must_answer) and len(investigation.steps) < calls:
            if not (turn := random_call(investigation, rng)):
                break
            investigation.step(turn)
    except EPISODE_FAILURES as error:
        investigation.fail(error)
    if investigation.failure:
        return "the episode fails"
    investigation.step(write_action(environment.settings.dialect, "", Answer(str(task.answer))))
    return investigation.episode()
