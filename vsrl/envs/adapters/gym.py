"""`vsrl/VideoQA-v0`: the environment behind Gymnasium's interface."""

import os
import string
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from vsrl.envs.adapters.shared import content_of, load_parts, text_content
from vsrl.envs.running import RunningEpisode
from vsrl.records import Episode, Stop
from vsrl.support import InputError, VideoError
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
    Reward: 0 until the last step, and then the weighted sum of `rewards`. By default, 1 for the right answer.
    Endings: terminated by an answer; truncated by a call after the policy was told that its budget is spent.
    """

    def __init__(
        self,
        tasks: Any,
        config: Any = None,
        videos: str | os.PathLike[str] | None = None,
        columns: dict[str, str] | None = None,
        rewards: Any = None,
        judge: str | None = None,
    ) -> None:
        arguments = {"config": config, "videos": videos, "columns": columns, "rewards": rewards, "judge": judge}
        self._setup, self.tasks, self._rubric = load_parts(tasks, arguments)
        self._by_id = {task.id: task for task in self.tasks}
        self._running: RunningEpisode | None = None
        self.system_prompt = self._setup.system_prompt
        self.tool_schemas = self._setup.tool_schemas
        self.action_space = AnyText()
        self.observation_space = spaces.Dict({"text": AnyText(), "images": Images()})

    @property
    def episode(self) -> Episode | None:
        """The episode that has just ended. None while one is going on."""
        return self._running.episode() if self._running and self._running.stop else None

    @property
    def messages(self) -> list[dict[str, Any]]:
        """The episode so far, as transformers' chat templates take it. The last is the latest observation, if any."""
        if self._running is None:
            raise gymnasium.error.ResetNeeded("there is no episode yet; call reset()")
        turns = [("system", text_content(self.system_prompt))] if self.system_prompt else []
        turns.append(("user", content_of(self._running.opening)))
        for step in self._running.steps:
            turns.append(("assistant", text_content(step.action)))
            if step.observation:
                turns.append(("user", content_of(step.observation)))
        return [{"role": role, "content": content} for role, content in turns]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        super().reset(seed=seed)
        options = options or {}
        if "task_id" not in options:
            task = self.tasks[self.np_random.integers(len(self.tasks))]
        elif str(options["task_id"]) in self._by_id:
            task = self._by_id[str(options["task_id"])]
        else:
            raise InputError(f"task_id: no task has the id {options['task_id']!r}")
        self._running = RunningEpisode(self._setup, task, options.get("max_steps"))
        if self._running.failure:
            raise VideoError(self._running.failure)
        return _observe(self._running), {"task_id": task.id}

    def step(self, action: str) -> tuple[dict[str, Any], float, bool, bool, dict[str, Any]]:
        running = self._running
        if running is None or running.stop:
            raise gymnasium.error.ResetNeeded("the episode is over; call reset()")
        if not isinstance(action, str):
            raise InputError(f"action: expected text, not a {type(action).__name__}")
        step = running.step(action)
        info: dict[str, Any] = {"task_id": running.task.id}
        if step.error is not None:
            info["error"] = step.error
        elif step.result is not None:
            info["result"] = step.result
        answered = running.stop is Stop.ANSWERED
        reward = 0.0
        if running.stop:
            scores = self._rubric.score(running.episode())
            info["rewards"] = {name: value for name, value in scores.items() if value is not None}
            reward = float(self._rubric.total(scores))
        return _observe(running), reward, answered, running.stop is Stop.BUDGET, info


def _observe(running: RunningEpisode) -> dict[str, Any]:
    observation = running.observation
    return {"text": observation.as_text(), "images": tuple(render(frame).copy() for frame in observation.frames)}
