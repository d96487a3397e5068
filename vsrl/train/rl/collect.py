"""The first step of reinforcement learning: play groups of episodes, score them, and look for better ones."""

import math
import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from vsrl.agent import Policy, Rollout
from vsrl.models import Trace
from vsrl.records import Task
from vsrl.rewards.rubric import Rubric, Scores, is_right
from vsrl.support.stopwatch import stopwatch
from vsrl.train.options import LearningOptions
from vsrl.train.rl.demonstrations import Demonstrations
from vsrl.train.rl.endings import Calls, Ending, end_at, points_of, take_detours, take_hints
from vsrl.train.rl.experience import Recalled, estimate_worths, most_promising, well_tried

RollOut = Callable[[list[Task], list[str]], list[Rollout]]  # one episode for each task, from its seed


@dataclass(frozen=True)
class Group:
    """Episodes of one task. Where ranks divide a group, this is one rank's part."""

    rollouts: list[Rollout]
    scores: list[Scores | None]  # None for an episode that says nothing about the policy
    endings: dict[Calls, Ending]  # empty unless the options ask for likelihoods
    estimates: dict[Calls, float]  # of the worth of each ending, with less luck in them
    tried: set[Calls]  # on similar questions
    demonstration: Trace | None = None  # of the task, if some episode was wrong


def collect(
    policy: Policy,
    network: Any,
    roll_out: RollOut,
    rubric: Rubric,
    plan: Mapping[int, tuple[Task, list[str]]],
    options: LearningOptions,
    recall: Callable[[Task], Recalled] = lambda task: {},
    demonstrations: Demonstrations | None = None,
) -> dict[int, Group]:
    """`plan` gives each group its task, and a seed for each episode. All are played at once."""
    tasks = [task for task, seeds in plan.values() for _ in seeds]
    rollouts = roll_out(tasks, [seed for _, seeds in plan.values() for seed in seeds])
    scores = rubric.score_played([rollout.episode for rollout in rollouts])
    groups = {}
    start = 0
    for number, (task, seeds) in plan.items():
        own = slice(start, start + len(seeds))
        played = [rollout for rollout, each in zip(rollouts[own], scores[own], strict=True) if each is not None]
        endings, demonstration = {}, None
        recalled = recall(task)
        tried = well_tried(recalled)
        wrong = share_wrong(rollouts[own], scores[own])
        if demonstrations and task in demonstrations:
            demonstration = demonstrations.of(task) if wrong else None
        elif played and options.needs_likelihoods:
            points = points_of(played)
            with stopwatch.stage("tools"):
                hints = most_promising(recalled)
                points += take_hints(policy, points, hints, math.ceil(options.analogies * wrong) or 1)
                count = math.ceil(options.detours * wrong)
                rng = random.Random(seeds[0])
                trials = {calls: tally.trials for calls, tally in recalled.items()}
                points += take_detours(policy, points, count, rng, trials, tried)
            endings = end_at(policy, network, points, str(task.answer))
        estimates = estimate_worths(endings, recalled)
        groups[number] = Group(rollouts[own], scores[own], endings, estimates, tried, demonstration)
        start = own.stop
    return groups


def share_wrong(rollouts: list[Rollout], scores: list[Scores | None]) -> float:
    """Of the episodes that have scores."""
    pairs = zip(rollouts, scores, strict=True)
    return fmean([not is_right(rollout.episode, each) for rollout, each in pairs if each is not None] or [0])
