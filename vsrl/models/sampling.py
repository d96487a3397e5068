"""Writing a turn for each trace of a batch."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import torch

from vsrl.models.kv_cache import KVCache
from vsrl.models.packing import Pack
from vsrl.models.tokens import Trace
from vsrl.models.vlm import VLM
from vsrl.stopwatch import stopwatch


class Sampler:
    """The plain way, and the reference for the cached one: a whole pass for each token. Temperature 0 is greedy."""

    def __init__(
        self, vlm: VLM, network: Any, temperature: float, max_turn_tokens: int, top_k: int | None = None
    ) -> None:
        """`top_k` is not for GRPO, whose loss assumes the whole distribution."""
        self._vlm, self._network, self._top_k = vlm, network, top_k
        self._temperature, self._max_turn_tokens = temperature, max_turn_tokens

    @torch.no_grad()
    def write_turns(self, traces: list[Trace]) -> list[list[int]]:
        """Add a turn to each trace, and return its ids. Later calls may bring fewer traces, but no new ones."""
        turns: dict[Trace, list[int]] = {trace: [] for trace in traces}
        with stopwatch.stage("sampling"):
            for _ in range(self._max_turn_tokens):
                logprobs, ids = self._candidates(self._next_logits(traces))
                probabilities = logprobs.exp()
                choices = self._choose(traces, probabilities)
                for trace, id, logprob, entropy in zip(
                    traces,
                    ids.gather(1, choices[:, None])[:, 0].tolist(),
                    logprobs.gather(1, choices[:, None])[:, 0].tolist(),
                    (-(probabilities * logprobs).sum(-1)).tolist(),
                    strict=True,
                ):
                    trace.add_targets([id])
                    trace.logprobs.append(logprob)
                    trace.entropies.append(entropy)
                    turns[trace].append(id)
                traces = [trace for trace in traces if trace.tokens[-1] != self._vlm.end_of_turn]
                if not traces:
                    break
        return list(turns.values())

    def _candidates(self, logits: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Log-probabilities and their token ids, both [traces, candidates]."""
        vocabulary = self._vlm.vocabulary
        if self._top_k is None or self._top_k >= len(vocabulary):
            return self._vlm.logprobs(logits, self._temperature), vocabulary.expand(len(logits), -1)
        best, places = logits.index_select(-1, vocabulary).topk(self._top_k)
        return (best.float() / (self._temperature or 1)).log_softmax(-1), vocabulary[places]

    def _choose(self, traces: list[Trace], probabilities: torch.Tensor) -> torch.Tensor:
        if self._temperature == 0:
            return probabilities.argmax(-1)
        totals = probabilities.cumsum(-1)
        draws = totals.new_tensor([[trace.rng.random()] for trace in traces]) * totals[:, -1:]
        return torch.searchsorted(totals, draws)[:, 0].clamp(max=totals.shape[1] - 1)

    def _next_logits(self, traces: list[Trace]) -> torch.Tensor:
        return torch.cat(
            [self._vlm.plain_logits(self._network, each.tokens, [len(each.tokens) - 1]) for each in traces]
        )


@dataclass
class _Row:
    number: int
    history: Hashable = None  # equal for rows whose tokens are
    next_position: int = 0


class CachedSampler(Sampler):
    """Reads each token once, and once for all the traces that are the same up to it."""

    _rows: dict[Trace, _Row] | None = None

    @torch.inference_mode()
    def write_turns(self, traces: list[Trace]) -> list[list[int]]:
        with stopwatch.stage("sampling"), self._vlm.cpu_linears.in_use():
            self._make_room(traces)
            return super().write_turns(traces)

    def _make_room(self, traces: list[Trace]) -> None:
        if self._rows is None:
            self._rows = {trace: _Row(number) for number, trace in enumerate(traces)}
            self._cache = KVCache(len(traces), self._vlm.device)
        self._rows = {trace: self._rows[trace] for trace in traces}
        room = max(len(trace.tokens) for trace in traces) + self._max_turn_tokens
        self._cache.keep([row.number for row in self._rows.values()], room)
        for number, row in enumerate(self._rows.values()):
            row.number = number

    def _next_logits(self, traces: list[Trace]) -> torch.Tensor:
        assert self._rows is not None
        pack, branches, this_pass = Pack(self._vlm.family), {}, object()
        for trace in traces:
            row = self._rows[trace]
            unread = trace.tokens[self._cache.lengths[row.number] :]
            branch = branches[row.number] = pack.add(unread, row.history, row.next_position)
            row.history, row.next_position = (this_pass, branch.places[-1]), branch.next_position
        places, rows = torch.tensor([branch.places[-1] for branch in branches.values()]).unique(return_inverse=True)
        return self._vlm.packed_logits(self._network, pack, self._cache.extend(branches), places.tolist())[rows]
