"""Generates for any model, with padded batches and the cache of transformers.

Each turn reads its episode from the start, since padding between turns would upset a window or a recurrent state.
"""

from typing import Any

import torch
from torch.nn.functional import pad

from vsrl.engines.plain import PlainEngine, Turns
from vsrl.models import Token, Trace
from vsrl.models.cpu_linear import replacing_forwards
from vsrl.support.stopwatch import stopwatch


class GeneralEngine(PlainEngine):
    _cache: Any = None

    @torch.inference_mode()
    def generate(self, traces: list[Trace]) -> list[list[int]]:
        with stopwatch.stage("sampling"), replacing_forwards(self._forwards):
            turns = super().generate(traces)
        self._cache = None
        return turns

    def fits(self, traces: list[Trace]) -> bool:
        """Prompts are read in one pass, whose activations take about as much as their keys and values."""
        longest = max(len(trace.tokens) for trace in traces) + self._max_turn_tokens
        return 2 * len(traces) * longest <= self._vlm.cache_tokens

    def _logits(self, drafts: Turns) -> tuple[torch.Tensor, list[int]]:
        traces = list(drafts)
        inputs = self._prompts(traces) if self._cache is None else self._last_tokens(traces)
        rows = list(range(len(inputs["input_ids"])))
        output = self._vlm.run(self._network, inputs | {"use_cache": True}, rows, [-1] * len(rows))
        self._cache = output.cache
        self._mask = inputs["attention_mask"]
        self._positions = inputs["position_ids"][..., -1:]  # [..., rows, 1]. A prompt ends in text
        return output.logits[0], [self._rows[trace] for trace in traces]

    def _prompts(self, traces: list[Trace]) -> dict[str, Any]:
        """Equal ones are read once."""
        prompts: dict[tuple[Token, ...], int] = {}
        self._rows = {trace: prompts.setdefault(tuple(trace.tokens), len(prompts)) for trace in traces}
        return self._vlm.padded_inputs(list(map(list, prompts)), "left")

    def _last_tokens(self, traces: list[Trace]) -> dict[str, Any]:
        rows = [self._rows[trace] for trace in traces]
        if rows != list(range(len(self._mask))):  # a shared prompt branches, or a turn has ended
            self._cache.reorder_cache(torch.tensor(rows, device=self._vlm.device))
        self._rows = {trace: row for row, trace in enumerate(traces)}
        return {
            "input_ids": torch.tensor([trace.tokens[-1:] for trace in traces], device=self._vlm.device),
            "attention_mask": pad(self._mask[rows], (0, 1), value=1),
            "position_ids": self._positions[..., rows, :] + 1,
            "cache": self._cache,
        }
