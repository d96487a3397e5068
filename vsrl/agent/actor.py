"""A policy that only plays, whether it is local or on a server."""

import copy
from collections.abc import Callable, Sequence
from typing import Self

from vsrl.agent.likelihood import with_answer_logprob
from vsrl.agent.policy import Policy, Prompter
from vsrl.agent.remote import RemoteActor
from vsrl.agent.rollout import play, roll_out
from vsrl.engines.vllm_server import Server, ServerEngine
from vsrl.envs import EnvSetup
from vsrl.models import VLM, best_device, load_for_inference
from vsrl.models.loading import base_of, find_file, fingerprint, is_adapter, load_architecture, precision_for
from vsrl.records import Episode, Step, Task
from vsrl.support import InputError, split_endpoint
from vsrl.support.machine import Dtype


class LocalActor:
    def __init__(self, name: str, setup: EnvSetup, dtype: Dtype, top_k: int | None = None) -> None:
        self.setup = setup
        self._policy = Policy(load_for_inference(name, dtype), setup)
        self._top_k = top_k

    @property
    def vlm(self) -> VLM:
        return self._policy.vlm

    def in_another(self, setup: EnvSetup) -> Self:
        actor = copy.copy(self)
        actor.setup, actor._policy = setup, Policy(self._policy.vlm, setup)
        return actor

    def rollout(
        self,
        tasks: Sequence[Task],
        temperature: float,
        seeds: Sequence[str],
        max_steps: int | None = None,
        on_step: Callable[[Step], None] = lambda step: None,
    ) -> list[Episode]:
        rollouts = roll_out(self._policy, tasks, temperature, seeds, max_steps, on_step=on_step, top_k=self._top_k)
        return [with_answer_logprob(each, self._policy.chat, temperature) for each in rollouts]


class ServedActor:
    """A local model's prompts, and a vLLM server's weights."""

    def __init__(self, name: str, setup: EnvSetup, url: str, dtype: Dtype, top_k: int | None = None) -> None:
        self.setup = setup
        base, architecture = base_of(name), load_architecture(name)
        self._prompter = Prompter(architecture, setup)
        self._server = Server(url, base, architecture, lambda: load_for_inference(base, dtype))
        self._server.check_context(self._prompter.context_tokens, bool(setup.settings.max_context_tokens))
        if is_adapter(name):
            adapter = find_file(name, "adapter_model.safetensors")
            if not adapter:
                raise InputError(f"{name}: has no adapter_model.safetensors, which vLLM needs")
            self._server.use_adapter(adapter.parent, fingerprint(name))
        self._top_k = top_k

    def rollout(
        self, tasks: Sequence[Task], temperature: float, seeds: Sequence[str], max_steps: int | None = None
    ) -> list[Episode]:
        engine = ServerEngine(self._server, temperature, self._prompter.turn_tokens, self._top_k)
        rollouts = play(self._prompter, engine, tasks, seeds, max_steps)
        return [with_answer_logprob(each, self._prompter.chat, temperature) for each in rollouts]


Actor = LocalActor | RemoteActor


def describe_actor(name: str, dtype: Dtype) -> dict[str, str | None]:
    """What its episodes depend on, found without loading it."""
    if split_endpoint(name):
        return {"weights": None, "dtype": None, "device": "server"}
    precision = str(precision_for(name, dtype)).removeprefix("torch.")
    return {"weights": fingerprint(name), "dtype": precision, "device": best_device().type}


def sampler_of(
    name: str, setup: EnvSetup, vllm_url: str | None, dtype: Dtype = "auto", top_k: int | None = None
) -> LocalActor | ServedActor:
    """A local model's episodes, from vLLM if there is a server."""
    return ServedActor(name, setup, vllm_url, dtype, top_k) if vllm_url else LocalActor(name, setup, dtype, top_k)


def load_actor(name: str, setup: EnvSetup, dtype: Dtype, concurrency: int = 1) -> Actor:
    return RemoteActor(name, setup, concurrency) if split_endpoint(name) else LocalActor(name, setup, dtype)
