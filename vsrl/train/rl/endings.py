"""How likely the known answer is at each point of a group's episodes, and after calls that none of them made.

This needs no evidence, grader or judge: a look is good if it makes the answer likelier.
"""

import math
import random
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch

from vsrl.agent import Policy, Rollout
from vsrl.agent.rollout import show_all
from vsrl.envs import RunningEpisode
from vsrl.envs.actions import Answer, write_action
from vsrl.envs.random_calls import numbers_in, random_call
from vsrl.models import Token, Trace, score
from vsrl.records import Task
from vsrl.support import EPISODE_FAILURES
from vsrl.support.stopwatch import stopwatch

# A call that adds nothing is a loss. Frames cost too, or a scan would stand in for every seek.
CALL_DISCOUNT, FRAME_DISCOUNT = 0.91, 0.95
GUESS_PRIOR = 0.75  # of a call with a number from nowhere, which is the likelier to have paid by luck
SURE_ENOUGH = 0.8  # greedy decoding gives such an answer already, so a look that only adds certainty is wasted
MOVED_WEIGHT = 4  # of a point as a detour's origin, if its last call moved in the video: the next sees something new
TRIES_A_HINT = 3  # the others may be known already, or fail

Calls = tuple[str, ...]  # the turns that lead to a point of an episode


@dataclass(frozen=True)
class Point:
    """A point of an episode at which the policy is about to write a turn."""

    running: RunningEpisode
    tokens: list[Token]
    turns: list[range]  # where the earlier turns are in `tokens`

    @property
    def calls(self) -> Calls:
        return tuple(step.action for step in self.running.steps)

    @property
    def is_clean(self) -> bool:
        return all(step.result is not None for step in self.running.steps)

    @property
    def discount(self) -> float:
        steps = self.running.steps
        frames = sum(len(step.observation.frames) for step in steps if step.observation)
        return CALL_DISCOUNT ** len(steps) * FRAME_DISCOUNT**frames

    @property
    def prior(self) -> float:
        """The discount, and less again for each call with a number that the policy had not been shown."""
        prior = self.discount
        shown = {0, *numbers_in(self.running.opening.as_text())}
        for step in self.running.steps:
            given = {abs(value) for value in step.arguments.values() if isinstance(value, int | float)}
            if given.intersection(numbers_in(step.action)) - shown:  # a default is not written, and is no guess
                prior *= GUESS_PRIOR
            shown.update(numbers_in(step.observation.as_text()) if step.observation else ())
        return prior


@dataclass(frozen=True)
class Ending:
    """The known answer, given at a point."""

    point: Point
    trace: Trace  # whose targets are the answer's own tokens, without the label before them
    likelihood: float  # from 0 to 1

    @property
    def worth(self) -> float:
        return min(self.likelihood / SURE_ENOUGH, 1) * self.point.discount


def points_of(rollouts: list[Rollout]) -> list[Point]:
    """Each once, however many of the episodes pass through it."""
    points: dict[Calls, Point] = {}
    for rollout in rollouts:
        spans = [range(turn.start, turn.end) for turn in rollout.turns]
        for index, turn in enumerate(rollout.turns):
            point = Point(turn.before, rollout.trace.tokens[: turn.start], spans[:index])
            points.setdefault(point.calls, point)
    return list(points.values())


def take_detours(
    policy: Policy, points: list[Point], count: int, rng: random.Random, trials: Mapping[Calls, int], tried: set[Calls]
) -> list[Point]:
    """New points, each one random call on from a given one. Each tool is drawn at each depth before any is again.

    Points that came up in many `trials` of like questions are the likeliest origins, whatever they were worth: a first
    call may pay only with a second. Paths that have been `tried` are passed over.
    """
    open_points = [point for point in points if point.is_clean and not point.running.must_answer]
    depths = sorted({len(point.turns) for point in open_points})
    plans = [(depth, tool) for depth in depths for tool in policy.setup.tools.values()]
    plans.sort(key=lambda plan: rng.random() * max(plan[0], 1))  # short paths are the likeliest to be needed
    cursors = {point.calls: point.running.cursor for point in points}
    known = {*cursors, *tried}
    detours = list[tuple[RunningEpisode, Trace, list[range]]]()

    def weight_of(calls: Calls) -> float:
        return (1 if cursors[calls] == cursors[calls[:-1]] else MOVED_WEIGHT) * (trials.get(calls, 0) + 1)

    for depth, tool in plans * 2:
        if len(detours) == count:
            break
        origins = [point for point in open_points if len(point.turns) == depth]
        [origin] = rng.choices(origins, [weight_of(each.calls) for each in origins])
        try:
            turn = random_call(origin.running, rng, [tool])
            if turn is None or (*origin.calls, turn) in known:
                continue
            running = origin.running.fork()
            running.step(turn)
        except EPISODE_FAILURES:  # the group's own episodes name a video or a server that fails
            continue
        known.add((*origin.calls, turn))
        reply = policy.reply(turn)
        if len(reply) <= policy.turn_tokens:
            span = range(len(origin.tokens), len(origin.tokens) + len(reply))
            detours.append((running, Trace(origin.tokens + reply), [*origin.turns, span]))
    show_all(policy, [(running, trace) for running, trace, _ in detours])
    return [Point(running, trace.tokens, turns) for running, trace, turns in detours if not running.stop]


def take_hints(policy: Policy, points: list[Point], hints: list[Calls], count: int) -> list[Point]:
    """The new points on the way of the first `count` hints that lead somewhere new."""
    known = {point.calls for point in points}
    found: list[Point] = []
    for calls in hints[: TRIES_A_HINT * count]:
        if count and calls not in known and (way := retrace(policy, points[0].running.task, calls)):
            found += [point for point in way if point.calls not in known]
            known |= {point.calls for point in way}
            count -= 1
    return found


def retrace(policy: Policy, task: Task, calls: Calls) -> list[Point]:
    """The point after each of these calls, and the one before them. Empty if a call fails this time."""
    running = RunningEpisode(policy.setup, task)
    trace = Trace()
    points: list[Point] = []
    turns: list[range] = []
    for turn in (*calls, None):
        if not show_all(policy, [(running, trace)]):
            return []
        points.append(Point(running.fork(), list(trace.tokens), list(turns)))
        if turn is None or not points[-1].is_clean:
            break
        reply = policy.reply(turn)
        turns.append(range(len(trace.tokens), len(trace.tokens) + len(reply)))
        trace.tokens += reply
        try:
            running.step(turn)
        except EPISODE_FAILURES:
            return []
    return points if points[-1].is_clean else []


def answer_at(policy: Policy, point: Point, answer: str) -> Trace:
    """The point's tokens and then the answer, whose own tokens are the targets."""
    reply = _reply(policy, answer)
    blank = _reply(policy, "")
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
    return policy.reply(write_action(policy.setup.settings.dialect, "", Answer(answer)))
