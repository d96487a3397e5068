"""A batch that has been checked and demonstrated, as it waits on disk for the others."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from vsrl.data_gen.drafts import Batch
from vsrl.data_gen.lessons import Lesson
from vsrl.data_gen.shortcuts import Reply
from vsrl.files import read_json, write_json
from vsrl.records import Episode, Task, read_episodes, read_tasks, write_episodes, write_tasks


@dataclass
class Row:
    split: str
    task: Task
    replies: dict[str, Reply]
    lesson: Lesson | None  # None outside the training split


def batch_file(folder: Path, batch: Batch) -> Path:
    return folder / f"{hashlib.sha256(json.dumps(batch.content).encode()).hexdigest()[:24]}.json"


def save_rows(path: Path, rows: list[Row]) -> None:
    """The file at `path` comes last, and marks the batch as done."""
    write_tasks(path.with_suffix(".tasks.jsonl"), (row.task for row in rows))
    write_episodes(path.with_suffix(".episodes.jsonl"), (x.lesson for x in rows if isinstance(x.lesson, Episode)))
    write_json(path, {"rows": [[x.split, x.replies, isinstance(x.lesson, Episode) or x.lesson] for x in rows]})


def load_rows(path: Path) -> list[Row]:
    saved = read_json(path)["rows"]
    tasks = read_tasks(path.with_suffix(".tasks.jsonl")) if saved else []
    episodes = iter(read_episodes(path.with_suffix(".episodes.jsonl")) if any(x[2] is True for x in saved) else ())
    return [
        Row(split, task, {name: Reply(*x) for name, x in replies.items()}, next(episodes) if lesson is True else lesson)
        for task, (split, replies, lesson) in zip(tasks, saved, strict=True)
    ]
