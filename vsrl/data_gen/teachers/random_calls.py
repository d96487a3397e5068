"""Demonstrations that teach only the format: random calls, and then the known answer."""

import random

from vsrl.data_gen.teachers.script import FAILED
from vsrl.envs import EnvSetup, RunningEpisode
from vsrl.protocols import Turn
from vsrl.records import Episode, Task
from vsrl.search.proposals import first_new_call, proposals_for
from vsrl.support import EPISODE_FAILURES

CALL_WEIGHTS = [1, 4, 4]  # of episodes with no call, one and two


def call_at_random(setup: EnvSetup, task: Task, rng: random.Random, budget_end: float) -> Episode | str:
    """A demonstration, or why there is none. With the chance `budget_end`, it answers because its budget ends."""
    [calls] = rng.choices(range(len(CALL_WEIGHTS)), CALL_WEIGHTS)
    calls = min(calls, setup.settings.max_steps)
    running = RunningEpisode(setup, task, calls if rng.random() < budget_end else None)
    try:
        while not (running.stop or running.must_answer) and len(running.steps) < calls:
            if not (after := _after_random_call(running, rng)):
                break
            running = after
    except EPISODE_FAILURES as error:
        running.fail(error)
    if running.failure:
        return FAILED
    running.step(setup.protocol.write(Turn(answer=str(task.answer))))
    return running.episode()


def _after_random_call(running: RunningEpisode, rng: random.Random) -> RunningEpisode | None:
    """Each tool is as likely as any other, and no call is repeated."""
    tools = rng.sample(list(running.setup.tools), len(running.setup.tools))
    proposals = sorted(proposals_for(running), key=lambda x: (tools.index(x.tool), rng.expovariate(x.prior**2)))
    return first_new_call(running, proposals)
