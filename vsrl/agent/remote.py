"""A policy on an OpenAI-compatible server. It is shown the same observations, as messages rather than tokens."""

import json
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from zlib import crc32

from vsrl.engines.endpoint import Endpoint, content
from vsrl.envs import EnvSetup, RunningEpisode
from vsrl.records import Episode, Observation, Step, Task
from vsrl.support import EPISODE_FAILURES
from vsrl.video import render


class RemoteActor:
    def __init__(self, name: str, setup: EnvSetup, concurrency: int) -> None:
        self.setup = setup
        self._endpoint = Endpoint(name, concurrency)
        self._concurrency = concurrency

    def rollout(
        self,
        tasks: Sequence[Task],
        temperature: float,
        seeds: Sequence[str],
        max_steps: int | None = None,
        on_step: Callable[[Step], None] = lambda step: None,
    ) -> list[Episode]:
        settings = self.setup.settings
        options: dict[str, Any] = {"temperature": temperature, "max_completion_tokens": settings.max_turn_tokens}
        if settings.dialect == "json" and self.setup.tools:
            options["tools"] = self.setup.tool_schemas

        def roll_out_one(task: Task, seed: str) -> Episode:
            running = RunningEpisode(self.setup, task, max_steps)
            try:
                tokens = self._converse(running, {**options, "seed": crc32(seed.encode()) // 2}, on_step)
            except EPISODE_FAILURES as error:
                running.fail(error)
                return running.episode()
            return running.episode(tokens)

        with ThreadPoolExecutor(self._concurrency) as pool:
            return list(pool.map(roll_out_one, tasks, seeds))

    def _converse(
        self, running: RunningEpisode, options: dict[str, Any], on_step: Callable[[Step], None]
    ) -> int | None:
        prompt, tokens = self.setup.system_prompt, None
        messages: list[dict[str, Any]] = [{"role": "system", "content": prompt}] if prompt else []
        calls: list[Any] = []
        while running.stop is None:
            messages += _shown(running.observation, calls)
            reply, tokens = self._endpoint.complete(messages, **options)
            calls = [call for call in reply.tool_calls or [] if call.type == "function"]
            text = (reply.content or "").strip()  # as a local model's turn is
            messages.append({"role": "assistant", "content": text})
            if calls:
                messages[-1]["tool_calls"] = [call.model_dump(exclude_none=True) for call in calls]
            on_step(running.step(_as_turn(text, calls)))
        return tokens


def _shown(observation: Observation, calls: list[Any]) -> list[dict[str, Any]]:
    """Every call needs a tool message. That cannot hold a picture, so frames follow in a user's message."""
    text = "The frames follow." if observation.frames else observation.text
    messages: list[dict[str, Any]] = [{"role": "tool", "tool_call_id": call.id, "content": text} for call in calls]
    if observation.frames or not calls:
        parts = [part if isinstance(part, str) else render(part) for part in observation.parts()]
        messages.append({"role": "user", "content": content(parts)})
    return messages


def _as_turn(text: str, calls: list[Any]) -> str:
    if not calls:
        return text
    written = (json.dumps({"name": call.function.name, "arguments": call.function.arguments}) for call in calls)
    thought = f"<think>{text}</think>\n" if text else ""
    return thought + "\n".join(f"<tool_call>{call}</tool_call>" for call in written)
