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
from typing import NamedTuple

from vsrl.data_gen.teachers.reading import answers_read, is_beyond_luck, quoted_numbers
from vsrl.envs import EnvSetup, RunningEpisode
from vsrl.envs.actions import Answer, Call, parse_action, write_action
from vsrl.envs.analogy import LEAST_LIKENESS, Analogy, wording
from vsrl.envs.random_calls import FUNCTION_WORDS, random_call
from vsrl.envs.running import ANSWER_NOW
from vsrl.records import Episode, Task
from vsrl.support import EPISODE_FAILURES
from vsrl.tools import Tool

MOST_WORDINGS = 32  # that are searched for, the commonest first
SOURCES, DRAWS = 6, 3  # questions for which calls are drawn, and draws of each tool at each point
VARIATIONS = 64  # draws from which the best plan may take an argument
HEATS = [(4, 64), (8, 24), (16, 8), (32, 1)]  # on how many questions the plans are compared, and how many go on
CALL_DISCOUNT = 0.95
KEYWORDS = 3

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
    frequencies = Counter(word for task in tasks for word in set(wording(task.question)))
    for similar in similar_questions(tasks):
        search = _Search(setup, random.Random(seed), deadline)
        try:
            plan = search.best_plan(similar)
        except _OutOfTime:
            log.warning("The search for telling calls ran out of time; more --minutes would let it finish.")
            break
        if plan:
            log.info(f"For {len(similar)} questions like {plan.source.question!r}: {', '.join(plan.calls)}")
            episodes += search.demonstrations(similar, plan, keywords(similar, frequencies))
    return episodes


def keywords(similar: list[Task], frequencies: Counter[str]) -> str:
    """The rarest words that these questions share, in their order.

    Two wordings may need calls that differ in one token. A small model learns that far sooner if it says these first.
    """
    first, *others = (wording(task.question) for task in similar)
    words = [word for word in dict.fromkeys(first) if word.isalpha() and not FUNCTION_WORDS.fullmatch(word)]
    shared = [word for word in words if all(word in each for each in others)]
    rarest = sorted(shared, key=frequencies.__getitem__)[:KEYWORDS]
    return " ".join(word for word in shared if word in rarest)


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

    def demonstrations(self, tasks: list[Task], plan: Plan, thought: str) -> Iterator[Episode]:
        """A number is quoted, and answered as the text has it. Otherwise the few in a table are learnt by heart."""
        reached = [(task, running) for task in tasks if (running := self._reach(task, plan.calls_for(task)))]
        quotes = quoted_numbers([task for task, _ in reached], [running.observation.text for _, running in reached])
        for (task, _), quote in zip(reached, quotes, strict=True):
            first, *rest = plan.calls_for(task)
            if running := self._reach(task, (self._write(self._call_in(first), thought), *rest)):
                words, answer = quote or ("", str(task.answer))
                running.step(self._write(Answer(answer), words))
                yield running.episode()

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
        before, last = self._reach(task, earlier), self._call_in(plan.calls[-1])
        assert before
        turns = Counter([plan.calls[-1]])
        for turn in self._draw_turns(before, [self._setup.tools[last.tool]] * VARIATIONS):
            for name, value in self._call_in(turn).named.items():
                turns[self._write(Call(last.tool, named={**last.named, name: value}))] += 1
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

    def _call_in(self, turn: str) -> Call:
        """With named arguments. In a step's own, a 5 has become 5.0, which is no word of the question."""
        call = parse_action(turn)
        assert isinstance(call, Call)
        names = self._setup.tools[call.tool].schema["function"]["parameters"]["properties"]
        return Call(call.tool, named={**dict(zip(names, call.positional, strict=False)), **call.named})

    def _write(self, action: Call | Answer, thought: str = "") -> str:
        return write_action(self._setup.settings.dialect, thought, action)

    def _check_time(self) -> None:
        if time.monotonic() > self._deadline:
            raise _OutOfTime
