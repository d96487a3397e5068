"""Rollouts from vLLM, through TRL's `VLLMGeneration`, which also keeps its weights up to date."""

import itertools
import math
from importlib.util import find_spec
from typing import Any

from accelerate.utils import gather_object

from vsrl.engines.plain import PlainEngine
from vsrl.models import VLM, Architecture, Trace
from vsrl.models.architectures.qwen3_vl import Qwen3VL
from vsrl.models.tokens import Patch, images_in
from vsrl.support import InputError
from vsrl.support.stopwatch import stopwatch

AS_THEY_ARE = {"do_resize": False}  # frames are already a whole number of tokens in size


def check_vllm(architecture: Architecture) -> None:
    if architecture.vision_modules and not isinstance(architecture, Qwen3VL):
        raise InputError("use_vllm: vLLM would cut this model's frames into tiles; use a Qwen model, or remove it")
    if not find_spec("vllm"):
        raise InputError("use_vllm: vllm is not installed; it comes with the extra `vllm`")


class VLLMEngine(PlainEngine):
    """One for the whole run. vLLM has its own random state, so a resumed run samples other episodes."""

    def __init__(self, generation: Any, vlm: VLM, max_turn_tokens: int) -> None:
        self._generation, self._vlm = generation, vlm
        self._is_in_process = generation.mode == "colocate"
        self._ranks_call_together = not self._is_in_process or generation.tensor_parallel_size > 1
        rows = range(self._vlm.architecture.config.get_text_config().vocab_size)
        banned = set(rows) - set(self._vlm.vocabulary.tolist())
        generation.max_completion_length = max_turn_tokens
        generation.generation_kwargs |= {
            "stop_token_ids": [self._vlm.end_of_turn],
            "logit_bias": dict.fromkeys(sorted(banned), -100),  # the least that vLLM accepts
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
        architecture: Any = self._vlm.architecture
        images = [list(map(architecture.resized, own)) if (own := images_in(x.tokens)) else None for x in traces]
        with stopwatch.stage("sampling"):
            self._is_anyone_playing(True)
            prompts, turns, logprobs, *_ = self._generation.generate(list(map(self._prompt, traces)), images, 1)
        for trace, prompt, turn, scores in zip(traces, prompts, turns, logprobs, strict=True):
            if list(prompt) != architecture.ids(trace.tokens):
                raise InputError(
                    f"use_vllm: vLLM made {len(prompt)} tokens of a prompt of {len(trace.tokens)}, "
                    "so training would be on other tokens than were sampled"
                )
            trace.add_targets(list(turn))
            sampled = [math.nan if logprob is None else logprob for logprob, *_ in scores]
            trace.logprobs += sampled
            trace.entropies += [-logprob for logprob in sampled]  # whose mean estimates the entropy
        return list(map(list, turns))

    def finish(self) -> None:
        """Where one call serves several ranks, those that are done keep calling with nothing."""
        with stopwatch.stage("sampling"):
            while self._is_anyone_playing(False):
                self._generation.generate([], None, 1)

    def _is_anyone_playing(self, is_playing: bool) -> bool:
        return any(gather_object([is_playing])) if self._ranks_call_together else is_playing

    def _prompt(self, trace: Trace) -> list[int]:
        """In process, vLLM expands each picture's one placeholder by itself. A server is sent them all."""
        kept = [x for x in trace.tokens if not (self._is_in_process and isinstance(x, Patch) and x.number)]
        return self._vlm.architecture.ids(kept)
