"""Figures from finished episodes."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import NormalDist, fmean
from typing import Any, NamedTuple

from vsrl.records import Episode, Stop
from vsrl.rewards.grading import Grade, grade
from vsrl.rewards.looks import decisions

MAX_GROUPS = 50  # a column with more values names single rows, not kinds of them


class _Outcome(NamedTuple):
    episode: Episode
    grade: Grade
    seconds: float | None
    is_scored: bool


def are_scored(episodes: Sequence[Episode]) -> list[bool]:
    """Whether each measures the policy. One that failed does not, and nor does one about footage that it trained on.

    If it trained on all of them, that is taken to be what was meant, and the report says that none is held out.
    """
    graded = [x.task.answer is not None and x.stop is not Stop.FAILED for x in episodes]
    held_out = [is_graded and not x.is_seen for x, is_graded in zip(episodes, graded, strict=True)]
    return held_out if any(held_out) else graded


def build_report(episodes: list[Episode], seconds: dict[str, float] | None = None) -> dict[str, Any]:
    """Tasks with no answer are counted, and are in no other figure."""
    outcomes = [
        _Outcome(x, grade(x.task, x.answer), (seconds or {}).get(x.task.id), is_scored)
        for x, is_scored in zip(episodes, are_scored(episodes), strict=True)
        if x.task.answer is not None
    ]
    columns: defaultdict[str, defaultdict[str, list[_Outcome]]] = defaultdict(lambda: defaultdict(list))
    for outcome in outcomes:
        task = outcome.episode.task
        known = {"family": task.family, "video_length": length_band(outcome.episode)}
        for column, value in {**known, **(task.model_extra or {})}.items():
            if isinstance(value, str | int):
                columns[column][str(value)].append(outcome)
    return {
        **_figures(outcomes),
        "held_out": not any(outcome.is_scored and outcome.episode.is_seen for outcome in outcomes),
        "unlabelled": len(episodes) - len(outcomes),
        "stops": dict(Counter(episode.stop.value for episode in episodes)),
        "failures": {episode.task.id: episode.failure for episode in episodes if episode.failure},
        "breakdowns": {
            column: {value: _figures(group) for value, group in sorted(groups.items())}
            for column, groups in columns.items()
            if column == "family" or len(groups) <= MAX_GROUPS
        },
    }


def good_calls(episode: Episode) -> list[str]:
    """The tool of each call that got a result, in order."""
    return [call.tool.lower() for call in episode.calls if call.tool and call.result is not None]


def calls_by_tool(episodes: list[Episode]) -> dict[str, float]:
    """The mean number of good calls in an episode."""
    counts = Counter(tool for episode in episodes for tool in good_calls(episode))
    return {tool: count / len(episodes) for tool, count in sorted(counts.items())}


def length_band(episode: Episode) -> str:
    """Bands double in width, so that a few cover any data set."""
    if episode.duration is None:
        return "unknown"
    return f"up to {2 ** max(math.ceil(math.log2(max(episode.duration, 1))), 4)}s"


def wilson_interval(correct: int, total: int) -> tuple[float, float]:
    """At 95%. Unlike the usual interval, it stays sensible near 0 and 1."""
    z = NormalDist().inv_cdf(0.975)
    middle = (correct + z**2 / 2) / (total + z**2)
    half = z * math.sqrt(correct * (total - correct) / total + z**2 / 4) / (total + z**2)
    return (middle - half if correct else 0.0), (middle + half if correct < total else 1.0)


def _figures(outcomes: list[_Outcome]) -> dict[str, Any]:
    played = [outcome for outcome in outcomes if outcome.is_scored]
    scored = [outcome.episode for outcome in played]
    failed = sum(outcome.episode.stop is Stop.FAILED for outcome in outcomes)
    correct = sum(outcome.grade.fair for outcome in played)
    return {
        "total": len(outcomes),
        "scored": len(scored),
        "failed": failed,
        "seen": sum(outcome.episode.is_seen and outcome.episode.stop is not Stop.FAILED for outcome in outcomes),
        "cut_off": sum(outcome.episode.is_cut_off and not outcome.grade.fair for outcome in played),
        "answered": sum(outcome.grade.answer is not None or outcome.grade.fair for outcome in played),
        "correct": correct,
        "accuracy": correct / len(scored) if scored else None,
        "strict_accuracy": fmean(outcome.grade.strict for outcome in played) if scored else None,
        "ci95": list(wilson_interval(correct, len(scored))) if scored else None,
        "accuracy_of_all": fmean(outcome.grade.fair for outcome in outcomes) if outcomes else None,
        "mean_tool_calls": fmean([episode.tool_calls for episode in scored] or [0]),
        "calls": calls_by_tool(scored),
        "mean_frames": fmean([len(episode.frames) for episode in scored] or [0]),
        "looks_again": _looks_again(scored),
        "mean_tokens": _mean_of_known([episode.tokens for episode in scored]),
        "mean_seconds": _mean_of_known([outcome.seconds for outcome in played]),
    }


def _looks_again(episodes: list[Episode]) -> dict[str, float | None] | None:
    """How often a look was followed by another call, by whether it had shown the task's evidence."""
    made = [decision for episode in episodes for decision in decisions(episode)]
    misses, hits = ([went_on for is_hit, went_on in made if is_hit == kind] for kind in (False, True))
    shares = {"after_miss": fmean(misses) if misses else None, "after_hit": fmean(hits) if hits else None}
    return {"misses": len(misses), "hits": len(hits), **shares} if made else None


def _mean_of_known(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
