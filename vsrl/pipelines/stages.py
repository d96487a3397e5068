"""Runs commands one after another in a folder, skips those that are finished, and keeps their times."""

import gc
import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from vsrl.support import read_json, write_json

RECORD = "stages.json"

log = logging.getLogger(__name__)


def run_stage(folder: Path, title: str, last_file: Path, work: Callable[[], object]) -> None:
    """Work that the clock may cut short returns the share of it that was done."""
    log.info(f"\n== {title}" + (": already finished" if last_file.exists() else ""))
    if last_file.exists():
        return
    began = time.monotonic() - 60 * stage_minutes(folder, title)
    done = None
    try:
        done = work()
    finally:  # a stage that is stopped keeps its time, unless its process is killed
        stage = {"minutes": (time.monotonic() - began) / 60} | ({"done": done} if isinstance(done, float) else {})
        write_json(folder / RECORD, _record(folder) | {title: stage})
    gc.collect()  # a trainer's cycles would keep its model in memory


def stage_minutes(folder: Path, title: str) -> float:
    return _record(folder).get(title, {}).get("minutes") or 0


def total_minutes(folder: Path) -> float:
    return sum(stage["minutes"] for stage in _record(folder).values())


def cut_short(folder: Path) -> dict[str, float]:
    """By stage, the share that was done."""
    return {title: stage["done"] for title, stage in _record(folder).items() if stage.get("done", 1) < 1}


def _record(folder: Path) -> dict[str, Any]:
    record = read_json(folder / RECORD) if (folder / RECORD).exists() else {}
    return {title: stage for title, stage in record.items() if isinstance(stage, dict)}
