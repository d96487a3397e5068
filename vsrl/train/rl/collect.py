"""The first step of reinforcement learning: play groups of episodes, and score them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from vsrl.agent.rollout import Rollout, Seed
from vsrl.records import Task
from vsrl.rewards.rubric import Rubric, Scores

RollOut = Callable[[list[Task], list[Seed]], list[Rollout]]  # one episode for each task, from its seed
Assignments = Mapping[int, tuple[Task, list[Seed]]]  # for each group, its task and the seeds of its episodes


@dataclass(frozen=True)
class Group:
    """Episodes of one task. Where ranks divide a group, this is one rank's part."""

    rollouts: list[Rollout]
    scores: list[Scores | None]  # None for an episode that says nothing about the policy


def collect(roll_out: RollOut, rubric: Rubric, assignments: Assignments) -> dict[int, Group]:
    """All are played at once."""
    tasks = [task for task, seeds in assignments.values() for _ in seeds]
    rollouts = roll_out(tasks, [seed for _, seeds in assignments.values() for seed in seeds])
    scores = rubric.score_played([rollout.episode for rollout in rollouts])
    groups = {}
    start = 0
    for number, (_, seeds) in assignments.items():
        own = slice(start, start + len(seeds))
        groups[number] = Group(rollouts[own], scores[own])
        start = own.stop
    return groups
