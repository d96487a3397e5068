"""A policy on an OpenAI-compatible server. It is shown the same observations, as messages rather than tokens."""

from collections.abc import Callable, Sequence
from typing import Any
from zlib import crc32

from vsrl.agent.card import card_of
from vsrl.engines.endpoint import ContextFull, Endpoint, content, reasoning_in
from vsrl.envs import EnvSetup, RunningEpisode
from vsrl.protocols.dialects import write_message
from vsrl.records import Episode, Observation, Step, Stop, Task
from vsrl.support import EPISODE_FAILURES
from vsrl.support.threads import side_by_side
from vsrl.video import render
from vsrl.video.pairs import shown_parts

REASONING_TOKENS = 2048  # beyond the limit on a turn, for a model that vsrl did not train to keep within it


class RemoteActor:
    def __init__(self, name: str, setup: EnvSetup, concurrency: int) -> None:
        self.setup = setup
        self._endpoint = Endpoint(name, concurrency)
        self._concurrency = concurrency
        self._is_ours = card_of(name) is not None
        # A policy was trained to see frames in a tool's result. OpenAI's own service takes only text there.
        self._frames_in = self._endpoint.settings.frames_in or ("tool" if self._is_ours else "user")

    def in_another(self, setup: EnvSetup) -> "RemoteActor":
        return RemoteActor(self._endpoint.name, setup, self._concurrency)

    def rollout(
        self,
        tasks: Sequence[Task],
        temperature: float,
        seeds: Sequence[str],
        max_steps: int | None = None,
        on_step: Callable[[Step], None] = lambda step: None,
    ) -> list[Episode]:
        settings = self.setup.settings
        options: dict[str, Any] = {"temperature": temperature, "max_tokens": settings.max_turn_tokens}
        options["reasoning_tokens"] = 0 if self._is_ours else REASONING_TOKENS
        if settings.thinking is not None:
            options["chat_template_kwargs"] = {"enable_thinking": settings.thinking}
        if schemas := self.setup.offered_schemas:
            options |= {"tools": schemas, "parallel_tool_calls": settings.max_calls_per_turn > 1}

        def roll_out_one(job: tuple[Task, str]) -> Episode:
            task, seed = job
            running = RunningEpisode(self.setup, task, max_steps)
            try:
                return self._converse(running, {**options, "seed": crc32(seed.encode()) // 2}, on_step)
            except EPISODE_FAILURES as error:
                running.fail(error)
                return running.episode()

        return side_by_side(roll_out_one, list(zip(tasks, seeds, strict=True)), self._concurrency)

    def _converse(self, running: RunningEpisode, options: dict[str, Any], on_step: Callable[[Step], None]) -> Episode:
        """To run out of tokens is the policy's own failure, as it is for a local model, and not the server's."""
        prompt, tokens, is_cut_off = self.setup.system_prompt, None, False
        messages: list[dict[str, Any]] = [{"role": "system", "content": prompt}] if prompt else []
        calls: list[Any] = []
        as_video = bool(self.setup.settings.frames_as_video)
        while running.stop is None:
            messages += _shown(running.observation, calls, self._frames_in, as_video)
            try:
                reply, tokens, is_cut_off = self._endpoint.complete(messages, **options)
            except ContextFull:
                running.stop = Stop.CONTEXT
                break
            calls = [call for call in reply.tool_calls or [] if call.type == "function"]
            text = (reply.content or "").strip()  # as a local model's turn is
            sent = [call.function.model_dump() for call in calls]
            turn = write_message(self.setup.protocol, text, sent, reasoning_in(reply))
            if is_cut_off:  # a server may refuse to be sent half a call, or a message with nothing in it
                text, calls = turn or "...", []
            messages.append({"role": "assistant", "content": text})
            if calls:
                messages[-1]["tool_calls"] = [call.model_dump(exclude_none=True) for call in calls]
            on_step(running.step(turn))
        return running.episode(tokens, is_cut_off)


def _shown(observation: Observation, calls: list[Any], frames_in: str, as_video: bool) -> list[dict[str, Any]]:
    """Every call needs a tool message. Where that cannot hold a picture, frames follow in a user's message."""
    whole = content(shown_parts(observation, list(map(render, observation.frames)), as_video))
    frames_follow = observation.frames and frames_in == "user"
    result = "The frames follow." if frames_follow else whole
    messages = [{"role": "tool", "tool_call_id": call.id, "content": result} for call in calls[:1]]
    messages += [{"role": "tool", "tool_call_id": call.id, "content": "See the first result."} for call in calls[1:]]
    return [*messages, {"role": "user", "content": whole}] if frames_follow or not calls else messages
