"""Generates with a KV cache, and computes once the tokens that several episodes share."""

from collections.abc import Hashable
from dataclasses import dataclass

import torch

from vsrl.engines.kv_cache import KVCache
from vsrl.engines.plain import PlainEngine
from vsrl.models import Trace
from vsrl.models.packing import Pack
from vsrl.support.stopwatch import stopwatch


@dataclass
class _Row:
    number: int
    history: Hashable = None  # equal for rows whose tokens are
    next_position: int = 0


class PackedEngine(PlainEngine):
    _rows: dict[Trace, _Row] | None = None

    @torch.inference_mode()
    def generate(self, traces: list[Trace]) -> list[list[int]]:
        with stopwatch.stage("sampling"), self._vlm.cpu_linears.in_use():
            self._reserve(traces)
            return super().generate(traces)

    def _reserve(self, traces: list[Trace]) -> None:
        if self._rows is None:
            self._rows = {trace: _Row(number) for number, trace in enumerate(traces)}
            self._cache = KVCache(len(traces), self._vlm.device)
        self._rows = {trace: self._rows[trace] for trace in traces}
        capacity = max(len(trace.tokens) for trace in traces) + self._max_turn_tokens
        self._cache.keep([row.number for row in self._rows.values()], capacity)
        for number, row in enumerate(self._rows.values()):
            row.number = number

    def _next_logits(self, traces: list[Trace]) -> torch.Tensor:
        assert self._rows is not None
        pack = Pack(self._vlm.architecture)
        branches = {}
        this_pass = object()
        for trace in traces:
            row = self._rows[trace]
            unread = trace.tokens[self._cache.lengths[row.number] :]
            branch = branches[row.number] = pack.add(unread, row.history, row.next_position)
            row.history = (this_pass, branch.indices[-1])
            row.next_position = branch.next_position
        indices, rows = torch.tensor([branch.indices[-1] for branch in branches.values()]).unique(return_inverse=True)
        return self._vlm.packed_logits(self._network, pack, self._cache.extend(branches), indices.tolist())[rows]
