"""Scoring of episodes. A reward is a function of a task and a finished episode."""

from vsrl.rewards.judges import judged_answer, judged_steps
from vsrl.rewards.looks import evidence, evidence_seen, look_overlap
from vsrl.rewards.outcome import accuracy, overlap
from vsrl.rewards.process import economy, no_repeats, strict_format, valid_format

__all__ = ["accuracy", "economy", "evidence", "judged_answer", "judged_steps", "look_overlap", "no_repeats"]
__all__ += ["evidence_seen", "overlap", "strict_format", "valid_format"]
