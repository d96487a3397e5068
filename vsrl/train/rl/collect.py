"""The first step of reinforcement learning: play groups of episodes, and score them."""

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from vsrl.agent.rollout import Rollout, Seed
from vsrl.records import Episode, Observation, Task
from vsrl.rewards.rubric import Rubric, Scores
from vsrl.search.expert import Gain
from vsrl.search.proposals import without_request
from vsrl.support import VideoError

RollOut = Callable[[list[Task], list[Seed]], list[Rollout]]  # one episode for each task, from its seed
Plan = Mapping[int, tuple[Task, list[Seed]]]  # for each group, its task and the seeds of its episodes


@dataclass(frozen=True)
class Group:
    """Episodes of one task. Where ranks divide a group, this is one rank's part."""

    rollouts: list[Rollout]
    scores: list[Scores | None]  # None for an episode that says nothing about the policy
    gains: list[float]  # the reader's, from each episode's best result


def branching_seeds(group: str, index: int, size: int) -> Seed:
    """A group is a binary tree: each half of it shares a first turn, each quarter a second, and so on."""
    widths = [max(size >> turn, 1) for turn in range(1, max(size.bit_length(), 2))]
    return tuple(f"{group} turn {turn} branch {index // width}" for turn, width in enumerate(widths))


def collect(roll_out: RollOut, rubric: Rubric, plan: Plan, gain: Gain | None = None) -> dict[int, Group]:
    """All are played at once."""
    tasks = [task for task, seeds in plan.values() for _ in seeds]
    rollouts = roll_out(tasks, [seed for _, seeds in plan.values() for seed in seeds])
    episodes = [rollout.episode for rollout in rollouts]
    scores = rubric.score_played(episodes)
    gains = [best_gain(x, gain) if gain and each else 0.0 for x, each in zip(episodes, scores, strict=True)]
    groups = {}
    start = 0
    for number, (_, seeds) in plan.items():
        own = slice(start, start + len(seeds))
        groups[number] = Group(rollouts[own], scores[own], gains[own])
        start = own.stop
    return groups


def best_gain(episode: Episode, gain: Gain) -> float:
    """A call's process reward is what it adds to the best gain so far, so those of an episode add up to this."""
    results = [without_request(step.observation) for step in episode.steps if step.observation and not step.error]
    gains = [0.0]
    with contextlib.suppress(VideoError):  # gone since the policy saw it. The next episodes will name it
        for result in (Observation(frames=episode.opening.frames), *results):
            gains.append(gain(episode.task, result))
    return max(gains)
