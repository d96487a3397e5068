"""Runs the stages one after another, skips those that are finished, and shares out the time."""

import gc
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from vsrl.pipelines.learn.ranks import Ranks
from vsrl.support import read_json, write_json
from vsrl.support.progress import in_words
from vsrl.support.shared_disks import look_again, wait_for

RECORD = "stages.json"
SHARES = {"search": 0.22, "imitation": 0.28, "grpo": 0.22, "uniform": 0.15, "evaluation": 0.13}  # of a run's time
TALKATIVE = ("agent", "engines", "eval", "exporter", "models", "records", "train", "train.monitoring.callback")

log = logging.getLogger(__name__)


def shares_of(rounds: dict[str, tuple[int, int]]) -> dict[str, float]:
    """By stage, in order. `rounds` has each round's number and size, by the name of its adapter."""
    shares = {}
    for name, (number, size) in rounds.items():
        shares[f"Search: round {number}"] = SHARES["search"] / len(rounds)  # later ones are larger, but cheaper
        shares[f"Train: {name}"] = SHARES["imitation"] * size / sum(size for _, size in rounds.values())
    each = SHARES["evaluation"] / 3
    shares |= {"Evaluate: sft": each, "Train: grpo": SHARES["grpo"], "Evaluate: grpo": each}
    return shares | {"Evaluate: no_tools": each, "Train: uniform": SHARES["uniform"]}


class Stages:
    def __init__(self, folder: Path, ranks: Ranks, minutes: float | None, shares: dict[str, float]) -> None:
        self._folder, self._ranks, self._minutes, self._shares = folder, ranks, minutes, shares

    def run(self, title: str, last_file: Path, work: Callable[[], object]) -> None:
        """Work that the clock may cut short returns the share of it that was done."""
        is_finished = self._ranks.on_first(last_file.exists)
        log.info(f"\n== {title}" + (": already finished" if is_finished else self._clock()))
        if not is_finished:
            look_again(last_file)  # the first rank may have deleted a stale one
            with timed(self._folder, title, self._ranks.is_first) as stage, quiet():
                if isinstance(done := work(), float):
                    stage["done"] = done
            self._ranks.gather(None)
            gc.collect()  # a trainer's cycles would keep its model in memory
        if self._ranks.size > 1:
            wait_for(last_file)

    def minutes_for(self, title: str) -> float | None:
        """Its share of what is left, so that what one stage saves or overspends falls on all the later ones."""
        if self._minutes is None:
            return None
        left = self._minutes - self._spent() + _record(self._folder).get(title, {}).get("minutes", 0)
        share = self._shares[title]
        return self._ranks.on_first(
            lambda: max(left * share / self._share_from(title), share * (self._minutes or 0) / 2)
        )

    def cut_short(self) -> dict[str, float]:
        """By stage, the share that was done."""
        return {title: stage["done"] for title, stage in _record(self._folder).items() if stage.get("done", 1) < 1}

    def _clock(self) -> str:
        """With no limit, the stages so far say little of the rest, so only each stage's own bar gives a time left."""
        spent = self._spent()
        if self._minutes is None:
            return f" ({in_words(60 * spent)} so far)" if spent else ""
        return f" ({in_words(60 * max(self._minutes - spent, 0))} left)"

    def _share_from(self, title: str) -> float:
        return sum(list(self._shares.values())[list(self._shares).index(title) :])

    def _spent(self) -> float:
        return float(sum(stage["minutes"] for stage in _record(self._folder).values()))


@contextmanager
def timed(folder: Path, title: str, is_recorded: bool = True) -> Iterator[dict[str, float]]:
    """A stage that is stopped keeps its time, unless its process is killed."""
    began = time.monotonic() - 60 * _record(folder).get(title, {}).get("minutes", 0)
    stage: dict[str, float] = {}
    try:
        yield stage
    finally:
        if is_recorded:
            write_json(folder / RECORD, _record(folder) | {title: stage | {"minutes": (time.monotonic() - began) / 60}})


@contextmanager
def quiet(names: tuple[str, ...] = TALKATIVE, least: int = logging.WARNING) -> Iterator[None]:
    """What a command says when it is run by itself would bury the few lines of a stage."""
    levels = {logger: logger.level for logger in (logging.getLogger(f"vsrl.{name}") for name in names)}
    for logger, level in levels.items():
        logger.setLevel(max(level, least))
    try:
        yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)


def _record(folder: Path) -> dict[str, Any]:
    record = read_json(folder / RECORD) if (folder / RECORD).exists() else {}
    return {title: stage for title, stage in record.items() if isinstance(stage, dict)}
