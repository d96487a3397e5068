"""What a family makes: a question, and a script that solves it from what the frames show."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any

from vsrl.envs.actions import Answer, Call
from vsrl.records import Evidence


@dataclass(frozen=True)
class Move:
    thought: str
    action: Call | Answer


# A script yields its moves, and after each call is sent the times of the frames that came back.
Script = Generator[Move, list[float], None]


@dataclass(frozen=True)
class Question:
    text: str
    answer: str
    evidence: list[Evidence]
    solve: Callable[[], Script]
    needs_tools: bool = True


def call(thought: str, tool: str, **arguments: Any) -> Move:
    return Move(thought, Call(tool, named=arguments))


def look_at(second: int) -> Move:
    return call(f"Check {second}s.", "seek", time=second)


def answer(thought: str, text: object) -> Move:
    return Move(thought, Answer(str(text)))
