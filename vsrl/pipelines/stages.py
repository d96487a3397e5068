"""Running commands one after another in a folder, and skipping those that are finished."""

import gc
import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from vsrl.support import InputError, read_json, write_json

RECORD = "stages.json"

log = logging.getLogger(__name__)


class Stages:
    def __init__(self, folder: Path) -> None:
        self._path = folder / RECORD
        if not self._path.exists() and (folder / "data").exists():
            raise InputError(f"{folder}: holds data from another command; choose another --output")
        self._record: dict[str, Any] = read_json(self._path) if self._path.exists() else {}

    def run(self, title: str, last_file: Path, work: Callable[[], object], settings: Any = None) -> None:
        """A finished stage is reused only with the settings that made it."""
        log.info(f"\n== {title}" + (": already finished" if last_file.exists() else ""))
        entry = self._record.get(title, {})
        if last_file.exists():
            if entry.get("settings") != settings:
                raise InputError(
                    f"{last_file.parent}: was made with other settings; choose another --output, or remove this one"
                )
            return
        began = time.monotonic()
        before = entry.get("minutes") or 0
        self._note(title, {"settings": settings, "minutes": before})
        try:
            work()
        finally:  # a stage that is stopped keeps its time, unless its process is killed
            self._note(title, {"settings": settings, "minutes": before + (time.monotonic() - began) / 60})
        gc.collect()  # a trainer's cycles would keep its model in memory

    def minutes(self, title: str) -> float:
        return self._record.get(title, {}).get("minutes") or 0

    def _note(self, title: str, entry: dict[str, Any]) -> None:
        self._record[title] = entry
        write_json(self._path, self._record)
