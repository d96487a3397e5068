"""What the index says of one task's window. Times count from the window's start."""

import sqlite3
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vsrl.memory.on_demand import captions_of, objects_between, segments_between
from vsrl.memory.parts import IndexInput, from_blobs, middles, with_vectors
from vsrl.memory.scenes import matching_stretch, scene_edges
from vsrl.memory.settings import Part
from vsrl.memory.sql import copy_window, run_query
from vsrl.memory.store import Indexes, reading
from vsrl.memory.summary import summarise
from vsrl.perception import Perception
from vsrl.perception.backends import Line
from vsrl.support import InputError
from vsrl.support.cache import remember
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

    def has(self, part: Part) -> bool:
        """Whether the index does. If not, it is made on demand."""
        return part in self._settings.parts

    def segments(self) -> list[Line]:
        """Each with its caption, if the index has them."""
        if self.has("captions"):
            return self._rows("captions", "text")
        return [(start, end, "") for start, end, _ in self._segments_in_the_file()]

    def with_captions(self, segments: list[Line]) -> list[Line]:
        if self.has("captions"):
            return segments
        in_the_file = {start: segment for start, _, segment in self._segments_in_the_file()}
        texts = captions_of(self._source(), [in_the_file[start] for start, _, _ in segments])
        return [(start, end, text) for (start, end, _), text in zip(segments, texts, strict=True)]

    def speech(self) -> list[Line]:
        return self._rows("speech", "text")

    def scene_edges(self) -> list[float]:
        pictures = self._rows("embeddings", "vector")
        with reading(self._path) as index:
            cuts = [round(time - self._clip.start, 2) for (time,) in index.execute("SELECT time FROM cuts ORDER BY 1")]
        segments, vectors = np.array([row[:2] for row in pictures]), from_blobs([row[2] for row in pictures])
        return scene_edges(segments, vectors, cuts if self.has("changes") else [])

    def search(self, query: str, count: int) -> list[dict[str, Any]]:
        """The best segments first, by their frames, their captions and what is said in them."""
        spans, scores = self._scores(query)
        lines = self._rows("captions", "text") or ([] if self.has("embeddings") else self.speech())
        texts = {start: text for start, _, text in lines}
        best = np.argsort(-scores, kind="stable")[:count]
        return [_result(spans[row].tolist(), scores[row], texts.get(spans[row][0], "")) for row in best]

    def search_stretches(self, query: str, count: int) -> list[dict[str, Any]]:
        """As `search`, but each result is as long as its scene goes on matching. No two overlap."""
        (spans, scores), edges = self._scores(query), self.scene_edges()
        found: list[dict[str, Any]] = []
        for row in np.argsort(-scores, kind="stable"):
            start, end = matching_stretch(spans, scores, row, edges)
            if all(end <= each["start"] or each["end"] <= start for each in found):
                found.append(_result((start, end), scores[row], ""))
            if len(found) == count:
                break
        return found

    def search_closer(self, query: str, found: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """The better half of each segment, the best first. Each half gets a frame and a caption of its own."""
        source = IndexInput(self._clip, self._settings, self._perception)
        halves = sorted(half for each in found for half in _halves(each["start"], each["end"]))
        if not halves:
            return []
        texts = captions_of(source, halves)
        # One at a time, since a batch would round by what else is in it.
        captions = [with_vectors(source, [(*half, text)])[0] for half, text in zip(halves, texts, strict=True)]
        pictures = np.array([self._perception.embed_frames([frame])[0] for frame in middles(source, halves)])
        lines = [(start, end, vector) for start, end, _, vector in captions] + self._rows("speech", "vector")
        scores = self._by_text(query, np.array(halves), lines)
        scores += pictures @ self._perception.embed_descriptions([query])[0]
        better = [max(row, row + 1, key=scores.__getitem__) for row in range(0, len(halves), 2)]
        return [_result(halves[row], scores[row], texts[row]) for row in sorted(better, key=lambda row: -scores[row])]

    def query(self, sql: str, start: float, end: float) -> dict[str, Any]:
        """Its tables have the objects of this stretch alone."""
        span = self._clip.start + start, self._clip.start + end
        models = self._perception.settings.model_dump_json(), self._settings.object_fps, self._settings.reidentify

        def run(made: dict[str, list[Any]] | None) -> Any:
            with copy_window(self._path, self._window, self._settings, span, made) as copy:
                return run_query(copy, sql)

        def compute() -> Any:
            indexed = run(None)  # first, so that a mistaken query costs no detection
            return indexed if self.has("objects") else run(objects_between(self._source(), *span))

        return self._remember(("sql", sql, span, models), compute)

    def map(self) -> str:
        def compute() -> str:
            with copy_window(self._path, self._window, self._settings, self._window) as copy:
                return summarise(copy, self._settings.parts)

        return self._remember("map", compute)

    def _scores(self, query: str) -> tuple[np.ndarray, np.ndarray]:
        """The spans of all segments, and how well each matches."""
        pictures, captions, speech = (self._rows(table, "vector") for table in ("embeddings", "captions", "speech"))
        spans = np.array([row[:2] for row in pictures or captions or speech])
        scores = self._by_text(query, spans, captions + speech)
        if pictures:
            scores += from_blobs([row[2] for row in pictures]) @ self._perception.embed_descriptions([query])[0]
        return spans, scores

    def _by_text(self, query: str, spans: np.ndarray, lines: list[Any]) -> np.ndarray:
        """For each span, what its best line adds to its score. A line has a start, an end and a stored vector."""
        best = np.zeros(len(spans))
        if lines:
            similarities = from_blobs([row[2] for row in lines]) @ self._perception.embed_sentences([query])[0]
            for (start, end, _), similarity in zip(lines, similarities, strict=True):
                overlapping = slice(spans[:, 1].searchsorted(start, "right"), spans[:, 0].searchsorted(end))
                best[overlapping] = np.maximum(best[overlapping], similarity)
        return TEXT_WEIGHT * best

    @property
    def _window(self) -> tuple[float, float]:
        return self._clip.start, self._clip.start + self._clip.duration

    def _remember(self, key: object, compute: Callable[[], Any]) -> Any:
        how = self._window, self._settings.segment_seconds, self._settings.parts
        return remember((key, self._path, file_version(str(self._path)), how), compute)

    def _source(self) -> IndexInput:
        return IndexInput(Clip(self._clip.path), self._settings, self._perception)

    def _segments_in_the_file(self) -> list[Any]:
        return within(self._clip, [(*each, each) for each in segments_between(self._source(), *self._window)])

    def _rows(self, table: str, column: str) -> list[Any]:
        if table not in self._settings.parts:
            return []
        index: sqlite3.Connection
        with reading(self._path) as index:
            return within(
                self._clip, index.execute(f"SELECT start, end, {column} FROM {table} ORDER BY start").fetchall()
            )


def _halves(start: float, end: float) -> list[tuple[float, float]]:
    middle = round((start + end) / 2, 2)
    return [(start, middle), (middle, end)]


def _result(span: Sequence[float], score: float, text: str) -> dict[str, Any]:
    return {"start": span[0], "end": span[1], "score": round(float(score), 4), "text": text}


def within(clip: Clip, rows: list[Any]) -> list[Any]:
    """The rows of start, end and value that overlap a window, cut to it and on its clock."""
    shifted = ((round(start - clip.start, 2), round(end - clip.start, 2), value) for start, end, value in rows)
    return [
        (max(start, 0.0), min(end, clip.duration), value)
        for start, end, value in shifted
        if end > 0 and start < clip.duration
    ]
