"""How likely the known answer is at each point of a group's episodes, and after calls that none of them made.

This needs no evidence, grader or judge: a look is good if it makes the answer likelier.
"""

import math
import random
from dataclasses import dataclass
from typing import Any

import torch

from vsrl.agent import Policy, Rollout
from vsrl.agent.rollout import show_all
from vsrl.envs import Investigation
from vsrl.envs.actions import Answer, write_action
from vsrl.envs.random_calls import random_call
from vsrl.errors import EPISODE_FAILURES
from vsrl.models import Token, Trace, score
from vsrl.records import Task
from vsrl.stopwatch import stopwatch

Calls = tuple[str, ...]  # the turns that lead to a point of an episode


@dataclass(frozen=True)
class Point:
    """A point of an episode at which the policy is about to write a turn."""

    investigation: Investigation
    tokens: list[Token]
    turns: list[range]  # where the earlier turns are in `tokens`

    @property
    def calls(self) -> Calls:
        return tuple(step.action for step in self.investigation.steps)

    @property
    def is_clean(self) -> bool:
        return all(step.result is not None for step in self.investigation.steps)


@dataclass(frozen=True)
class Ending:
    """The known answer, given at a point."""

    point: Point
    trace: Trace  # whose targets are the answer's own tokens, without the label before them
    likelihood: float  # from 0 to 1


def points_of(rollouts: list[Rollout]) -> list[Point]:
    """Each once, however many of the episodes pass through it."""
    points: dict[Calls, Point] = {}
    for rollout in rollouts:
        spans = [range(turn.start, turn.end) for turn in rollout.turns]
        for index, turn in enumerate(rollout.turns):
            point = Point(turn.before, rollout.trace.tokens[: turn.start], spans[:index])
            points.setdefault(point.calls, point)
    return list(points.values())


def take_detours(policy: Policy, points: list[Point], count: int, rng: random.Random) -> list[Point]:
    """New points, each one random call on from a given one. Each tool is tried at each depth before any is again."""
    open_points = [point for point in points if point.is_clean and not point.investigation.must_answer]
    depths = sorted({len(point.turns) for point in open_points})
    plans = [(depth, tool) for depth in depths for tool in policy.environment.tools.values()]
    rng.shuffle(plans)
    known, detours = {point.calls for point in points}, list[tuple[Investigation, Trace, list[range]]]()
    for depth, tool in plans * 2:
        if len(detours) == count:
            break
        origin = rng.choice([point for point in open_points if len(point.turns) == depth])
        try:
            turn = random_call(origin.investigation, rng, [tool])
            if turn is None or (*origin.calls, turn) in known:
                continue
            investigation = origin.investigation.fork()
            investigation.step(turn)
        except EPISODE_FAILURES:  # the group's own episodes name a video or a server that fails
            continue
        known.add((*origin.calls, turn))
        reply = policy.chat.reply(turn)
        if len(reply) <= policy.turn_tokens:
            span = range(len(origin.tokens), len(origin.tokens) + len(reply))
            detours.append((investigation, Trace(origin.tokens + reply), [*origin.turns, span]))
    show_all(policy, [(investigation, trace) for investigation, trace, _ in detours])
    return [
        Point(investigation, trace.tokens, turns) for investigation, trace, turns in detours if not investigation.stop
    ]


def retrace(policy: Policy, task: Task, calls: Calls) -> Point | None:
    """The point that these calls lead to, unless one of them fails this time."""
    investigation, trace, turns = Investigation(policy.environment, task), Trace(), []
    for turn in calls:
        if not show_all(policy, [(investigation, trace)]):
            return None
        reply = policy.chat.reply(turn)
        turns.append(range(len(trace.tokens), len(trace.tokens) + len(reply)))
        trace.tokens += reply
        try:
            investigation.step(turn)
        except EPISODE_FAILURES:
            return None
    is_going = show_all(policy, [(investigation, trace)])
    point = Point(investigation, trace.tokens, turns)
    return point if is_going and point.is_clean else None


def answer_at(policy: Policy, point: Point, answer: str) -> Trace:
    """The point's tokens and then the answer, whose own tokens are the targets."""
    reply, blank = _reply(policy, answer), _reply(policy, "")
    label = next((index for index, token in enumerate(blank) if reply[index] != token), len(blank) - 1)
    trace = Trace(point.tokens + reply[:label])
    trace.add_targets(reply[label:][: policy.turn_tokens])
    return trace


@torch.no_grad()
def end_at(policy: Policy, network: Any, points: list[Point], answer: str) -> dict[Calls, Ending]:
    """One pass for all the points, which share their beginnings."""
    traces = [answer_at(policy, point, answer) for point in points]
    with stopwatch.stage("likelihood"), policy.vlm.cpu_linears.in_use():
        logprobs = score(policy.vlm, network, traces).logprobs.view(len(points), -1)
    # A geometric mean, so that long answers are on the scale of short ones. What closes any answer is not counted.
    length = max(len(_reply(policy, answer)) - len(_reply(policy, "")), 1)
    likelihoods = [math.exp(total / min(length, policy.turn_tokens)) for total in logprobs.sum(-1).tolist()]
    return {ending.point.calls: ending for ending in map(Ending, points, traces, likelihoods)}


def _reply(policy: Policy, answer: str) -> list[int]:
    return policy.chat.reply(write_action(policy.environment.settings.dialect, "", Answer(answer)))
