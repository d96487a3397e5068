"""Plays tasks a batch at a time, and saves each batch, so that a job can be resumed."""

import time
import uuid
from collections.abc import Iterator
from pathlib import Path

from vsrl.agent import Actor
from vsrl.agent.actor import ServedActor
from vsrl.records import Episode, Task, read_episodes, write_episodes
from vsrl.support import read_json, write_json
from vsrl.support.stopping import stop_if_asked


def play_batches(
    actor: Actor | ServedActor,
    tasks: list[Task],
    folder: Path,
    size: int,
    temperature: float = 0,
    seed: int = 0,
    max_steps: int | None = None,
) -> Iterator[int]:
    """Yields the number of tasks in each batch, once it is saved."""
    for start in range(0, len(tasks), size):
        stop_if_asked()
        batch = tasks[start : start + size]
        began = time.perf_counter()
        episodes = actor.rollout(batch, temperature, [f"{seed} {task.id}" for task in batch], max_steps)
        seconds = (time.perf_counter() - began) / max(sum(not episode.failure for episode in episodes), 1)
        part = folder / f"batch-{uuid.uuid4().hex}.json"
        write_episodes(part.with_suffix(".jsonl"), episodes)
        write_json(part, {"seconds": seconds, "logprobs": {x.task.id: x.answer_logprob for x in episodes}})
        yield len(batch)


def saved_batches(folder: Path) -> tuple[dict[str, Episode], dict[str, float]]:
    """By task: its episode, and its share of its batch's time. A failure gives way to a later success."""
    episodes: dict[str, Episode] = {}
    seconds = {}
    for part in folder.glob("batch-*.json"):
        batch = read_json(part)
        for episode in read_episodes(part.with_suffix(".jsonl")):
            if (id := episode.task.id) not in episodes or episodes[id].failure:
                episodes[id] = episode.model_copy(update={"answer_logprob": batch.get("logprobs", {}).get(id)})
                seconds[id] = batch["seconds"]
    return episodes, seconds
