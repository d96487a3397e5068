"""How the policy went about it. Each is from 0 to 1."""

import json
import re

from vsrl.records import Episode, Stop, Task
from vsrl.rewards.outcome import accuracy, final_answer

_FORGED_OBSERVATION = re.compile(
    r"^\W{0,4}(?:observation|result|error|tool|user)\W{0,2}:|</?tool_response>|^[\d.]+s: ?(?:\[|<|$)",
    re.IGNORECASE | re.MULTILINE,
)


def valid_format(task: Task, episode: Episode) -> float:
    """The share of turns that make a good call or give one clear answer, and do not speak for the environment."""
    valid = [step.error is None and not _FORGED_OBSERVATION.search(step.action) for step in episode.steps]
    if not valid:
        return 0.0
    valid[-1] &= episode.stop is Stop.ANSWERED and final_answer(task, episode) is not None
    return sum(valid) / len(valid)


def no_repeats(task: Task, episode: Episode) -> float:
    """The share of calls that bring something new. Two equal calls to `play` do, and two ways to one frame do not."""
    outcomes = [
        step.observation.frames or json.dumps([step.tool, step.arguments, step.result, step.error], sort_keys=True)
        for step in episode.steps
        if step.tool and step.observation
    ]
    return len(set(outcomes)) / len(outcomes) if outcomes else 1.0


def economy(task: Task, episode: Episode) -> float:
    """The share of the steps and frames that were left. Only a right answer earns it, or giving up would pay."""
    frames = len(episode.frames) - len(episode.opening.frames)
    spent = (len(episode.steps) - 1) / max(episode.max_steps, 1), frames / max(episode.environment["max_frames"], 1)
    return accuracy(task, episode) * max(1 - sum(spent) / 2, 0)
