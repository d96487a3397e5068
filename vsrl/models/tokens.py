"""An episode as a model reads it."""

import hashlib
import random
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from vsrl.video import Pixels
from vsrl.video.pairs import Pair


@dataclass(frozen=True)
class Image:
    """Pictures are equal if their pixels are, whatever file they came from."""

    digest: bytes
    rows: int  # of tokens
    columns: int
    pixels: Pixels = field(compare=False, repr=False)
    pair: Pair | None = field(default=None, compare=False, repr=False)  # if it is two frames of a video

    @classmethod
    def of(cls, pixels: Pixels, rows: int, columns: int) -> Self:
        return cls(_digest(pixels), rows, columns, pixels)

    @classmethod
    def of_pair(cls, pair: Pair, rows: int, columns: int) -> Self:
        """Its time is part of it, since a server writes that itself."""
        content = _digest(pair.first) + _digest(pair.second) + str(pair.seconds).encode()
        return cls(hashlib.sha256(content).digest(), rows, columns, pair.first, pair)

    @property
    def kind(self) -> str:
        """As transformers and vLLM name it."""
        return "video" if self.pair else "image"


def _digest(pixels: Pixels) -> bytes:
    return hashlib.sha256(str(pixels.shape).encode() + pixels.tobytes()).digest()


class Patch(NamedTuple):
    """One of the tokens that stand for a picture."""

    image: Image
    number: int


Token = int | Patch


def images_in(tokens: list[Token]) -> list[Image]:
    return [token.image for token in tokens if isinstance(token, Patch) and token.number == 0]


@dataclass(eq=False)
class Trace:
    """It only ever grows, so the tokens that are trained on are the very ones that were sampled."""

    tokens: list[Token] = field(default_factory=list)
    targets: list[int] = field(default_factory=list)  # where the tokens that carry loss are
    logprobs: list[float] = field(default_factory=list)  # of each target, when it was sampled
    entropies: list[float] = field(default_factory=list)
    rng: random.Random = field(default_factory=random.Random)  # its own, so that batching changes no sample
    _draws: list[float] = field(default_factory=list)

    @property
    def prompt(self) -> tuple[Token, ...]:
        return tuple(self.tokens[: self.targets[0]] if self.targets else self.tokens)

    def draw(self, number: int) -> float:
        """The random number of a target. It is the same however early it is asked for, and however often."""
        self._draws += [self.rng.random() for _ in range(number + 1 - len(self._draws))]
        return self._draws[number]

    def add_targets(self, ids: list[int]) -> None:
        self.targets += range(len(self.tokens), len(self.tokens) + len(ids))
        self.tokens += ids
