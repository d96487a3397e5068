"""What benchmarks measure besides accuracy. An imported task names its benchmark."""

import json
import logging
from collections import defaultdict
from collections.abc import Callable
from itertools import compress
from pathlib import Path
from statistics import fmean

from vsrl.eval.report import are_scored
from vsrl.records import Episode
from vsrl.records.choices import LETTERS
from vsrl.rewards.grading.extent import overlap_of, stated_span
from vsrl.rewards.outcome import fair_accuracy, final_answer, overlap
from vsrl.support.files import write_csv, write_text

Metrics = dict[str, float]  # each from 0 to 1

_ROUNDING = 1e-9

log = logging.getLogger(__name__)


def benchmark_metrics(episodes: list[Episode]) -> Metrics:
    found: Metrics = {}
    scored = list(compress(episodes, are_scored(episodes)))
    for name, measure in _METRICS.items():
        if own := _of(name, scored):
            found |= measure(own)
    return found


def write_submission(folder: Path, episodes: list[Episode]) -> None:
    """EgoSchema's, for its server and for Kaggle. A task with no answer gets -1, never a guess."""
    answers = {each.task.id: final_answer(each.task, each) for each in _of("egoschema", episodes)}
    indexes = {id: LETTERS.index(letter) if letter else -1 for id, letter in answers.items()}
    if indexes:
        write_text(folder / "submission.json", json.dumps(indexes))
        write_csv(folder / "submission.csv", [("q_uid", "answer"), *indexes.items()])
        log.info(f"Wrote submission.json and submission.csv, with -1 for {list(answers.values()).count(None)} tasks.")


def _of(benchmark: str, episodes: list[Episode]) -> list[Episode]:
    return [episode for episode in episodes if getattr(episode.task, "benchmark", None) == benchmark]


def _grounded_answers(episodes: list[Episode]) -> Metrics:
    """NExT-GQA: the best of a question's true spans counts. IoP is the share of the predicted span that is in it."""
    ious, iops = [], []
    for episode in episodes:
        span = stated_span(episode.answer or "") or _last_look(episode)
        truths = [(each.start, each.end) for each in episode.task.evidence] if span else []
        ious.append(max((overlap_of([span], [truth]) for truth in truths), default=0))
        iops.append(max((_share_within(span, truth) for truth in truths), default=0))
    grounded = [
        fair_accuracy(x.task, x) if iop >= 0.5 - _ROUNDING else 0 for x, iop in zip(episodes, iops, strict=True)
    ]
    return {"Acc@GQA": fmean(grounded), **_recalls("IoP", iops, 0.3, 0.5), **_recalls("IoU", ious, 0.3, 0.5)}


def _last_look(episode: Episode) -> tuple[float, ...]:
    looks = [step.result["times"] for step in episode.steps if step.result and step.result["times"]]
    return (min(looks[-1]), max(looks[-1])) if looks else ()


def _share_within(span: tuple[float, ...], truth: tuple[float, float]) -> float:
    if span[0] == span[1]:
        return float(truth[0] <= span[0] <= truth[1])
    return max(min(span[1], truth[1]) - max(span[0], truth[0]), 0) / (span[1] - span[0])


def _moments(episodes: list[Episode]) -> Metrics:
    return _recalls("IoU", [overlap(each.task, each) or 0 for each in episodes], 0.3, 0.5, 0.7, label="R@1 IoU")


def _recalls(name: str, values: list[float], *thresholds: float, label: str = "") -> Metrics:
    reached = {f"{label or name}@{least}": fmean(x >= least - _ROUNDING for x in values) for least in thresholds}
    return {f"m{name}": fmean(values), **reached}


def _mean_of_families(name: str) -> Callable[[list[Episode]], Metrics]:
    def measure(episodes: list[Episode]) -> Metrics:
        families = defaultdict(list)
        for episode in episodes:
            if episode.task.choices:
                families[episode.task.family].append(fair_accuracy(episode.task, episode))
        return {name: fmean(map(fmean, families.values()))} if families else {}

    return measure


def _by_question_type(episodes: list[Episode]) -> Metrics:
    """LVBench: a question counts under each of its types."""
    types = defaultdict(list)
    for episode in episodes:
        for name in getattr(episode.task, "question_types", ()):
            types[name].append(fair_accuracy(episode.task, episode))
    return {name: fmean(values) for name, values in sorted(types.items())}


_METRICS = {
    "nextgqa": _grounded_answers,
    "charades-sta": _moments,
    "mvbench": _mean_of_families("Avg"),
    "lvbench": _by_question_type,
    "mlvu": _mean_of_families("M-Avg"),
}
