"""Rollouts from vLLM, through TRL's `VLLMGeneration`, which also keeps its weights up to date."""

import itertools
import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from accelerate.utils import gather_object
from PIL.Image import Image

from vsrl.engines.base import Engine
from vsrl.models import VLM, Architecture, Trace
from vsrl.models.architectures.qwen3_vl import Qwen3VL
from vsrl.models.tokens import Patch, images_in
from vsrl.models.vlm import banned_tokens
from vsrl.support import InputError
from vsrl.support.stopwatch import stopwatch

AS_THEY_ARE = {"do_resize": False}  # frames are already a whole number of tokens in size
BAN = -100  # the least bias that vLLM accepts


def check_frames_stay_whole(architecture: Architecture, option: str) -> None:
    if architecture.vision_modules and not isinstance(architecture, Qwen3VL):
        raise InputError(f"{option}: vLLM would cut this model's frames into tiles; use a Qwen model, or remove it")


def pictures_of(architecture: Any, trace: Trace) -> list[Image]:
    return [architecture.resized(image) for image in images_in(trace.tokens)]


def unexpanded(architecture: Architecture, trace: Trace) -> list[int]:
    """With one placeholder for each picture, which vLLM expands by itself."""
    return architecture.ids([token for token in trace.tokens if not (isinstance(token, Patch) and token.number)])


def check_same_prompt(architecture: Architecture, trace: Trace, prompt: list[int], option: str) -> None:
    if prompt != architecture.ids(trace.tokens):
        raise InputError(
            f"{option}: vLLM made {len(prompt)} tokens of a prompt of {len(trace.tokens)}, so training would be on "
            f"other tokens than were sampled. A server needs --mm-processor-kwargs '{json.dumps(AS_THEY_ARE)}'"
        )


def record_turn(trace: Trace, turn: list[int], logprobs: list[float]) -> list[int]:
    trace.add_targets(turn)
    trace.logprobs += logprobs
    trace.entropies += [-logprob for logprob in logprobs]  # whose mean estimates the entropy
    return turn


def check_vllm(architecture: Architecture) -> None:
    check_frames_stay_whole(architecture, "use_vllm")
    if not find_spec("vllm"):
        raise InputError("use_vllm: vllm is not installed; give a server in its own environment as vllm_url")


class VLLMEngine(Engine):
    """One for the whole run. vLLM has its own random state, so a resumed run samples other episodes."""

    def __init__(self, generation: Any, vlm: VLM, max_turn_tokens: int) -> None:
        self._generation, self._vlm = generation, vlm
        self._is_in_process = generation.mode == "colocate"
        self._ranks_call_together = not self._is_in_process or generation.tensor_parallel_size > 1
        generation.max_completion_length = max_turn_tokens
        generation.generation_kwargs |= {
            "stop_token_ids": [self._vlm.end_of_turn],
            "logit_bias": dict.fromkeys(banned_tokens(vlm.architecture), BAN),
        }
        if self._vlm.vision.is_frozen:  # then it is no part of the trainer's model, and vLLM's sleep forgets weights
            trained = generation._iter_named_params
            generation._iter_named_params = lambda: itertools.chain(trained(), self._vlm.vision.named_weights())
        if self._is_in_process:
            generate = generation.llm.generate
            generation.llm.generate = lambda prompts, **options: generate(
                [{**prompt, "mm_processor_kwargs": AS_THEY_ARE} for prompt in prompts], **options
            )

    def generate(self, traces: list[Trace]) -> list[list[int]]:
        architecture = self._vlm.architecture
        prompts = [unexpanded(architecture, x) if self._is_in_process else architecture.ids(x.tokens) for x in traces]
        images = [pictures_of(architecture, trace) or None for trace in traces]
        with stopwatch.stage("sampling"):
            self._is_anyone_playing(True)
            prompts, turns, logprobs, *_ = self._generation.generate(prompts, images, 1)
        for trace, prompt, turn, scores in zip(traces, prompts, turns, logprobs, strict=True):
            if self._is_in_process:  # TRL's client only echoes the prompt
                check_same_prompt(architecture, trace, list(prompt), "use_vllm")
            record_turn(trace, list(turn), [math.nan if logprob is None else logprob for logprob, *_ in scores])
        return list(map(list, turns))

    @contextmanager
    def playing(self) -> Iterator[None]:
        """Around all turns. Left to itself, TRL would put vLLM to sleep after each, and send all weights again."""
        generation = self._generation
        sleeps = self._is_in_process and generation.enable_sleep_mode
        if sleeps:
            if generation._llm_weights_sleeping:
                generation.sync_weights()
            generation.llm.wake_up(tags=["kv_cache"])
            generation.enable_sleep_mode = False
        yield
        with stopwatch.stage("sampling"):
            while self._is_anyone_playing(False):  # where one call serves several ranks, all keep calling
                generation.generate([], None, 1)
        if sleeps:
            generation.llm.sleep(level=2)
            generation.enable_sleep_mode = generation._llm_weights_sleeping = True

    def _is_anyone_playing(self, is_playing: bool) -> bool:
        return any(gather_object([is_playing])) if self._ranks_call_together else is_playing
