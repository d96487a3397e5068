"""The loop: show each episode its observation, sample their turns, and step those whose turn has ended."""

import copy
import math
import random
from bisect import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, cast

from vsrl.agent.policy import Policy, Prompter, Rendered
from vsrl.engines.base import Engine
from vsrl.engines.local import engine_of
from vsrl.engines.plain import PlainEngine
from vsrl.envs import EnvSetup, RunningEpisode
from vsrl.envs.running import ANSWER_NOW, NO_ROOM, with_request_for_answer
from vsrl.models import Trace
from vsrl.records import Episode, Step, Stop, Task
from vsrl.support import EPISODE_FAILURES, VideoError, split_endpoint
from vsrl.support.stopwatch import stopwatch
from vsrl.support.threads import side_by_side
from vsrl.video import render_all

WriteCall = Callable[[RunningEpisode, str, random.Random], str | None]  # a turn that calls the tool of this name


@dataclass(frozen=True)
class Nudge:
    """The seed of an episode in which a call of this tool is made for the policy, if it comes to that turn."""

    seed: str
    turn: int
    tool: str
    write: WriteCall


Seed = str | Nudge


@dataclass(frozen=True)
class Rollout:
    episode: Episode
    trace: Trace
    turns: list[range]  # where each is in the trace
    nudged: int | None = None  # the turn that a nudge wrote


def roll_out(
    policy: Policy,
    tasks: Sequence[Task],
    temperature: float = 0,
    seeds: Sequence[Seed] | None = None,
    max_steps: int | None = None,
    network: Any = None,
    engine_class: Callable[..., PlainEngine] | None = None,
    on_step: Callable[[Step], None] = lambda step: None,
    top_k: int | None = None,
) -> list[Rollout]:
    """Play one episode for each task. An episode's samples depend on its seed, and not on the batch.

    With no seeds, each is its task's id and its place in the batch, so copies of a task differ.
    """
    engine_class = engine_class or engine_of(policy.vlm)
    engine = engine_class(policy.vlm, network or policy.vlm.network, temperature, policy.turn_tokens, top_k)
    return play(policy, engine, tasks, seeds, max_steps, on_step)


def play(
    policy: Prompter,
    engine: Engine,
    tasks: Sequence[Task],
    seeds: Sequence[Seed] | None = None,
    max_steps: int | None = None,
    on_step: Callable[[Step], None] = lambda step: None,
) -> list[Rollout]:
    """As `roll_out`, with an engine that may have its weights elsewhere."""
    policy = copy.copy(policy)
    policy.context_tokens = min(policy.context_tokens, engine.context_tokens)
    seeds = seeds or [f"{task.id} {index}" for index, task in enumerate(tasks)]
    rollouts = _play(policy, engine, tasks, seeds, max_steps, on_step, [])
    # The control without tools measures nothing if it only writes calls, so its answer is then begun for it.
    calling = [index for index, each in enumerate(rollouts) if max_steps == 0 and each.episode.stop is Stop.BUDGET]
    again = [tasks[index] for index in calling], [seeds[index] for index in calling]
    for index, rollout in zip(calling, _play(policy, engine, *again, 0, on_step, policy.answer_label()), strict=True):
        rollouts[index] = rollout
    return rollouts


def _play(
    policy: Prompter,
    engine: Engine,
    tasks: Sequence[Task],
    seeds: Sequence[Seed],
    max_steps: int | None,
    on_step: Callable[[Step], None],
    begun: list[int],
) -> list[Rollout]:
    """Each turn starts with the tokens `begun`."""
    setup = policy.setup
    with stopwatch.stage("tools"):
        everyone = [(RunningEpisode(setup, task, max_steps), Trace()) for task in tasks]
    nudges = {x: seed for (_, x), seed in zip(everyone, seeds, strict=True) if isinstance(seed, Nudge)}
    for (_, trace), seed in zip(everyone, seeds, strict=True):
        trace.rng.seed(seed.seed if isinstance(seed, Nudge) else seed)
    nudged: dict[Trace, int] = {}
    starts: dict[Trace, int] = {}  # of the turn in hand
    turns: dict[Trace, list[range]] = {trace: [] for _, trace in everyone}

    def step_and_show(ended: list[tuple[RunningEpisode, Trace]]) -> list[tuple[RunningEpisode, Trace]]:
        with stopwatch.stage("tools"):
            for _, trace in ended:
                turns[trace].append(range(starts[trace], len(trace.tokens)))
            texts = [policy.read(begun + cast(list[int], trace.tokens[starts[trace] :])) for _, trace in ended]
            _step_all(setup, [running for running, _ in ended], texts, on_step)
        return _show_all(policy, ended)

    def past_nudges(shown: list[tuple[RunningEpisode, Trace]]) -> list[tuple[RunningEpisode, Trace]]:
        written = []
        for running, trace in shown:
            if (nudge := nudges.get(trace)) and nudge.turn == len(turns[trace]):
                starts[trace] = len(trace.tokens)
                if _write_call(policy, running, trace, nudge):
                    nudged[trace] = nudge.turn
                    written.append((running, trace))
        step_and_show(written)
        return _unfinished(shown)

    unfinished = past_nudges(_show_all(policy, everyone))
    waiting: list[tuple[RunningEpisode, Trace]] = []  # for memory. Their keys and values are worked out again
    sampling: dict[Trace, RunningEpisode] = {}  # a server goes on with these while the others' tools run
    while unfinished or waiting or sampling:
        if not unfinished:
            unfinished, waiting = waiting, []
        count = _count_that_fits(engine, [trace for _, trace in unfinished])
        unfinished, waiting = unfinished[:count], unfinished[count:] + waiting
        for running, trace in unfinished:
            trace.tokens += begun
            starts[trace] = len(trace.tokens)
            sampling[trace] = running
        written = engine.advance([trace for _, trace in unfinished])
        unfinished = past_nudges(step_and_show([(sampling.pop(trace), trace) for trace in written]))
    rollouts = []
    for running, trace in everyone:
        is_cut_off = bool(turns[trace]) and trace.tokens[turns[trace][-1][-1]] != policy.chat.end_of_turn
        episode = running.episode(len(trace.tokens), is_cut_off)
        rollouts.append(Rollout(episode, trace, turns[trace], nudged.get(trace)))
    return rollouts


