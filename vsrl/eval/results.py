"""The files that an evaluation leaves, and its figures as text."""

import logging
from collections import defaultdict
from itertools import compress
from pathlib import Path
from statistics import fmean
from typing import Any

from vsrl.eval.metrics import benchmark_metrics, write_submission
from vsrl.eval.options import ResultOptions
from vsrl.eval.report import are_scored, build_report
from vsrl.jobs.output import Dependencies, Output, released_json
from vsrl.records import Episode, Stop, Task, write_episodes
from vsrl.rewards.judges import is_right_when_judged, judge_all
from vsrl.rewards.outcome import fair_accuracy, final_answer
from vsrl.rewards.rubric import WEIGHTS, Rubric, rewards_for
from vsrl.support import InputError, RequestError, table_digest, write_json, write_jsonl
from vsrl.support.progress import as_table

REPORT, EPISODES, SCORES = "report.json", "episodes.jsonl", "scores.jsonl"
MAX_FAILURES_SHOWN = 10

log = logging.getLogger(__name__)


def rubric_for(options: ResultOptions, tasks: list[Task], usual: dict[str, float] = WEIGHTS) -> Rubric:
    """Unless the rewards are named, labels that are sentences bring in the judge."""
    if options.rewards or options.judge:
        return Rubric(options.rewards or usual | {"judged_answer": 1}, options.judge)
    try:
        return Rubric(usual | rewards_for(tasks, usual))
    except InputError as error:  # the figures of the rules do not depend on the judge
        log.warning(f"The judge cannot be loaded, so there is no judged accuracy: {error}")
        return Rubric(usual)


def output_of(
    options: ResultOptions, depends: Dependencies, protocol: dict[str, Any] | None, shard: tuple[int, int] = (0, 1)
) -> Output:
    """With a protocol, the job can be resumed, and a finished one is reused."""
    names = [REPORT, EPISODES, SCORES, "submission.json", "submission.csv"]
    released = released_json(options.output / REPORT, "protocol") and {}
    return Output(options.output, "eval", names, options.overwrite, depends, bool(protocol), "", shard, released, True)


def episodes_beside(table: Path) -> Path:
    """The folder in which `predict` keeps the episodes and the report of a table that it wrote."""
    return table.with_name(f"{table.name}.episodes")


def describe_tasks(path: Path) -> dict[str, str]:
    return {"tasks": str(path), "tasks_sha256": table_digest(path)}


def write_results(
    folder: Path, episodes: list[Episode], protocol: dict[str, Any], rubric: Rubric, seconds: dict[str, float]
) -> dict[str, Any]:
    rows = score_rows(episodes, rubric, seconds)
    rewards = defaultdict(list)
    scored = compress(rows, are_scored(episodes))
    for name, value in (pair for row in scored for pair in row["rewards"].items() if pair[1] is not None):
        rewards[name].append(value)
    report: dict[str, Any] = build_report(episodes, seconds) | {
        "not_judged": sum(
            row["right"] is not None and not row["rewards"] and episode.stop is not Stop.CONTEXT
            for row, episode in zip(rows, episodes, strict=True)
        ),
        "metrics": benchmark_metrics(episodes),
        "rewards": {name: fmean(values) for name, values in rewards.items()},
        "protocol": protocol,
    }
    if rubric.judge:
        report |= _judged_accuracy(rows, episodes, rubric.judge, report["not_judged"])
    (folder / REPORT).unlink(missing_ok=True)  # it marks the folder as whole
    write_episodes(folder / EPISODES, episodes)
    write_jsonl(folder / SCORES, rows)
    write_submission(folder, episodes)
    write_json(folder / REPORT, report)
    _announce(report, folder)
    return report


def score_rows(episodes: list[Episode], rubric: Rubric, seconds: dict[str, float]) -> list[dict[str, Any]]:
    scores = iter(rubric.score_played([x for x in episodes if x.task.answer is not None], name_videos=False))
    return [
        {
            "id": task.id,
            "answer": final_answer(task, episode),
            "right": None if task.answer is None or episode.failure else fair_accuracy(task, episode) == 1,
            "rewards": (task.answer is not None and next(scores)) or {},
            "seconds": seconds.get(task.id),
            "logprob": episode.answer_logprob,
        }
        for episode in episodes
        for task in [episode.task]
    ]


