"""Rollouts from vLLM, through TRL's `VLLMGeneration`, which also keeps its weights up to date."""

import itertools
import math
from importlib.util import find_spec
from typing import Any

from accelerate.utils import gather_object

from vsrl.agent import Policy
from vsrl.errors import InputError
from vsrl.models import Family, Sampler, Trace
from vsrl.models.qwen3_vl import Qwen3VL
from vsrl.models.tokens import Patch, pictures_in
from vsrl.stopwatch import stopwatch

AS_THEY_ARE = {"do_resize": False}  # frames are already a whole number of tokens in size


def check_vllm(family: Family) -> None:
    if family.vision_modules and not isinstance(family, Qwen3VL):
        raise InputError("use_vllm: vLLM would cut this model's frames into tiles; use a Qwen model, or remove it")
    if not find_spec("vllm"):
        raise InputError("use_vllm: vllm is not installed; it comes with the extra `vllm`")


class VLLMSampler(Sampler):
    """One for the whole run. vLLM has its own random state, so a resumed run samples other episodes."""

    def __init__(self, generation: Any, policy: Policy) -> None:
        self._generation, self._vlm = generation, policy.vlm
        self._is_in_process = generation.mode == "colocate"
        self._ranks_call_together = not self._is_in_process or generation.tensor_parallel_size > 1
        rows = range(self._vlm.family.config.get_text_config().vocab_size)
        banned = set(rows) - set(self._vlm.vocabulary.tolist())
        generation.max_completion_length = policy.turn_tokens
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

    def write_turns(self, traces: list[Trace]) -> list[list[int]]:
        family: Any = self._vlm.family
        images = [list(map(family.resized, pictures)) if (pictures := pictures_in(x.tokens)) else None for x in traces]
        with stopwatch.stage("sampling"):
            self._is_anyone_playing(True)
            prompts, turns, logprobs, *_ = self._generation.generate(list(map(self._prompt, traces)), images, 1)
        for trace, prompt, turn, scores in zip(traces, prompts, turns, logprobs, strict=True):
            if list(prompt) != family.ids(trace.tokens):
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
        return self._vlm.family.ids(kept)
