"""Finds calls whose text gives the known answer away, for questions that are worded alike. It needs no evidence.

A small model cannot read a tool's text until it has seen some that matter, and until then no look makes the answer
likelier. This search breaks that circle, and runs only the tools.
"""

import contextlib
import functools
import logging
import math
import random
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from vsrl.data_gen.teachers.reading import answers_read, is_beyond_luck
from vsrl.envs import EnvSetup, RunningEpisode
from vsrl.envs.actions import Answer, Call, parse_action, write_action
from vsrl.envs.analogy import LEAST_LIKENESS, Analogy, wording
from vsrl.envs.random_calls import random_call
from vsrl.envs.running import ANSWER_NOW
from vsrl.records import Episode, Task
from vsrl.support import EPISODE_FAILURES
from vsrl.tools import Tool

MOST_WORDINGS = 32  # that are searched for, the commonest first
SOURCES, DRAWS = 6, 3  # questions for which calls are drawn, and draws of each tool at each point
VARIATIONS = 64  # draws from which the best plan may take an argument
HEATS = [(4, 64), (8, 24), (16, 8), (32, 1)]  # on how many questions the plans are compared, and how many go on
CALL_DISCOUNT = 0.95

log = logging.getLogger(__name__)

Calls = tuple[str, ...]


class Plan(NamedTuple):
    """Calls that were made for one question, and can be reworded for another."""

    source: Task
    calls: Calls

    def calls_for(self, task: Task) -> Calls:
        return tuple(map(Analogy(self.source.question, task.question).reword, self.calls))


def find_demonstrations(setup: EnvSetup, tasks: list[Task], seed: int, minutes: float | None) -> list[Episode]:
    """One for each task that a telling plan is found for. The search stops after `minutes`."""
    deadline = time.monotonic() + 60 * (minutes or math.inf)
    episodes: list[Episode] = []
    for similar in similar_questions(tasks):
        search = _Search(setup, random.Random(seed), deadline)
        try:
            plan = search.best_plan(similar)
        except _OutOfTime:
            log.warning("The search for telling calls ran out of time; more --minutes would let it finish.")
            break
        if plan:
            log.info(f"For {len(similar)} questions like {plan.source.question!r}: {', '.join(plan.calls)}")
            episodes += filter(None, (search.demonstration(task, plan) for task in similar))
    return episodes


def similar_questions(tasks: list[Task]) -> list[list[Task]]:
    """Sets that differ word for word, so that a call can be carried over. The largest comes first."""
    by_wording = defaultdict(list)
    for task in tasks:
        by_wording[wording(task.question)].append(task)
    sets: list[list[Task]] = []
    for same in sorted(by_wording.values(), key=len, reverse=True):
        if found := next((each for each in sets if _differ_word_for_word(each[0], same[0])), None):
            found += same
        elif len(sets) < MOST_WORDINGS:
            sets.append(same)
    return sorted(sets, key=len, reverse=True)


def _differ_word_for_word(one: Task, other: Task) -> bool:
    is_as_long = len(wording(one.question)) == len(wording(other.question))
    return is_as_long and Analogy(one.question, other.question).likeness >= LEAST_LIKENESS


def _as_written(tool: Tool, turn: str) -> dict[str, Any]:
    """A step's own arguments would not do: there a 5 has become 5.0, which is no word of the question."""
    call = parse_action(turn)
    assert isinstance(call, Call)
    names = tool.schema["function"]["parameters"]["properties"]
    return {**dict(zip(names, call.positional, strict=False)), **call.named}


class _OutOfTime(Exception):
    pass