def _write_call(policy: Prompter, running: RunningEpisode, trace: Trace, nudge: Nudge) -> bool:
    """Whether it had a call that fits a turn. Its tokens are not sampled, so they have no log-probability."""
    try:
        turn = nudge.write(running, nudge.tool, random.Random(nudge.seed))
    except EPISODE_FAILURES:
        return False  # the policy's own call will meet the failure, if it matters
    if not turn or len(tokens := policy.reply(turn)) > policy.turn_tokens:
        return False
    trace.add_targets(tokens)
    trace.logprobs += [math.nan] * len(tokens)
    trace.entropies += [math.nan] * len(tokens)
    return True


def _count_that_fits(engine: Engine, traces: list[Trace]) -> int:
    """Of the first traces. One always plays."""
    if engine.fits(traces):
        return len(traces)
    return bisect(range(1, len(traces)), False, key=lambda count: not engine.fits(traces[:count])) or 1


def _show_all(policy: Prompter, unfinished: list[tuple[RunningEpisode, Trace]]) -> list[tuple[RunningEpisode, Trace]]:
    """Add each episode's observation to its trace, and return those that are still going."""
    with stopwatch.stage("tools"):
        unfinished = _unfinished(unfinished)
        rendered = render_all(frame for running, _ in unfinished for frame in running.observation.frames)
        for running, trace in unfinished:
            try:
                _show(policy, running, trace, rendered)
            except VideoError as error:
                running.fail(error)
    return _unfinished(unfinished)


def _step_all(
    setup: EnvSetup, all_running: list[RunningEpisode], turns: list[str], on_step: Callable[[Step], None]
) -> None:
    def step(pair: tuple[RunningEpisode, str]) -> None:
        running, turn = pair
        try:
            on_step(running.step(turn))
        except EPISODE_FAILURES as error:
            running.fail(error)

    models = setup.settings.perception
    threads = models.concurrency if split_endpoint(models.observer) else 1  # only where calls wait for a server
    side_by_side(step, list(zip(all_running, turns, strict=True)), threads)


def _unfinished(unfinished: list[tuple[RunningEpisode, Trace]]) -> list[tuple[RunningEpisode, Trace]]:
    return [(running, trace) for running, trace in unfinished if running.stop is None]


def _show(policy: Prompter, running: RunningEpisode, trace: Trace, rendered: Rendered) -> None:
    """Add the observation to the trace, always leaving room to ask for an answer and to get it."""
    turn = policy.turn_tokens
    tokens_left = policy.context_tokens - len(trace.tokens) - turn
    last_resort = len(policy.chat.result([f"Error: {NO_ROOM}\n{ANSWER_NOW}"], after=-1)) + turn
    observation = running.observation
    tokens = policy.tokens_to_show(trace, observation, rendered)
    if len(tokens) + (0 if running.must_answer else last_resort) > tokens_left:
        final = observation if running.must_answer else with_request_for_answer(observation)
        fits = len(policy.tokens_to_show(trace, final, rendered)) <= tokens_left
        if not fits and not running.steps:
            running.stop = Stop.CONTEXT
            return
        running.ask_for_answer(withhold_result=not fits)
        tokens = policy.tokens_to_show(trace, running.observation, rendered)
    trace.tokens += tokens
