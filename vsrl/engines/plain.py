"""Generates with a whole pass for each token. It is the reference that the other engines are tested against."""

from typing import Any

import torch

from vsrl.models.tokens import Trace
from vsrl.models.vlm import VLM
from vsrl.support.stopwatch import stopwatch


class PlainEngine:
    """Temperature 0 is greedy."""

    def __init__(
        self, vlm: VLM, network: Any, temperature: float, max_turn_tokens: int, top_k: int | None = None
    ) -> None:
        """`top_k` is not for GRPO, whose loss assumes the whole distribution."""
        self._vlm, self._network, self._top_k = vlm, network, top_k
        self._temperature, self._max_turn_tokens = temperature, max_turn_tokens

    @torch.no_grad()
    def generate(self, traces: list[Trace]) -> list[list[int]]:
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
        best, indices = logits.index_select(-1, vocabulary).topk(self._top_k)
        return (best.float() / (self._temperature or 1)).log_softmax(-1), vocabulary[indices]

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
