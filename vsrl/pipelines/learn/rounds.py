"""The search of one round of expert iteration."""

import functools
import logging
import math
import time
from collections.abc import Sequence
from pathlib import Path

from vsrl.agent.actor import LocalActor, ServedActor, sampler_of
from vsrl.data_gen.options import GenerateOptions
from vsrl.data_gen.own.maker import draft_of
from vsrl.data_gen.teachers.teacher import Teacher
from vsrl.envs import EnvSetup
from vsrl.models import best_device
from vsrl.pipelines.learn.ranks import Ranks
from vsrl.records import Episode, Observation, Task
from vsrl.search.expert import Expert
from vsrl.search.options import SearchOptions
from vsrl.search.proposals import without_request
from vsrl.search.reader import Gains, Reader
from vsrl.search.thoughts import with_thoughts
from vsrl.support import EPISODE_FAILURES
from vsrl.support.progress import progress
from vsrl.support.stopping import stop_if_asked

LEAST_QUESTIONS = 48  # of a round, since fewer could confirm few plans
# A small model needs about so many demonstrations to learn its calls, so those of a smaller table are repeated.
ENOUGH_QUESTIONS, MOST_EPOCHS = 480, 4
LAST_EPOCHS = 2  # at least. With one, the calls are learnt, but the answers to real pictures are not yet
BATCH = 16  # of the policy's own episodes, which each process plays at once
PLANS_NAMED = 4

log = logging.getLogger(__name__)


def round_sizes(questions: int, rounds: int) -> list[int]:
    halved = (math.ceil(questions / 2**later) for later in reversed(range(rounds)))
    return [max(size, min(LEAST_QUESTIONS, questions)) for size in halved]


def epochs_for(questions: int, is_last: bool) -> float:
    return round(min(max(ENOUGH_QUESTIONS / questions, LAST_EPOCHS if is_last else 1), MOST_EPOCHS), 2)


class Round:
    """Each process plays and reads for its share of the questions, and the first one searches them all in turn.

    That search finds most readings made. It is the search of a single process, so it keeps the same paths.
    """

    def __init__(
        self, model: str, setup: EnvSetup, table: list[Task], options: SearchOptions, ranks: Ranks, vllm_url: str | None
    ) -> None:
        self._options, self._vllm_url = options, vllm_url
        self._model, self._setup, self._table, self._ranks = model, setup, table, ranks
        self._expert, self._scout = (Expert(setup, self._read, options) for _ in range(2))
        self._most, self._searched = options.questions or len(table), 0
        self._readings: dict[tuple[str, Observation], Gains] = {}

    def search(self, tasks: list[Task], minutes: float | None) -> tuple[list[Episode], int]:
        """The demonstrations, and how many of the tasks there was time for."""
        deadline = time.monotonic() + 60 * (minutes or math.inf)
        teacher = Teacher(GenerateOptions(output=Path(), tasks=Path()), self._setup)
        found: list[Episode] = []
        done = 0
        with progress("Searching", len(tasks), "task") as bar:
            while batch := tasks[done : done + BATCH * self._ranks.size]:
                stop_if_asked()
                scripted = teacher.teach([draft_of(task, "train", self._setup) for task in batch])
                found += [each for each in scripted if isinstance(each, Episode)]
                self._search_together([x for x, each in zip(batch, scripted, strict=True) if isinstance(each, str)])
                done += len(batch)
                bar.update(len(batch))
                if any(self._ranks.gather(time.monotonic() > deadline)):
                    break
        kept = list(self._expert.demonstrations())
        found += with_thoughts(kept, self._shows_answer, self._reader.name) if self._options.thoughts and kept else kept
        log.info(f"Found a path to the answer for {len(found)} of {done} questions.")
        for plan, count in self._expert.kept.most_common(PLANS_NAMED):
            log.info(f"{count:6}  {plan}")
        return found, done

    def _search_together(self, tasks: list[Task]) -> None:
        self._readings.clear()
        most = min(self._most - self._searched, len(tasks))
        self._searched += most
        tasks, skipped = tasks[:most], tasks[most:]
        share = self._ranks.share(tasks)
        played = self._policy.rollout(share, 0, [task.id for task in share]) if share else []
        if self._ranks.size > 1:
            _search_each(self._scout, share, played)
        episodes: dict[str, Episode] = {}
        for others, readings in self._ranks.gather((played, self._readings)):
            episodes |= {episode.task.id: episode for episode in others}
            self._readings |= readings
        if self._ranks.is_first:
            _search_each(self._expert, tasks, [episodes[task.id] for task in tasks])
            for task in skipped:
                self._expert.skip(task)

    def _shows_answer(self, episode: Episode) -> bool:
        last = without_request(episode.observations[-1])
        return self._read(episode.task, last).right >= self._options.enough

    def _read(self, task: Task, result: Observation) -> Gains:
        if (task.id, result) not in self._readings:
            self._readings[task.id, result] = self._reader.gains(task, result)
        return self._readings[task.id, result]

    @functools.cached_property
    def _policy(self) -> LocalActor | ServedActor:
        return sampler_of(self._model, self._setup, self._vllm_url)

    @functools.cached_property
    def _reader(self) -> Reader:
        """A GPU may have no room for a second copy of the weights."""
        is_on_gpu = best_device().type != "cpu"
        loaded = self._policy.vlm if is_on_gpu and isinstance(self._policy, LocalActor) else None
        return Reader(self._model, self._table, loaded)


def _search_each(expert: Expert, tasks: Sequence[Task], own_episodes: list[Episode]) -> None:
    for task, own in zip(tasks, own_episodes, strict=True):
        try:
            expert.search(task, own)
        except EPISODE_FAILURES as error:
            log.warning(f"Not searched: {error}")
