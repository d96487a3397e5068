"""An index being written. It takes the index's name only when it is whole."""

import hashlib
import json
import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from vsrl.memory.objects import link_objects
from vsrl.memory.parts import PARTS, IndexInput, Stretch
from vsrl.memory.settings import Part
from vsrl.memory.store import SCHEMA, TABLES, Indexes, digest
from vsrl.perception import Perception
from vsrl.support import InputError, replacing
from vsrl.support.cache import is_damage
from vsrl.support.machine import cache_folder
from vsrl.video import Clip


class UnfinishedIndex:
    def __init__(self, index: sqlite3.Connection, source: IndexInput) -> None:
        self._index, self._source = index, source

    def done_until(self, part: Part) -> float:
        return self._index.execute("SELECT until FROM parts WHERE name = ?", [part]).fetchone()[0]

    def is_whole(self, part: Part) -> bool:
        return self._index.execute("SELECT is_whole FROM parts WHERE name = ?", [part]).fetchone()[0]

    def advance(self, part: Part) -> Stretch:
        """Do one more stretch, and store it together with the progress, or not at all."""
        start = self.done_until(part)
        duration = self._source.clip.duration
        stretch = PARTS[part](self._source, start) if start < duration else Stretch(duration, {})
        is_whole = start >= duration
        with self._index:
            self._insert(stretch.rows)
            if is_whole and part == "objects":
                self._insert(link_objects(self._source, self._index.execute("SELECT * FROM detections ORDER BY time")))
                self._index.execute("DELETE FROM detections")
            self._index.execute(
                "UPDATE parts SET (until, is_whole) = (?, ?) WHERE name = ?", [stretch.until, is_whole, part]
            )
        return stretch

    def _insert(self, rows: dict[str, list[tuple[Any, ...]]]) -> None:
        for table, values in rows.items():
            if values:
                self._index.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(values[0]))})", values)


@contextmanager
def open_unfinished(indexes: Indexes, clip: Clip, perception: Perception) -> Iterator[UnfinishedIndex]:
    """Go on with an unfinished one, or else with a copy of the index. A part with another recipe starts again."""
    video = Path(clip.path)
    final = indexes.path(video)
    # In the cache, because SQLite is not safe to write on a network disk, which is where indexes often are.
    path = cache_folder() / "drafts" / hashlib.sha256(os.fsencode(final.absolute())).hexdigest()
    parts = indexes.settings.parts
    path.parent.mkdir(parents=True, exist_ok=True)
    (final.parent / ".locks").mkdir(parents=True, exist_ok=True)
    with FileLock(final.parent / ".locks" / final.stem):
        if path.exists() and _is_damaged(path):
            path.unlink()
        if final.exists() and not path.exists():
            with replacing(path) as copy:
                shutil.copyfile(final, copy)
        try:
            with closing(sqlite3.connect(path)) as index:
                index.executescript(f"BEGIN; {SCHEMA} COMMIT;")
                with index:
                    index.execute(
                        "REPLACE INTO video VALUES (?, ?, ?)", [digest(video), ascii(video.name), clip.duration]
                    )
                    for part in parts:
                        _begin(index, part, json.dumps(indexes.recipe(part, video), sort_keys=True))
                building = UnfinishedIndex(index, IndexInput(clip, indexes.settings, perception))
                yield building
                if is_whole := all(map(building.is_whole, parts)):
                    with index:  # left by a run that asked for other parts
                        for (part,) in index.execute("SELECT name FROM parts WHERE NOT is_whole").fetchall():
                            _remove(index, part)
                    index.execute("VACUUM")
        except sqlite3.DatabaseError as error:
            raise InputError(f"{path}: {error}") from error
        if is_whole:
            with replacing(final) as copy:
                shutil.copyfile(path, copy)
            path.unlink()


def _is_damaged(path: Path) -> bool:
    try:
        with closing(sqlite3.connect(path)) as index:
            return index.execute("PRAGMA quick_check").fetchone() != ("ok",)
    except sqlite3.DatabaseError as error:
        return is_damage(error)


def _begin(index: sqlite3.Connection, part: Part, recipe: str) -> None:
    if index.execute("SELECT recipe FROM parts WHERE name = ?", [part]).fetchone() != (recipe,):
        _remove(index, part)
        index.execute("INSERT INTO parts VALUES (?, ?, 0, 0)", [part, recipe])


def _remove(index: sqlite3.Connection, part: Part) -> None:
    index.execute("DELETE FROM parts WHERE name = ?", [part])
    for table in TABLES[part]:
        index.execute(f"DELETE FROM {table}")
