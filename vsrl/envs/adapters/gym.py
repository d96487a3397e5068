"""`vsrl/VideoQA-v0`: the environment behind Gymnasium's interface."""

import os
import string
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from vsrl.envs.running import RunningEpisode
from vsrl.envs.settings import EnvSource, load_settings
from vsrl.envs.setup import EnvSetup
from vsrl.records import Stop, TakesTasks, read_tasks
from vsrl.records.task_files import tasks_from
from vsrl.rewards import accuracy
from vsrl.support import InputError, VideoError, numbered, validate
from vsrl.video import Pixels, render


class AnyText(spaces.Space[str]):
    """Gymnasium's Text allows only a fixed set of characters."""

    def sample(self, mask: Any = None, probability: Any = None) -> str:
        return "".join(self.np_random.choice(list(string.printable), size=16))

    def contains(self, x: Any) -> bool:
        return isinstance(x, str)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AnyText)


class Images(spaces.Space[tuple[Pixels, ...]]):
    """Any number of RGB images, each of its own size."""

    def sample(self, mask: Any = None, probability: Any = None) -> tuple[Pixels, ...]:
        return (self.np_random.integers(0, 256, (8, 8, 3), dtype=np.uint8),)

    def contains(self, x: Any) -> bool:
        return isinstance(x, tuple) and all(
            isinstance(image, np.ndarray) and image.dtype == np.uint8 and image.shape[2:] == (3,) for image in x
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Images)


class VideoQAEnv(gymnasium.Env[dict[str, Any], str]):
    """Answer a question about a video, with tools to look at it.

    Actions: text that calls one tool or answers. A bad call costs a step, and is told how to mend it.
    Observations: `text`, which begins with one line for the time of each frame, and the frames as `images`.
    Reward: 1 for the right answer, and otherwise 0.
    Endings: terminated by an answer; truncated by a call after the policy was told that its budget is spent.
    """

    def __init__(
        self,
        tasks: str | os.PathLike[str] | Iterable[dict[str, Any]],
        config: EnvSource | str | None = None,
        videos: str | os.PathLike[str] | None = None,
        columns: dict[str, str] | None = None,
    ) -> None:
        self._setup = EnvSetup(load_settings(config))
        columns = validate(TakesTasks, {"columns": columns or {}}, "arguments").columns
        if isinstance(tasks, str | os.PathLike):
            self._source = os.fspath(tasks)
            self._tasks = read_tasks(Path(tasks), Path(videos) if videos else None, columns=columns)
        else:
            self._source = "tasks"
            self._tasks = tasks_from(numbered(tasks, "tasks"), Path(videos or ""), False, columns)
            if not self._tasks:
                raise InputError("tasks: is empty")
        self._setup.check_ready(self._tasks)
        self._by_id = {task.id: task for task in self._tasks}
        self._running: RunningEpisode | None = None
        self.system_prompt = self._setup.system_prompt
        self.tool_schemas = self._setup.tool_schemas
        self.action_space = AnyText()
        self.observation_space = spaces.Dict({"text": AnyText(), "images": Images()})

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        super().reset(seed=seed)
        options = options or {}
        if "task_id" not in options:
            task = self._tasks[self.np_random.integers(len(self._tasks))]
        elif str(options["task_id"]) in self._by_id:
            task = self._by_id[str(options["task_id"])]
        else:
            raise InputError(f"{self._source}: no task has the id {options['task_id']!r}")
        self._running = RunningEpisode(self._setup, task, options.get("max_steps"))
        if self._running.failure:
            raise VideoError(self._running.failure)
        return _observe(self._running), {"task_id": task.id}

    def step(self, action: str) -> tuple[dict[str, Any], float, bool, bool, dict[str, Any]]:
        running = self._running
        if running is None or running.stop:
            raise gymnasium.error.ResetNeeded("the episode is over; call reset()")
        step = running.step(action)
        info: dict[str, Any] = {"task_id": running.task.id}
        if step.error is not None:
            info["error"] = step.error
        elif step.result is not None:
            info["result"] = step.result
        answered = running.stop is Stop.ANSWERED
        reward = accuracy(running.task, running.episode()) if running.stop else 0.0
        return _observe(running), reward, answered, running.stop is Stop.BUDGET, info


def _observe(running: RunningEpisode) -> dict[str, Any]:
    observation = running.observation
    return {"text": observation.as_text(), "images": tuple(render(frame).copy() for frame in observation.frames)}
