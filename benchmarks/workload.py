"""The tasks and the turns of grpo_step.py, which are the same for both trainers."""

import random
from dataclasses import dataclass
from pathlib import Path

from vsrl.envs import EnvSettings
from vsrl.records import Task

GROUP = 8
FRAME_SIZE = 256
OVERVIEW_FRAMES = 4
WINDOW_SECONDS = 10
TIMES_A_CALL = 4  # a call asks for one of this many frames, so two episodes ask for each
WORDS = ["person", "car", "table", "left", "right", "walks", "stands", "near", "behind", "road", "look", "red", "the"]

SETTINGS = EnvSettings(
    tools={"seek": {"size": FRAME_SIZE}}, overview={"frames": OVERVIEW_FRAMES, "size": FRAME_SIZE}, max_turn_tokens=64
)


@dataclass(frozen=True)
class Case:
    calls: int
    thought_words: int


CASES = {"single_turn": Case(calls=0, thought_words=18), "multi_turn": Case(calls=2, thought_words=10)}


def make_tasks(videos: Path, count: int) -> list[Task]:
    """Each has its own window of a video, so that no two steps share a frame."""
    paths = sorted(videos.iterdir())
    starts = [0.13 * (number // len(paths)) for number in range(count)]
    return [
        Task(
            id=str(number),
            video=str(paths[number % len(paths)].resolve()),
            start=start,
            end=start + WINDOW_SECONDS,
            question="How many people or vehicles come into view in this video?",
            answer="1",
        )
        for number, start in enumerate(starts)
    ]


def turns(case: Case, task: Task, episode: int) -> list[str]:
    """What an episode writes. Episodes differ from their first word on, and every other one is right."""
    rng = random.Random(f"{task.id} {episode}")
    times = [1 + 4 * call + (episode >> call) % TIMES_A_CALL for call in range(case.calls)]
    actions = [*(f"Action: seek({time})" for time in times), f"Answer: {episode % 2}"]
    thoughts = [" ".join([WORDS[episode], *rng.choices(WORDS, k=case.thought_words - 1)]) for _ in actions]
    return [f" {thought}\n{action}" for thought, action in zip(thoughts, actions, strict=True)]
