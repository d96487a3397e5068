"""How the policy went about it. Each but `economy` is from 0 to 1."""

import json

from vsrl.protocols.replies import forges_a_result
from vsrl.records import Episode, Step, Stop, Task
from vsrl.rewards.cost import PRICE, after_calls
from vsrl.rewards.outcome import accuracy, final_answer


def valid_format(task: Task, episode: Episode) -> float:
    """The share of turns that make a good call or give one clear answer, and do not speak for the environment."""
    valid = [step.error is None and _is_well_formed(step) for step in episode.steps]
    if not valid:
        return 0.0
    valid[-1] &= episode.stop is Stop.ANSWERED and final_answer(task, episode) is not None
    return sum(valid) / len(valid)


def strict_format(task: Task, episode: Episode) -> float:
    """1 if it answers, and every turn is written as the protocol asks, whether or not its calls succeed."""
    are_read = all(step.tool or step.error is None for step in episode.steps)
    return float(episode.stop is Stop.ANSWERED and are_read and all(map(_is_well_formed, episode.steps)))


def no_repeats(task: Task, episode: Episode) -> float:
    """The share of calls that bring something new. Two equal calls to `play` do, and two ways to one frame do not."""
    outcomes = {
        call.observation.frames or json.dumps([call.tool, call.arguments, call.result, call.error], sort_keys=True)
        for call in episode.calls
        if call.observation and not call.is_repeat
    }
    return len(outcomes) / episode.tool_calls if episode.tool_calls else 1.0


def economy(task: Task, episode: Episode) -> float:
    """About -1 for each call before a right answer, so its weight is PRICE. All the frames count as one more call."""
    frames = (len(episode.frames) - len(episode.opening.frames)) / max(episode.environment["max_frames"], 1)
    right = accuracy(task, episode)
    return (after_calls(right, episode.tool_calls + frames) - right) / PRICE


def _is_well_formed(step: Step) -> bool:
    return step.flaw is None and not forges_a_result(step.action)
