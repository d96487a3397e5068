"""A cold start that knows no evidence: random calls teach the format, and the known answer ends the episode."""

import random

from vsrl.data_gen.teachers.script import FAILED
from vsrl.envs import EnvSetup, RunningEpisode
from vsrl.envs.actions import Answer, write_action
from vsrl.envs.random_calls import random_call
from vsrl.records import Episode, Task
from vsrl.support import EPISODE_FAILURES

CALL_WEIGHTS = [1, 4, 4]  # of episodes with no call, one and two


def call_at_random(setup: EnvSetup, task: Task, rng: random.Random, budget_end: float) -> Episode | str:
    """A demonstration, or why there is none. With the chance `budget_end`, it answers because its budget ends."""
    [calls] = rng.choices(range(len(CALL_WEIGHTS)), CALL_WEIGHTS)
    calls = min(calls, setup.settings.max_steps)
    running = RunningEpisode(setup, task, calls if rng.random() < budget_end else None)
    try:
        while not (running.stop or running.must_answer) and len(running.steps) < calls:
            if not (turn := random_call(running, rng)):
                break
            running.step(turn)
    except EPISODE_FAILURES as error:
        running.fail(error)
    if running.failure:
        return FAILED
    running.step(write_action(setup.settings.dialect, "", Answer(str(task.answer))))
    return running.episode()
