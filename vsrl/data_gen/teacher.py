"""Playing a question's script in the real environment."""

import random

from vsrl.data_gen.question import Move, Question
from vsrl.envs import Environment, Investigation
from vsrl.envs.actions import Answer, Call, write_action
from vsrl.errors import InputError
from vsrl.records import Episode, Step, Task
from vsrl.rewards import accuracy


def demonstrate(
    environment: Environment, task: Task, question: Question, rng: random.Random, recovery: float, budget_end: float
) -> Episode:
    """The plain solution or, with the given chances, one that mends a bad call or meets the end of its budget."""
    episode = _play(Investigation(environment, task), question)
    calls, chance = episode.tool_calls, rng.random()
    if chance < recovery and 0 < calls < episode.max_steps:
        return _play(Investigation(environment, task), question, slip=rng)
    if chance >= 1 - budget_end:
        return _play(Investigation(environment, task, max_steps=calls), question)
    return episode


def guess(environment: Environment, task: Task, answer: str) -> Episode:
    """The budget ends before the first call. A policy that never saw this would call a tool, and give no answer."""
    return answer_at_once(environment, task, answer, "I cannot look, so I guess.")


def answer_at_once(environment: Environment, task: Task, answer: str, thought: str = "") -> Episode:
    investigation = Investigation(environment, task, max_steps=0)
    investigation.step(write_action(environment.settings.dialect, thought, Answer(answer)))
    return investigation.episode()


def _play(investigation: Investigation, question: Question, slip: random.Random | None = None) -> Episode:
    def take(move: Move) -> Step:
        return investigation.step(write_action(investigation.environment.settings.dialect, move.thought, move.action))

    script, task = question.solve(), investigation.task
    move = next(script)
    if slip and isinstance(move.action, Call):
        take(Move(move.thought, _spoil(move.action, slip)))
        move = Move(f"That failed. {move.thought}".strip(), move.action)
    while not isinstance(move.action, Answer):
        step = take(move)
        if step.result is None:
            raise InputError(f"the family `{task.family}` cannot be solved here: {move.action.tool}: {step.error}")
        move = script.send(step.result["times"])
    take(move)
    episode = investigation.episode()
    assert accuracy(task, episode) == 1, f"the teacher is wrong on {task.id}"
    return episode


def _spoil(call: Call, rng: random.Random) -> Call:
    """One of the mistakes that models make: a made-up tool, no arguments, or a time past the end."""
    late = {name: value + 10_000 if isinstance(value, int) else value for name, value in call.named.items()}
    return rng.choice([Call("view", named=call.named), Call(call.tool), Call(call.tool, named=late)])
