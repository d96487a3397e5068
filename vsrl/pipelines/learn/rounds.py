"""The search of one round of expert iteration."""

import logging
import math
import time

from vsrl.agent import load_actor
from vsrl.envs import EnvSetup
from vsrl.records import Episode, Task
from vsrl.search.expert import Expert
from vsrl.search.options import SearchOptions
from vsrl.search.reader import Reader
from vsrl.support import EPISODE_FAILURES
from vsrl.support.progress import progress
from vsrl.support.stopping import stop_if_asked

LEAST_QUESTIONS = 48  # of a round, since fewer could confirm few plans
BATCH = 16  # of the policy's own episodes, which are played at once
PLANS_NAMED = 8

log = logging.getLogger(__name__)


def round_sizes(questions: int, rounds: int) -> list[int]:
    halved = (math.ceil(questions / 2**later) for later in reversed(range(rounds)))
    return [max(size, min(LEAST_QUESTIONS, questions)) for size in halved]


def search_round(
    model: str,
    setup: EnvSetup,
    tasks: list[Task],
    size: int,
    given: list[Episode],
    options: SearchOptions,
    minutes: float | None,
) -> tuple[list[Episode], float]:
    """Demonstrations of the first `size` tasks, given or found, and the share that there was time to search."""
    deadline = time.monotonic() + 60 * (math.inf if minutes is None else minutes)
    demonstrated = {_content(episode.task) for episode in given}
    given = given[: math.ceil(len(given) * size / len(tasks))]
    if not (left := [task for task in tasks[:size] if _content(task) not in demonstrated]):
        return given, 1.0
    expert = Expert(setup, Reader(model, tasks).gain, options)
    policy = load_actor(model, setup, "auto")
    searched = 0
    with progress("Searching", len(left), "task") as bar:
        while batch := left[searched : searched + BATCH]:
            stop_if_asked()
            for task, own in zip(batch, policy.rollout(batch, 0, [task.id for task in batch]), strict=True):
                try:
                    expert.search(task, own)
                except EPISODE_FAILURES as error:
                    log.warning(f"Not searched: {error}")
                bar.update()
            searched += len(batch)
            if time.monotonic() > deadline:
                break
    found = list(expert.demonstrations())
    log.info(f"Found a path to the answer for {len(found)} of {searched} questions.")
    for plan, count in expert.kept.most_common(PLANS_NAMED):
        log.info(f"{count:6}  {plan}")
    return given + found, searched / len(left)


def _content(task: Task) -> tuple[object, ...]:
    """An id would not do, since two files may use the same one."""
    return task.video, task.start, task.end, task.text, task.answer
