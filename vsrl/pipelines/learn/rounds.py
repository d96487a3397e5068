"""The search of one round of expert iteration."""

import functools
import logging
import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from vsrl.agent.actor import LocalActor, ServedActor, sampler_of
from vsrl.data_gen.options import GenerateOptions
from vsrl.data_gen.own.maker import exercise_of
from vsrl.data_gen.teachers.teacher import Teacher
from vsrl.envs import EnvSetup
from vsrl.models import best_device
from vsrl.pipelines.learn.journal import Journal
from vsrl.pipelines.learn.ranks import Ranks
from vsrl.records import Episode, Observation, Task
from vsrl.search.evidence import EvidenceMeter, Shown
from vsrl.search.expert import Expert
from vsrl.search.options import ENOUGH_QUESTIONS, LAST_EPOCHS, LEAST_QUESTIONS, MOST_EPOCHS, SearchOptions
from vsrl.search.proposals import without_request
from vsrl.search.reader import Reader
from vsrl.search.thoughts import with_thoughts
from vsrl.support import EPISODE_FAILURES
from vsrl.support.progress import progress
from vsrl.support.stopping import stop_if_asked

BATCH = 16  # of the policy's own episodes, which each process plays at once
PLANS_NAMED = 6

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
        self._model, self._setup, self._options, self._ranks, self._vllm_url = model, setup, options, ranks, vllm_url
        self._evidence, scouted = (EvidenceMeter(table, self._read, options) for _ in range(2))
        self._expert, self._scout = Expert(setup, self._evidence, options), Expert(setup, scouted, options)
        self._unsolved: list[Task] = []  # by a script
        self._own: dict[str, Episode] = {}
        self._policy_calls = True
        self._readings: dict[tuple[str, Shown], list[float]] = {}
        self.journal = Journal()

    def search(self, tasks: list[Task], minutes: float | None) -> tuple[list[Episode], int]:
        """The demonstrations, and how many of the tasks there was time for."""
        deadline = time.monotonic() + 60 * (minutes or math.inf)
        teacher = Teacher(GenerateOptions(output=Path(), tasks=Path()), self._setup)
        found: list[Episode] = []
        done = 0
        with progress("Searching", len(tasks), "question") as bar:
            while batch := tasks[done : done + BATCH * self._ranks.size]:
                scripted = teacher.teach([exercise_of(task, "train", self._setup) for task in batch])
                found += [each for each in scripted if isinstance(each, Episode)]
                unsolved = [x for x, each in zip(batch, scripted, strict=True) if isinstance(each, str)]
                self._search_together(unsolved, bar.update)
                done += len(batch)
                bar.update(done - bar.n)
                if any(self._ranks.gather(time.monotonic() > deadline)):
                    break
        found += self._demonstrations() if self._ranks.is_first else []
        log.info(f"Found a path to the answer for {len(found)} of {done} questions.")
        for plan, count in self._expert.kept.most_common(PLANS_NAMED):
            log.info(f"{count:6}  {plan}")
        return found, done

    def _search_together(self, tasks: list[Task], count_one: Callable[[], object]) -> None:
        self._readings.clear()
        searched = tasks[: max(self._options.questions - len(self._unsolved), 0) if self._options.questions else None]
        self._unsolved += tasks
        share = self._ranks.share(searched)
        played = self.journal.episodes(share, self._play) if self._policy_calls else []
        self._own |= {episode.task.id: episode for episode in played}
        for task in share if self._ranks.size > 1 else ():
            self._search(self._scout, task)
        gathered = self._ranks.gather((played, self._readings))
        for others, readings in gathered:
            self._own |= {episode.task.id: episode for episode in others}
            self._readings |= readings
        if played := [episode for others, _ in gathered for episode in others]:  # with no call, it is not asked again
            self._policy_calls = any(step.result is not None for episode in played for step in episode.steps)
        for task in searched if self._ranks.is_first else ():
            self._search(self._expert, task)
            count_one()

    def _search(self, expert: Expert, task: Task) -> None:
        stop_if_asked()
        try:
            expert.search(task, self._own.get(task.id))
        except EPISODE_FAILURES as error:
            log.warning(f"Not searched: {error}")

    def _demonstrations(self) -> list[Episode]:
        tasks = progress("Demonstrating", len(self._unsolved), "question", self._unsolved)
        kept = [x for task in tasks if (x := self._expert.demonstration(task, self._own.get(task.id)))]
        if not self._options.thoughts:
            return kept
        return with_thoughts(kept, self._shows_answer, self._gains, self._setup.protocol)

    def _shows_answer(self, episode: Episode) -> bool:
        return self._evidence(episode.task, [without_request(episode.observations[-1])]) >= self._options.enough

    def _read(self, task: Task, shown: Shown, answers: Sequence[str]) -> list[float]:
        if (task.id, shown) not in self._readings:
            self._readings[task.id, shown] = self._gains(task, shown, answers)
        return self._readings[task.id, shown]

    def _play(self, tasks: list[Task]) -> list[Episode]:
        return self._policy.rollout(tasks, 0, [task.id for task in tasks])

    def _gains(self, task: Task, shown: Sequence[Observation], answers: Sequence[str]) -> list[float]:
        return self.journal.gains(lambda *asked: self._reader.gains(*asked), task, shown, answers)  # loads it late

    @functools.cached_property
    def _policy(self) -> LocalActor | ServedActor:
        return sampler_of(self._model, self._setup, self._vllm_url)

    @functools.cached_property
    def _reader(self) -> Reader:
        """A GPU may have no room for a second copy of the weights."""
        is_on_gpu = best_device().type != "cpu"
        return Reader(self._model, self._policy.vlm if is_on_gpu and isinstance(self._policy, LocalActor) else None)