class _Search:
    def __init__(self, setup: EnvSetup, rng: random.Random, deadline: float) -> None:
        self._setup, self._rng, self._deadline = setup, rng, deadline
        self._reached: dict[tuple[str, Calls], RunningEpisode | None] = {}

    def best_plan(self, tasks: list[Task]) -> Plan | None:
        """None unless its text tells surely more than the questions themselves do."""
        tasks = self._rng.sample(tasks, min(len(tasks), HEATS[-1][0]))
        unaided = answers_read(tasks, [task.text for task in tasks])
        if not is_beyond_luck(len(tasks), unaided, len(tasks)):
            return None
        if not (plans := self._draw_plans(tasks[:SOURCES])):
            return None
        best = self._best_of(self._variations(self._best_of(plans, tasks)), tasks)
        return best if is_beyond_luck(self._right(best, tasks), unaided, len(tasks)) else None

    def demonstration(self, task: Task, plan: Plan) -> Episode | None:
        if not (running := self._reach(task, plan.calls_for(task))):
            return None
        running.step(self._write(Answer(str(task.answer))))
        return running.episode()

    def _best_of(self, plans: list[Plan], tasks: list[Task]) -> Plan:
        """Of equals, the first."""

        def worth(plan: Plan, size: int) -> float:
            return self._right(plan, tasks[:size]) * CALL_DISCOUNT ** len(plan.calls)

        for size, winners in HEATS:
            plans = sorted(plans, key=functools.partial(worth, size=size), reverse=True)[:winners]
        return plans[0]

    def _draw_plans(self, tasks: list[Task]) -> list[Plan]:
        """The most often drawn first, since those use the question's own words."""
        alike: defaultdict[tuple[Calls, ...], list[Plan]] = defaultdict(list)
        for task in tasks:
            for plan in (Plan(task, calls) for calls in self._draw_calls(task) if self._text(task, calls)):
                alike[tuple(map(plan.calls_for, tasks))].append(plan)
        return [plans[0] for plans in sorted(alike.values(), key=len, reverse=True)]

    def _variations(self, plan: Plan) -> list[Plan]:
        """Its last call with one argument drawn again, since a draw seldom gets all of them right at once."""
        task, earlier = plan.source, plan.calls[:-1]
        before, after = self._reach(task, earlier), self._reach(task, plan.calls)
        assert before and after
        tool = self._setup.tools[str(after.steps[-1].tool)]
        arguments = _as_written(tool, plan.calls[-1])
        turns = Counter([plan.calls[-1]])
        for turn in self._draw_turns(before, [tool] * VARIATIONS):
            for name, value in _as_written(tool, turn).items():
                turns[self._write(Call(tool.name, named={**arguments, name: value}))] += 1
        return [Plan(task, (*earlier, turn)) for turn, _ in turns.most_common()]

    def _draw_calls(self, task: Task) -> Iterator[Calls]:
        """One call, or two if the first has moved in the video."""
        if not (start := self._reach(task, ())):
            return
        tools = [*self._setup.tools.values()] * DRAWS
        firsts = list(self._draw_turns(start, tools))
        yield from ((first,) for first in firsts)
        for first in dict.fromkeys(firsts):
            if (running := self._reach(task, (first,))) and running.cursor != start.cursor:
                yield from ((first, second) for second in self._draw_turns(running, tools))

    def _draw_turns(self, running: RunningEpisode, tools: list[Tool]) -> Iterator[str]:
        for tool in [] if running.must_answer else tools:
            self._check_time()
            with contextlib.suppress(*EPISODE_FAILURES):  # training names a video or a server that fails
                if turn := random_call(running, self._rng, [tool]):
                    yield turn

    def _right(self, plan: Plan, tasks: list[Task]) -> int:
        return answers_read(tasks, [self._text(task, plan.calls_for(task)) for task in tasks])

    def _text(self, task: Task, calls: Calls) -> str:
        self._check_time()
        running = self._reach(task, calls)
        return running.observation.text.removesuffix(ANSWER_NOW) if running else ""

    def _reach(self, task: Task, calls: Calls) -> RunningEpisode | None:
        """The episode after these calls, if all are good."""
        if (task.id, calls) not in self._reached:
            self._reached[task.id, calls] = None
            with contextlib.suppress(*EPISODE_FAILURES):
                if not calls:
                    running = RunningEpisode(self._setup, task)
                    self._reached[task.id, calls] = None if running.stop else running
                elif before := self._reach(task, calls[:-1]):
                    running = before.fork()
                    self._reached[task.id, calls] = None if running.step(calls[-1]).result is None else running
        return self._reached[task.id, calls]

    def _write(self, action: Call | Answer) -> str:
        return write_action(self._setup.settings.dialect, "", action)

    def _check_time(self) -> None:
        if time.monotonic() > self._deadline:
            raise _OutOfTime
