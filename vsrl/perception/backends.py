"""What each kind of model must do, and loading it once for the whole process."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple, Protocol

from vsrl.perception.detection import Vector
from vsrl.records import Box
from vsrl.support import split_endpoint
from vsrl.video import Pixels

Line = tuple[float, float, str]  # start, end and what is said


class Found(NamedTuple):
    label: str
    score: float
    box: Box


class Detector(Protocol):
    labels: list[str] | None  # None if it takes any words
    usual_threshold: float

    def detect(self, pictures: list[Pixels], labels: Sequence[str], threshold: float) -> list[list[Found]]: ...


class Embedder(Protocol):
    """Rows of unit length, in one space."""

    def embed_pictures(self, pictures: list[Pixels]) -> Vector: ...

    def embed_texts(self, texts: list[str]) -> Vector: ...


class TextEmbedder(Protocol):
    def embed_texts(self, texts: list[str]) -> Vector: ...


class Observer(Protocol):
    def reply(self, prompts: Sequence[Sequence[str | Pixels]], max_tokens: int) -> list[str]: ...

    def log_odds_of_yes(self, prompts: Sequence[Sequence[str | Pixels]], max_tokens: int) -> list[float]: ...


class Transcriber(Protocol):
    def transcribe(self, samples: Vector) -> list[Line]: ...


_LOADERS = {
    "detector": "vsrl.perception.detectors:load_detector",
    "embedder": "vsrl.perception.embedders:PictureEmbedder",
    "text_embedder": "vsrl.perception.embedders:SentenceEmbedder",
    "observer": "vsrl.engines.responder:LocalObserver",
    "judge": "vsrl.perception.entailment:load_judge",
    "transcriber": "vsrl.perception.whisper:Whisper",
}


class Backends:
    def __init__(self) -> None:
        self.seconds_loading = 0.0
        self._loaded: dict[tuple[Any, ...], Any] = {}
        self._lock = threading.RLock()

    @contextmanager
    def use(self, role: str, name: str, concurrency: int) -> Iterator[Any]:
        """Local models take turns, since one alone keeps the device busy."""
        is_remote = role in ("observer", "judge") and split_endpoint(name) is not None
        key = ("vsrl.engines.endpoint:Endpoint", name, concurrency) if is_remote else (_LOADERS[role], name)
        with self._lock:
            if (key, version(name)) not in self._loaded:
                began = time.perf_counter()
                self._loaded[key, version(name)] = resolve_name(str(key[0]))(*key[1:])
                self.seconds_loading += time.perf_counter() - began
        with nullcontext() if is_remote else self._lock:
            yield self._loaded[key, version(name)]


def version(name: str) -> str:
    """A model's name, with what changes when a folder of that name is written again."""
    if "://" in name or not Path(name).is_dir():
        return name
    files = [each.stat() for each in Path(name).glob("*.safetensors")]
    return f"{Path(name).resolve()} {sum(each.st_size for each in files)} {max((x.st_mtime for x in files), default=0)}"


backends = Backends()
