"""The rows of the page's results: each evaluation, and for each table of tasks its commonest answer."""

from collections import Counter
from collections.abc import Iterator
from itertools import compress
from typing import Any

from vsrl.eval.compare import Outcomes, outcomes, paired_gain, protocol_differences, same_tasks
from vsrl.eval.report import are_scored, build_report, calls_by_tool
from vsrl.records import Episode, Observation, Stop
from vsrl.viewer.runs import EpisodeSet

Row = dict[str, Any]
_ABOUT_ANSWERS = ("accuracy", "ci95", "breakdowns", "scored")


def result_rows(sets: list[EpisodeSet]) -> list[Row]:
    """A row names its set by number, and has its gain over each other row of the same tasks, by that row's number."""
    rows: list[Row] = []
    for right in _by_tasks(sets):
        group = [(_evaluation(number, sets[number]), each) for number, each in right.items()]
        first = next(iter(right))
        group.append(_commonest_answer(first, sets[first].episodes))
        scored = {number: pair for number, pair in enumerate(group, start=len(rows)) if pair[0]["report"]["scored"]}
        for number, (row, after) in scored.items():
            row["gains"] = {
                other_number: paired_gain(before, after) | {"differences": _differences(other, row)}
                for other_number, (other, before) in scored.items()
                if other_number != number
            }
        rows += [row for row, _ in group]
    return rows


def _by_tasks(sets: list[EpisodeSet]) -> Iterator[dict[int, Outcomes]]:
    """The outcomes of the evaluations that have the same tasks, by their sets' numbers."""
    left = {number: right for number, each in enumerate(sets) if each.report and (right := outcomes(each.episodes))}
    while left:
        first, *others = left
        same = [first, *(number for number in others if same_tasks(left[first], left[number]))]
        yield {number: left.pop(number) for number in same}


def _evaluation(number: int, evaluation: EpisodeSet) -> Row:
    report = {key: value for key, value in (evaluation.report or {}).items() if key != "failures"}
    # Counted here, since a report of an earlier release has no calls, or only the first of each turn.
    report["calls"] = calls_by_tool(list(compress(evaluation.episodes, are_scored(evaluation.episodes))))
    return {"set": number, "report": report, "gains": {}}


def _commonest_answer(number: int, episodes: list[Episode]) -> tuple[Row, Outcomes]:
    [(answer, _)] = Counter(x.task.answer for x in episodes if x.task.answer is not None).most_common(1)
    unplayed = {"opening": Observation(), "steps": (), "stop": Stop.ANSWERED, "failure": None, "is_seen": False}
    guesses = [episode.model_copy(update={**unplayed, "answer": answer}) for episode in episodes]
    report = build_report(guesses)
    row = {"set": number, "commonest": answer, "report": {key: report[key] for key in _ABOUT_ANSWERS}, "gains": {}}
    return row, outcomes(guesses)


def _differences(first: Row, second: Row) -> list[str]:
    if "commonest" in first or "commonest" in second:
        return []
    return protocol_differences(first["report"]["protocol"], second["report"]["protocol"])
