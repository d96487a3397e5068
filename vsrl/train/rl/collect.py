"""The first step of reinforcement learning: play groups of episodes, and score them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from vsrl.agent.rollout import Rollout, Seed
from vsrl.records import Episode, Task
from vsrl.rewards.rubric import Rubric, Scores
from vsrl.support import VideoError

RollOut = Callable[[list[Task], list[Seed]], list[Rollout]]  # one episode for each task, from its seed
ProcessReward = Callable[[Episode], float]
Plan = Mapping[int, tuple[Task, list[Seed]]]  # for each group, its task and the seeds of its episodes


@dataclass(frozen=True)
class Group:
    """Episodes of one task. Where ranks divide a group, this is one rank's part."""

    rollouts: list[Rollout]
    scores: list[Scores | None]  # None for an episode that says nothing about the policy
    gains: list[float]  # of the process reward


def collect(roll_out: RollOut, rubric: Rubric, plan: Plan, process: ProcessReward | None = None) -> dict[int, Group]:
    """All are played at once."""
    tasks = [task for task, seeds in plan.values() for _ in seeds]
    rollouts = roll_out(tasks, [seed for _, seeds in plan.values() for seed in seeds])
    episodes = [rollout.episode for rollout in rollouts]
    scores = rubric.score_played(episodes)
    gains = [_process_reward_of(x, process) if process and y else 0.0 for x, y in zip(episodes, scores, strict=True)]
    groups = {}
    start = 0
    for number, (_, seeds) in plan.items():
        own = slice(start, start + len(seeds))
        groups[number] = Group(rollouts[own], scores[own], gains[own])
        start = own.stop
    return groups


def _process_reward_of(episode: Episode, reward: ProcessReward) -> float:
    try:
        return reward(episode)
    except VideoError:  # gone since the policy saw it. The next episodes will name it
        return 0.0
