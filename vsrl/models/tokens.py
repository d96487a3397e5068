"""An episode as a model reads it."""

import hashlib
import random
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from vsrl.video import Pixels


@dataclass(frozen=True)
class Image:
    """Pictures are equal if their pixels are, whatever file they came from."""

    digest: bytes
    rows: int  # of tokens
    columns: int
    pixels: Pixels = field(compare=False, repr=False)

    @classmethod
    def of(cls, pixels: Pixels, rows: int, columns: int) -> Self:
        return cls(hashlib.sha256(str(pixels.shape).encode() + pixels.tobytes()).digest(), rows, columns, pixels)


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