def _judged_accuracy(rows: list[dict[str, Any]], episodes: list[Episode], judge: str, missed: int) -> dict[str, Any]:
    """Each row gets its verdict too. There is no figure if a request failed."""
    labelled = [(row, episode) for row, episode in zip(rows, episodes, strict=True) if row["right"] is not None]
    asked = [episode for row, episode in labelled if row["rewards"]]
    verdicts = iter(judge_all(lambda x: is_right_when_judged(x.task, x.answer, judge), asked, judge))
    for row, _ in labelled:
        if isinstance(verdict := bool(row["rewards"]) and next(verdicts), RequestError):
            log.warning(f"Not judged: {verdict}")
            missed += 1
        else:
            row["judged_right"] = verdict
    scored = list(compress(rows, are_scored(episodes)))
    share = fmean(row["judged_right"] for row in scored) if scored and not missed else None
    return {"judge": judge, "judged_accuracy": share, "not_judged": missed}


def accuracy_of(report: dict[str, Any]) -> float:
    """With the judge's verdicts, if it gave any. It is 0 if no task was scored."""
    return float((report["accuracy"] or 0) if report.get("judged_accuracy") is None else report["judged_accuracy"])


def costs_table(reports: dict[str, dict[str, Any]]) -> str:
    """Accuracy beside what an episode spent. Its seconds cannot be compared, since they depend on what was cached."""
    forms = {"accuracy": "{:.1%}", "mean_tool_calls": "{:.2f}", "mean_frames": "{:.1f}", "mean_tokens": "{:.0f}"}
    rows = [["", "right", "calls", "frames", "tokens", "failed"]]
    for name, report in reports.items():
        cells = ("-" if report.get(key) is None else form.format(report[key]) for key, form in forms.items())
        rows.append([name, *cells, str(report["failed"])])
    return as_table(rows)


def announce_failures(failures: list[str]) -> None:
    for failure in failures[:MAX_FAILURES_SHOWN]:
        log.warning(f"Failed: {failure}")
    if failures[MAX_FAILURES_SHOWN:]:
        log.warning(f"The report names {len(failures) - MAX_FAILURES_SHOWN} more failures.")


def _announce(report: dict[str, Any], folder: Path) -> None:
    announce_failures(list(dict.fromkeys(report["failures"].values())))
    if too_long := report["stops"].get("context"):
        log.warning(f"{too_long} prompts do not fit in the model's context, and count as wrong. Show fewer frames.")
    if report["cut_off"]:
        log.warning(
            f"{report['cut_off']} replies were cut off before a right answer, and count as wrong. To hear them out, "
            "raise max_turn_tokens, or give a model that thinks on a server more room with NAME@URL#reasoning_tokens=N."
        )
    if report["unlabelled"]:
        log.info(f"{report['unlabelled']} tasks have no answer to score against, and are not in the total.")
    if not report["held_out"]:
        log.warning("The model was trained on the footage of every task, so these figures say nothing of new videos.")
    if report["scored"]:
        low, high = report["ci95"]
        right = f"Right on {report['correct']} of {report['scored']}: {report['accuracy']:.1%}"
        log.info(f"{right} ({low:.0%} to {high:.0%}).")
    if 0 < report["scored"] < report["total"]:
        seen = report["seen"] * report["held_out"]
        causes = {"that failed": report["failed"], "whose footage the model was trained on": seen}
        left_out = " and ".join(f"{count} {cause}" for cause, count in causes.items() if count)
        log.warning(f"Of {report['total']} tasks, the figures leave out {left_out}.")
    if report["strict_accuracy"] != report["accuracy"]:
        log.info(f"By the strict grade that trains, which takes no extra words, it is {report['strict_accuracy']:.1%}.")
    if report.get("judged_accuracy") is not None:
        log.info(f"With the judge's verdicts, it is {report['judged_accuracy']:.1%}.")
    if (again := report["looks_again"]) and again["misses"] and again["hits"]:
        after_miss = f"{again['after_miss']:.0%} of {again['misses']} misses"
        log.info(f"It looked again after {after_miss}, and after {again['after_hit']:.0%} of {again['hits']} hits.")
    if shares := [f"{name} {value:.1%}" for name, value in report["metrics"].items()]:
        log.info(", ".join(shares))
    log.info(f"See {folder / REPORT}")
