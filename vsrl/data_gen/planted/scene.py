"""What is planted in one video, and the helpers with which a family plants it."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from vsrl.records import Box, Evidence
from vsrl.support import InputError

T = TypeVar("T")
Point = tuple[float, float]

FPS = 4
COLOURS = {
    "red": (225, 25, 25),
    "green": (20, 175, 45),
    "blue": (25, 70, 235),
    "yellow": (250, 225, 20),
    "purple": (150, 40, 200),
    "orange": (255, 135, 0),
}
CORNERS: dict[str, Point] = {
    "top left": (0.2, 0.2),
    "top right": (0.8, 0.2),
    "bottom left": (0.2, 0.8),
    "bottom right": (0.8, 0.8),
}
SHAPES = ("ball", "square", "triangle", "star", "cross", "heart")
BALL_SIZE = 0.22


@dataclass(frozen=True)
class Instance:
    """A thing that is on screen from `start` until just before `end`."""

    shape: str  # "sign", or one of SHAPES
    look: str  # a sign's text, or a colour
    start: float
    end: float
    size: float  # as a share of the picture's shorter side
    centre: Point
    goal: Point | None = None  # where it moves to, in the second that begins half a second after `start`

    def is_visible(self, time: float) -> bool:
        return self.start <= math.floor(time * FPS) / FPS < self.end

    def box(self, time: float, aspect: float) -> Box:
        progress = min(max(time - self.start - 0.5, 0), 1)
        x, y = (a + (b - a) * progress for a, b in zip(self.centre, self.goal or self.centre, strict=True))
        dx, dy = half_sides(self.size, aspect)
        return round(x - dx, 4), round(y - dy, 4), round(x + dx, 4), round(y + dy, 4)


def half_sides(size: float, aspect: float) -> Point:
    return size / 2 / max(aspect, 1), size / 2 * min(aspect, 1)


@dataclass
class Scene:
    """Each question of a video has its own stretch of it, so the instances of one distract from the others."""

    random: random.Random
    duration: int
    aspect: float
    overview: list[float]
    stretch: range = range(0)  # the whole seconds of the question being planted
    question_key: tuple[str, int] = ("", 0)  # that question's split and family, and its number among them
    instances: list[Instance] = field(default_factory=list)
    unused_things: list[tuple[str, str]] = field(default_factory=list)  # colours and shapes that no question names

    def balanced(self, answers: Sequence[T]) -> T:
        """Deal from shuffled decks, so that within a split each answer is as common as any other."""
        cycle, index = divmod(self.question_key[1], len(answers))
        return random.Random(f"{self.question_key[0]} {cycle}").sample(answers, len(answers))[index]

    def is_hidden(self, second: int) -> bool:
        """Whether the overview misses all that shows within half a second of this time."""
        return not any(second - 0.5 <= time < second + 0.5 for time in self.overview)

    def hidden_seconds(self) -> list[int]:
        return list(filter(self.is_hidden, self.stretch))

    def pick(self, times: Sequence[T]) -> T:
        if not times:
            raise InputError(
                f"an overview of {len(self.overview)} frames leaves no room to hide an instance in {self.duration} s; "
                "raise `durations`, or show fewer overview frames"
            )
        return self.random.choice(times)

    def unused_colour(self) -> str:
        used = {instance.look for instance in self.instances}
        return self.random.choice([colour for colour in COLOURS if colour not in used])

    def free_spot(self, size: float, start: float, end: float, within: Box = (0, 0, 1, 1)) -> Point:
        """A centre at which an instance is whole, and touches none that is on screen with it."""
        dx, dy = half_sides(size * 1.1, self.aspect)
        taken = [each.box(start, self.aspect) for each in self.instances if each.start < end and start < each.end]
        for _ in range(10_000):
            x = self.random.uniform(within[0] + dx, within[2] - dx)
            y = self.random.uniform(within[1] + dy, within[3] - dy)
            if all(x + dx < x0 or x1 < x - dx or y + dy < y0 or y1 < y - dy for x0, y0, x1, y1 in taken):
                return x, y
        raise AssertionError("a family plants more than the picture can hold")

    def add(self, instance: Instance) -> Instance:
        self.instances.append(instance)
        return instance

    def add_ball(self, colour: str, start: float, end: float, size: float = BALL_SIZE) -> Instance:
        return self.add(Instance("ball", colour, start, end, size, self.free_spot(size, start, end)))

    def evidence(self, instance: Instance, start: float | None = None, end: float | None = None) -> Evidence:
        start, end = instance.start if start is None else start, instance.end if end is None else end
        return Evidence(start=start, end=end, box=instance.box(end, self.aspect))
