"""What a run's folder holds: logs of training, and sets of episodes."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vsrl.eval.results import EPISODES, REPORT, SCORES, episodes_beside, score_rows
from vsrl.records import Episode, read_episodes
from vsrl.records.run import LOG
from vsrl.records.run_folder import TESTS, exported_row, is_run
from vsrl.rewards.rubric import Rubric
from vsrl.support import InputError, read_json, read_jsonl
from vsrl.train.monitoring.curves import captions, curves

# The evaluations of `vsrl learn`, in the order of training.
TITLES = {
    "base": "untrained",
    "uniform": "trained on even frames",
    "earlier": "before the run went on",
    "sft": "after the cold start",
    "rft": "after rejection sampling",
    "grpo": "after GRPO",
    "no_tools": "final, no tools",
    "blank_frames": "final, black tool frames",
}
FINAL = ("grpo", "final")


@dataclass(frozen=True)
class EpisodeSet:
    name: str
    episodes: list[Episode]
    scores: list[dict[str, Any]]
    report: dict[str, Any] | None = None
    is_final: bool = False

    @property
    def title(self) -> str | None:
        """Only within a run, since an evaluation that stands alone may be called anything."""
        return TITLES.get(Path(self.name).name) if self.report and Path(self.name).parent.name == TESTS else None


@dataclass(frozen=True)
class RunFolder:
    name: str
    curves: dict[str, Any]  # by the folder of each training
    sets: list[EpisodeSet]


def source_of(path: Path) -> Path:
    """A table that `predict` wrote stands for the folder of its episodes."""
    return episodes_beside(path) if not path.is_dir() and episodes_beside(path).is_dir() else path


def read_run(path: Path, videos: Path | None = None) -> RunFolder:
    if not path.is_dir():
        return RunFolder(str(path), {}, [_read_set(path.name, path, videos)])

    def name_of(folder: Path) -> str:
        return folder.relative_to(path).as_posix() if folder != path else path.resolve().name

    logs = {name_of(log.parent): _read_log(log) for log in _in_training_order(_find(path, LOG))}
    sets = [_read_set(name_of(file.parent), file, videos) for file in _in_training_order(_find(path, EPISODES))]
    sets += [
        _samples(name_of(folder), folder, videos)
        for folder in _find(path, "samples")
        if any(folder.glob("step-*.jsonl"))
    ]
    imitated = [file for name in ("demonstrations.jsonl", "cold_start.jsonl") for file in _find(path, name)]
    sets += [_read_set(name_of(file.with_suffix("")), file, videos) for file in imitated if file.stat().st_size]
    if not (logs or sets):
        raise InputError(f"{path}: holds no {LOG}, {EPISODES} or demonstrations.jsonl")
    return RunFolder(str(path), logs, sets)


def _find(folder: Path, pattern: str) -> list[Path]:
    """With checkpoint-20 before checkpoint-100."""
    found = [x for x in folder.rglob(pattern) if not any(part[0] == "." for part in x.relative_to(folder).parts)]
    return sorted(found, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(12), str(path)))


def _in_training_order(files: list[Path]) -> list[Path]:
    """Within each folder, so that the tests of a run are not mixed with its validations."""
    folders = {folder: number for number, folder in enumerate(dict.fromkeys(file.parent.parent for file in files))}
    order = {name: number for number, name in enumerate(TITLES)}
    return sorted(files, key=lambda file: (folders[file.parent.parent], order.get(file.parent.name, len(order))))


def _read_log(file: Path) -> dict[str, Any]:
    entries = [entry for _, entry in read_jsonl(file)]
    notes = captions(entries)
    return {name: {"lines": lines, "caption": notes[name]} for name, lines in curves(entries).items()}


def _read_set(name: str, file: Path, videos: Path | None) -> EpisodeSet:
    episodes = read_episodes(file, videos)
    if file.name == EPISODES and file.with_name(REPORT).exists() and file.with_name(SCORES).exists():
        scores = [row for _, row in read_jsonl(file.with_name(SCORES))]
        if [row.get("id") for row in scores] == [episode.task.id for episode in episodes]:
            report = read_json(file.with_name(REPORT))
            if "protocol" not in report:  # it is that of `predict`, which has no score
                return EpisodeSet(name, episodes, scores)
            return EpisodeSet(name, episodes, scores, report, "/" in name and _is_final(file.parent))
    return EpisodeSet(name, episodes, score_rows(episodes, Rubric(), {}))


def _is_final(evaluation: Path) -> bool:
    """In a run of `learn`, it is the test of the exported policy, which need not be the one that was trained last."""
    if is_run(run := evaluation.parent.parent):
        return evaluation.parent.name == TESTS and evaluation.name == exported_row(run)
    return evaluation.name in FINAL


def _samples(name: str, folder: Path, videos: Path | None) -> EpisodeSet:
    """The best and the worst episode of some of GRPO's steps."""
    episodes = [
        episode.model_copy(update={"task": episode.task.model_copy(update={"id": f"{file.stem} {rank}"})})
        for file in _find(folder, "step-*.jsonl")
        for rank, episode in zip(("best", "worst"), read_episodes(file, videos), strict=False)
    ]
    return EpisodeSet(name, episodes, score_rows(episodes, Rubric(), {}))
