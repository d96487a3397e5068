"""`vsrl compare`: the difference between two policies on the same tasks."""

import logging
import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from scipy.special import stdtrit

from vsrl.eval.options import CompareOptions
from vsrl.eval.results import EPISODES, REPORT, SCORES, costs_table
from vsrl.records import Episode, Task, read_episodes
from vsrl.records.matching import match_tasks
from vsrl.rewards.outcome import fair_accuracy
from vsrl.support import InputError, read_json, read_jsonl
from vsrl.video.copies import originals

Outcomes = dict[str, tuple[Task, float | None]]  # by id: the task, 1 if it was right, and None if that was not measured

# What is compared, or what only says where a file was.
_MAY_DIFFER = {"model", "weights", "predictions", "tasks", "videos", "rewards", "judge"}

log = logging.getLogger(__name__)


def compare(options: CompareOptions) -> None:
    folders = [path.parent if path.is_file() else path for path in (options.before, options.after)]
    before, after = reports = [read_json(folder / REPORT) for folder in folders]
    if any("protocol" not in report for report in reports):
        raise InputError(f"{folders[0]} and {folders[1]} must each hold an evaluation")
    paired = paired_gain(*(outcomes_in(folder, without_cut_off=True) for folder in folders))
    print(costs_table({f"before: {folders[0]}": before, f"after: {folders[1]}": after}))
    if paired["left_out"]:
        print(f"\nLeft out {paired['left_out']} of the tasks, for failing or being cut off in either evaluation.")
    gain, low, high = (100 * each for each in (paired["gain"], *paired["ci95"]))
    verdict = "which includes" if low <= 0 <= high else "which excludes"
    print(f"\n{gain:+.1f} points, with a paired 95% interval of {low:+.1f} to {high:+.1f}, {verdict} zero.")
    if differences := protocol_differences(before["protocol"], after["protocol"]):
        log.warning(f"Warning: the protocols differ, in {', '.join(differences)}.")


def outcomes(episodes: Sequence[Episode], without_cut_off: bool = False) -> Outcomes:
    """A failed episode says nothing about the policy, and nor does one that was stopped before its answer."""

    def right(episode: Episode) -> float | None:
        score = fair_accuracy(episode.task, episode)
        return None if episode.failure or (without_cut_off and episode.is_cut_off and not score) else score

    return {x.task.id: (x.task, right(x)) for x in episodes if x.task.answer is not None}


def outcomes_in(folder: Path, without_cut_off: bool = False) -> Outcomes:
    """With the judge's verdicts, if it gave any."""
    found = outcomes(read_episodes(folder / EPISODES), without_cut_off)
    if read_json(folder / REPORT).get("judged_accuracy") is None:
        return found
    judged = {row["id"]: row.get("judged_right") for _, row in read_jsonl(folder / SCORES)}
    return {id: (task, None if right is None else float(bool(judged[id]))) for id, (task, right) in found.items()}


def same_tasks(first: Outcomes, second: Outcomes) -> dict[str, str]:
    """The id of each of the first tasks among the second. Empty unless they are the same tasks."""
    ids = match_tasks([task for task, _ in first.values()], [task for task, _ in second.values()])
    return ids if len(ids) == len(first) == len(second) else {}


def paired_gain(before: Outcomes, after: Outcomes) -> dict[str, Any]:
    """The gain in accuracy, with a 95% interval in which the questions about one video, or its copies, are one draw."""
    if not (old_ids := same_tasks(after, before)):
        raise InputError("only evaluations of the same tasks, with answers, can be compared")
    by_video: defaultdict[str, list[float]] = defaultdict(list)
    original = originals(task.video for task, _ in after.values())
    for id, (task, right) in after.items():
        if right is not None and (right_before := before[old_ids[id]][1]) is not None:
            by_video[original[task.video]].append(right - right_before)
    pairs = sum(map(len, by_video.values()))
    gain = sum(map(sum, by_video.values())) / max(pairs, 1)
    videos = len(by_video)
    figures = {"gain": gain, "left_out": len(after) - pairs}
    if videos < 2:
        return figures | {"ci95": [-1.0, 1.0]}
    squares = sum((sum(gains) - gain * len(gains)) ** 2 for gains in by_video.values()) * videos / (videos - 1)
    # As if one more task were gained and one lost, or a few tasks that happen to agree would look like certainty.
    half = float(stdtrit(videos - 1, 0.975)) * math.sqrt(squares + 2) / pairs
    return figures | {"ci95": [max(gain - half, -1.0), min(gain + half, 1.0)]}


def protocol_differences(first: dict[str, Any], second: dict[str, Any], prefix: str = "") -> list[str]:
    names = []
    for key in dict.fromkeys([*first, *second]):
        values = first.get(key), second.get(key)
        if key in ("environment", "versions") and all(isinstance(value, dict) for value in values):
            names += protocol_differences(first[key], second[key], f"{key}.")
        elif values[0] != values[1] and prefix + key not in _MAY_DIFFER:
            names.append(prefix + key)
    return names
