"""What the models have given in one round's search, so that a stopped search asks them for none of it again.

The cache has the reader's scores too, but it belongs to one machine, and a job may go on on another.
"""

import contextlib
import json
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path

from vsrl.records import Episode, Observation, Task, read_episodes, write_episodes
from vsrl.support.cache import name_of

Read = Callable[[Task, Sequence[Observation], Sequence[str]], Sequence[float]]


class Journal:
    """Each process writes files of its own, and starts from those of all. With no folder, it keeps nothing on disk."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder, self._name = folder, uuid.uuid4().hex
        self._episodes: dict[str, Episode] = {}
        self._gains: dict[str, list[float]] = {}
        for path in folder.glob("played-*.jsonl") if folder else ():
            self._episodes |= {episode.task.id: episode for episode in read_episodes(path)}
        for path in folder.glob("read-*.jsonl") if folder else ():
            for line in path.read_bytes().splitlines():
                with contextlib.suppress(ValueError):  # a kill may cut the last
                    self._gains |= json.loads(line)

    def episodes(self, tasks: Sequence[Task], play: Callable[[list[Task]], list[Episode]]) -> list[Episode]:
        missing = [task for task in tasks if task.id not in self._episodes]
        played = {episode.task.id: episode for episode in play(missing)} if missing else {}
        if self._folder and (whole := [episode for episode in played.values() if not episode.failure]):
            write_episodes(self._folder / f"played-{uuid.uuid4().hex}.jsonl", whole)
        return [played.get(task.id) or self._episodes[task.id].with_task(task) for task in tasks]

    def gains(self, read: Read, task: Task, shown: Sequence[Observation], answers: Sequence[str]) -> list[float]:
        name = name_of((task.question, list(shown), list(answers)))
        if name in self._gains:
            return self._gains[name]
        gains = list(read(task, shown, answers))
        if self._folder:
            self._folder.mkdir(parents=True, exist_ok=True)
            with (self._folder / f"read-{self._name}.jsonl").open("a") as file:
                print(json.dumps({name: gains}), file=file)
        return gains
