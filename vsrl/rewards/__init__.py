"""Scoring of episodes. A reward is a function of a task and a finished episode."""

from vsrl.rewards.judges import judged_answer, judged_steps
from vsrl.rewards.looks import evidence
from vsrl.rewards.outcome import accuracy, overlap
from vsrl.rewards.process import economy, no_repeats, valid_format

__all__ = ["accuracy", "economy", "evidence", "judged_answer", "judged_steps", "no_repeats", "overlap", "valid_format"]
