"""A batch that has been checked and demonstrated, as it waits on disk for the others."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from vsrl.data_gen.batches import Batch
from vsrl.data_gen.filters.shortcuts import Reply
from vsrl.data_gen.teachers.script import FAILED
from vsrl.data_gen.teachers.teacher import Demonstration
from vsrl.records import Episode, Task, read_episodes, read_tasks, write_episodes, write_tasks
from vsrl.records.task_files import moved_to
from vsrl.support import read_json, write_json


@dataclass
class FinishedTask:
    split: str
    task: Task
    replies: dict[str, Reply]
    demonstration: Demonstration | None  # None outside the training split


def batch_file(folder: Path, batch: Batch) -> Path:
    return folder / f"{hashlib.sha256(json.dumps(batch.content).encode()).hexdigest()[:24]}.json"


def save_rows(path: Path, rows: list[FinishedTask]) -> None:
    """The file at `path` comes last, and marks the batch as done."""
    write_tasks(path.with_suffix(".tasks.jsonl"), (row.task for row in rows))
    episodes = [row.demonstration for row in rows if isinstance(row.demonstration, Episode)]
    write_episodes(path.with_suffix(".episodes.jsonl"), episodes)
    saved = [[x.split, x.replies, isinstance(x.demonstration, Episode) or x.demonstration] for x in rows]
    write_json(path, {"rows": saved})


def is_saved(path: Path, needs_success: bool) -> bool:
    return path.exists() and not (needs_success and any(row[2] == FAILED for row in read_json(path)["rows"]))


def load_rows(path: Path, videos: Path | None) -> list[FinishedTask]:
    saved = read_json(path)["rows"]
    rows = []
    tasks = moved_to(videos, read_tasks(path.with_suffix(".tasks.jsonl"))) if saved else []
    episodes = iter(read_episodes(path.with_suffix(".episodes.jsonl")) if any(x[2] is True for x in saved) else ())
    for task, (split, replies, outcome) in zip(tasks, saved, strict=True):
        replies = {name: Reply(*each) for name, each in replies.items()}
        rows.append(FinishedTask(split, task, replies, next(episodes).with_task(task) if outcome is True else outcome))
    return rows
