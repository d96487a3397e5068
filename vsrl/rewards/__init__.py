"""Scoring of episodes. A reward is a function of a task and a finished episode."""

from vsrl.rewards.outcome import accuracy, final_answer

__all__ = ["accuracy", "final_answer"]
