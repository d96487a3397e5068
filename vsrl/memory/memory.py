"""What the index says of one task's window. Times count from the window's start."""

import sqlite3
from pathlib import Path
from typing import Any

import numpy as np

from vsrl.memory.parts import from_blobs
from vsrl.memory.sql import copy_window, run_query
from vsrl.memory.store import Indexes, reading
from vsrl.memory.summary import summarise
from vsrl.perception import Perception
from vsrl.perception.backends import Line
from vsrl.perception.cache import remember
from vsrl.support import InputError
from vsrl.video import Clip, file_version

# Similarities of sentences spread about ten times as widely as those of a picture and a text.
TEXT_WEIGHT = 0.1


class Memory:
    def __init__(self, indexes: Indexes, clip: Clip, perception: Perception) -> None:
        if problem := indexes.problem(Path(clip.path)):
            raise InputError(f"{clip.path}: {problem}; run `vsrl index` with this environment's --env")
        self._path = indexes.path(Path(clip.path))
        self._settings = indexes.settings
        self._clip, self._perception = clip, perception

    def captions(self) -> list[Line]:
        return self._rows("captions", "text")

    def speech(self) -> list[Line]:
        return self._rows("speech", "text")

    def search(self, query: str, count: int) -> list[dict[str, Any]]:
        """The best segments first, by their frames, their captions and what is said in them."""
        pictures, captions, speech = (self._rows(table, "vector") for table in ("embeddings", "captions", "speech"))
        if not (spans := np.array([row[:2] for row in pictures or captions or speech])).size:
            return []
        scores, by_text = np.zeros((2, len(spans)))
        if pictures:
            scores += from_blobs([row[2] for row in pictures]) @ self._perception.embed_descriptions([query])[0]
        if lines := captions + speech:
            similarities = from_blobs([row[2] for row in lines]) @ self._perception.embed_sentences([query])[0]
            for (start, end, _), similarity in zip(lines, similarities, strict=True):
                overlapping = slice(spans[:, 1].searchsorted(start, "right"), spans[:, 0].searchsorted(end))
                by_text[overlapping] = np.maximum(by_text[overlapping], similarity)
        scores += TEXT_WEIGHT * by_text
        texts = {start: text for start, _, text in self.captions() or ([] if pictures else self.speech())}
        return [
            {"start": start, "end": end, "score": round(float(scores[row]), 4), "text": texts.get(start, "")}
            for row in np.argsort(-scores, kind="stable")[:count]
            for start, end in [spans[row].tolist()]
        ]

    def query(self, sql: str) -> dict[str, Any]:
        return self._on_a_copy(("sql", sql), lambda copy: run_query(copy, sql))

    def map(self) -> str:
        return self._on_a_copy("map", lambda copy: summarise(copy, self._settings.parts))

    def _on_a_copy(self, key: object, read: Any) -> Any:
        window = self._clip.start, self._clip.start + self._clip.duration, self._settings.segment_seconds

        def compute() -> Any:
            with copy_window(self._path, *window, self._settings.parts) as copy:
                return read(copy)

        return remember((key, self._path, file_version(str(self._path)), window, self._settings.parts), compute)

    def _rows(self, table: str, column: str) -> list[Any]:
        if table not in self._settings.parts:
            return []
        index: sqlite3.Connection
        with reading(self._path) as index:
            return within(
                self._clip, index.execute(f"SELECT start, end, {column} FROM {table} ORDER BY start").fetchall()
            )


def within(clip: Clip, rows: list[Any]) -> list[Any]:
    """The rows of start, end and value that overlap a window, cut to it and on its clock."""
    shifted = ((round(start - clip.start, 2), round(end - clip.start, 2), value) for start, end, value in rows)
    return [
        (max(start, 0.0), min(end, clip.duration), value)
        for start, end, value in shifted
        if end > 0 and start < clip.duration
    ]
