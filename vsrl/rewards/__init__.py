"""Scoring of episodes. A reward is a function of a task and a finished episode."""

from collections.abc import Callable

from vsrl.config import import_function, unknown
from vsrl.errors import InputError
from vsrl.records import Episode, Task
from vsrl.rewards.outcome import accuracy, final_answer

__all__ = ["Reward", "accuracy", "final_answer", "load_reward"]

Reward = Callable[[Task, Episode], float]

BUILT_IN: dict[str, Reward] = {"accuracy": accuracy}


def load_reward(name: str) -> Reward:
    if name not in BUILT_IN and ":" not in name and "." not in name:
        raise InputError(f"{unknown('reward', name, BUILT_IN)} (name your own as file.py:function)")
    return BUILT_IN.get(name) or import_function(name)
