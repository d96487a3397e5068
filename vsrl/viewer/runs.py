"""What a run's folder holds: logs of training, and sets of episodes."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vsrl.eval.results import EPISODES, REPORT, SCORES, score_rows
from vsrl.records import Episode, read_episodes
from vsrl.records.run import LOG
from vsrl.rewards.rubric import Rubric
from vsrl.support import InputError, read_json, read_jsonl
from vsrl.train.monitoring.curves import curves

# The evaluations of `vsrl learn`, in the order of training.
TITLES = {
    "base": "untrained",
    "uniform": "trained on even frames",
    "sft": "after the cold start",
    "rft": "after rejection sampling",
    "grpo": "trained",
    "no_tools": "trained, no tools",
    "blank_frames": "trained, black tool frames",
}
FINAL = ("grpo", "final")


@dataclass(frozen=True)
class EpisodeSet:
    name: str
    episodes: list[Episode]
    scores: list[dict[str, Any]]
    report: dict[str, Any] | None = None

    @property
    def title(self) -> str | None:
        """Only within a run, since an evaluation that stands alone may be called anything."""
        return TITLES.get(Path(self.name).name) if self.report and Path(self.name).parent.name == "eval" else None

    @property
    def is_final(self) -> bool:
        return bool(self.report) and "/" in self.name and Path(self.name).name in FINAL


@dataclass(frozen=True)
class RunFolder:
    name: str
    curves: dict[str, Any]  # by the folder of each training
    sets: list[EpisodeSet]


def read_run(path: Path, videos: Path | None = None) -> RunFolder:
    if not path.is_dir():
        return RunFolder(str(path), {}, [_read_set(path.name, path, videos)])

    def name_of(folder: Path) -> str:
        return folder.relative_to(path).as_posix() if folder != path else path.resolve().name

    logs = {
        name_of(log.parent): curves([entry for _, entry in read_jsonl(log)])
        for log in _in_training_order(_find(path, LOG))
    }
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
    order = {name: number for number, name in enumerate(TITLES)}
    return sorted(files, key=lambda file: order.get(file.parent.name, len(order)))


def _read_set(name: str, file: Path, videos: Path | None) -> EpisodeSet:
    episodes = read_episodes(file, videos)
    if file.name == EPISODES and file.with_name(REPORT).exists() and file.with_name(SCORES).exists():
        scores = [row for _, row in read_jsonl(file.with_name(SCORES))]
        if [row.get("id") for row in scores] == [episode.task.id for episode in episodes]:
            return EpisodeSet(name, episodes, scores, read_json(file.with_name(REPORT)))
    return EpisodeSet(name, episodes, score_rows(episodes, Rubric(), {}))


def _samples(name: str, folder: Path, videos: Path | None) -> EpisodeSet:
    """The best and the worst episode of some of GRPO's steps."""
    episodes = [
        episode.model_copy(update={"task": episode.task.model_copy(update={"id": f"{file.stem} {rank}"})})
        for file in _find(folder, "step-*.jsonl")
        for rank, episode in zip(("best", "worst"), read_episodes(file, videos), strict=False)
    ]
    return EpisodeSet(name, episodes, score_rows(episodes, Rubric(), {}))
