"""The loop: show each episode its observation, sample a turn for all of them at once, and step."""

import random
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from vsrl.agent.policy import Policy, Rendered
from vsrl.endpoint_name import split_endpoint
from vsrl.envs import Environment, Investigation
from vsrl.envs.investigation import ANSWER_NOW, NO_ROOM, with_request_for_answer
from vsrl.errors import EPISODE_FAILURES, VideoError
from vsrl.models import CachedSampler, Sampler, Trace
from vsrl.records import Episode, Step, Stop, Task
from vsrl.stopwatch import stopwatch
from vsrl.video import render_all


@dataclass(frozen=True)
class Turn:
    start: int  # of its tokens in the trace
    end: int
    before: Investigation  # a copy of the episode as the turn found it


@dataclass(frozen=True)
class Rollout:
    episode: Episode
    trace: Trace
    turns: list[Turn]


def roll_out(
    policy: Policy,
    tasks: Sequence[Task],
    temperature: float = 0,
    seeds: Sequence[str] | None = None,
    max_steps: int | None = None,
    network: Any = None,
    sampler_class: Callable[..., Sampler] = CachedSampler,
    on_step: Callable[[Step], None] = lambda step: None,
    top_k: int | None = None,
) -> list[Rollout]:
    """Play one episode for each task. An episode's samples depend on its seed, and not on the batch.

    With no seeds, each is its task's id and its place in the batch, so copies of a task differ.
    """
    environment = policy.environment
    sampler = sampler_class(policy.vlm, network or policy.vlm.network, temperature, policy.turn_tokens, top_k)
    seeds = seeds or [f"{task.id} {index}" for index, task in enumerate(tasks)]
    with stopwatch.stage("tools"):
        playing = everyone = [
            (Investigation(environment, task, max_steps), Trace(rng=random.Random(seed)))
            for task, seed in zip(tasks, seeds, strict=True)
        ]
    turns: dict[Trace, list[Turn]] = {trace: [] for _, trace in everyone}
    while playing := show_all(policy, playing):
        written = sampler.write_turns([trace for _, trace in playing])
        with stopwatch.stage("tools"):
            for (investigation, trace), ids in zip(playing, written, strict=True):
                turns[trace].append(Turn(len(trace.tokens) - len(ids), len(trace.tokens), investigation.fork()))
            _step_all(environment, [each for each, _ in playing], list(map(policy.chat.read, written)), on_step)
    return [Rollout(investigation.episode(len(trace.tokens)), trace, turns[trace]) for investigation, trace in everyone]


def show_all(policy: Policy, playing: list[tuple[Investigation, Trace]]) -> list[tuple[Investigation, Trace]]:
    """Add each episode's observation to its trace, and return those that are still going."""
    with stopwatch.stage("tools"):
        playing = _unfinished(playing)
        rendered = render_all(frame for investigation, _ in playing for frame in investigation.observation.frames)
        for investigation, trace in playing:
            try:
                _show(policy, investigation, trace, rendered)
            except VideoError as error:
                investigation.fail(error)
    return _unfinished(playing)


def _step_all(
    environment: Environment, investigations: list[Investigation], turns: list[str], on_step: Callable[[Step], None]
) -> None:
    def step(investigation: Investigation, turn: str) -> None:
        try:
            on_step(investigation.step(turn))
        except EPISODE_FAILURES as error:
            investigation.fail(error)

    models = environment.settings.perception
    with ThreadPoolExecutor(models.concurrency) as pool:  # side by side only where calls wait for a server
        list((pool.map if split_endpoint(models.observer) else map)(step, investigations, turns))


def _unfinished(playing: list[tuple[Investigation, Trace]]) -> list[tuple[Investigation, Trace]]:
    return [(investigation, trace) for investigation, trace in playing if investigation.stop is None]


def _show(policy: Policy, investigation: Investigation, trace: Trace, rendered: Rendered) -> None:
    """Add the observation to the trace, always leaving room to ask for an answer and to get it."""
    turn = policy.turn_tokens
    room = policy.context_tokens - len(trace.tokens) - turn
    last_resort = len(policy.chat.result([f"Error: {NO_ROOM}\n{ANSWER_NOW}"], after=-1)) + turn
    observation = investigation.observation
    tokens = policy.tokens_to_show(trace, observation, rendered)
    if len(tokens) + (0 if investigation.must_answer else last_resort) > room:
        final = observation if investigation.must_answer else with_request_for_answer(observation)
        fits = len(policy.tokens_to_show(trace, final, rendered)) <= room
        if not fits and not investigation.steps:
            investigation.stop = Stop.CONTEXT
            return
        investigation.ask_for_answer(withhold_result=not fits)
        tokens = policy.tokens_to_show(trace, investigation.observation, rendered)
    trace.tokens += tokens
