"""Generates with a whole pass for each token. It is the reference that the other engines are tested against."""

import functools
import math
from typing import Any, NamedTuple

import torch

from vsrl.engines.base import Engine
from vsrl.models.lean import Forwards
from vsrl.models.tokens import Trace
from vsrl.models.vlm import VLM
from vsrl.support import InputError
from vsrl.support.stopwatch import stopwatch

LOGIT_ROWS = 128  # sampled from at a time, since each needs several float32 copies of the vocabulary
OVERFLOW = "the model's numbers have overflowed; use float32, which is `--dtype float32` or a trainer's `--fp16 false`"

Turns = dict[Trace, list[int]]


class Place(NamedTuple):
    """Where a token is to be chosen."""

    trace: Trace
    number: int  # among the trace's targets


class PlainEngine(Engine):
    """Temperature 0 is greedy.

    An engine may draft tokens. Each place is then sampled as if the draft before it were right, with the random
    number that the place would get anyway, and what follows the first difference is dropped. So no sample changes.
    """

    def __init__(
        self, vlm: VLM, network: Any, temperature: float, max_turn_tokens: int, top_k: int | None = None
    ) -> None:
        """`top_k` is not for GRPO, whose loss assumes the whole distribution."""
        self._vlm, self._network, self._top_k = vlm, network, top_k
        self._temperature, self._max_turn_tokens = temperature, max_turn_tokens

    @functools.cached_property
    def _forwards(self) -> Forwards:
        """For the other engines. They are made once for all turns, since no engine outlives an update."""
        return self._vlm.sampling_forwards()

    @torch.no_grad()
    def generate(self, traces: list[Trace]) -> list[list[int]]:
        unfinished = turns = {trace: list[int]() for trace in traces}
        with stopwatch.stage("sampling"):
            while unfinished:
                self._add_tokens(unfinished)
                unfinished = {trace: turn for trace, turn in unfinished.items() if not self._is_over(turn)}
        return list(turns.values())

    def _is_over(self, turn: list[int]) -> bool:
        return turn[-1] == self._vlm.end_of_turn or len(turn) == self._max_turn_tokens

    def _add_tokens(self, turns: Turns) -> None:
        drafts = self._drafts(turns)
        places = [Place(x, len(x.targets) + ahead) for x, draft in drafts.items() for ahead in range(len(draft) + 1)]
        logits, rows = self._logits(drafts)
        sampled: list[Place] = []
        results = []
        for start in range(0, len(logits), LOGIT_ROWS):
            own = {place: row - start for place, row in zip(places, rows, strict=True) if 0 <= row - start < LOGIT_ROWS}
            sampled += own
            results.append(self._sample(list(own), logits[start : start + LOGIT_ROWS], list(own.values())))
        samples = dict(zip(sampled, torch.cat(results).tolist(), strict=True))  # the one read from the device
        for trace, draft in drafts.items():
            for drafted in (*draft, None):
                id, logprob, entropy = samples[Place(trace, len(trace.targets))]
                if math.isnan(logprob):
                    raise InputError(OVERFLOW)
                trace.add_targets([int(id)])
                trace.logprobs.append(logprob)
                trace.entropies.append(entropy)
                turns[trace].append(int(id))
                if id != drafted:
                    break

    def _sample(self, places: list[Place], logits: torch.Tensor, of_places: list[int]) -> torch.Tensor:
        """The id, log-probability and entropy at each place."""
        rows = torch.tensor(of_places, device=logits.device)
        logprobs, ids = self._candidates(logits)
        probabilities = logprobs.exp()
        entropies = -(probabilities * logprobs).sum(-1)
        choices = self._choose(places, probabilities, rows)
        return torch.stack([ids[rows, choices].float(), logprobs[rows, choices], entropies[rows]], dim=1)

    def _candidates(self, logits: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Log-probabilities and their token ids, both [rows, candidates]."""
        vocabulary = self._vlm.vocabulary
        if self._top_k is None or self._top_k >= len(vocabulary):
            return self._vlm.logprobs(logits, self._temperature), vocabulary.expand(len(logits), -1)
        best, indices = logits.index_select(-1, vocabulary).topk(self._top_k)
        return (best.float() / (self._temperature or 1)).log_softmax(-1), vocabulary[indices]

    def _choose(self, places: list[Place], probabilities: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
        """A candidate for each place, from its row of the probabilities."""
        if self._temperature == 0:
            return probabilities.argmax(-1)[rows]
        totals = probabilities.cumsum(-1)
        draws = totals.new_tensor([trace.draw(number) for trace, number in places]) * totals[:, -1:]
        choices = torch.searchsorted(totals, draws)  # every draw in every row, which costs less than copying rows
        return choices.gather(0, rows[None])[0].clamp(max=totals.shape[1] - 1)

    def _drafts(self, turns: Turns) -> Turns:
        return {trace: [] for trace in turns}

    def _logits(self, drafts: Turns) -> tuple[torch.Tensor, list[int]]:
        """Logits, and their row for each place: after each trace, and after each token of its draft."""
        logits = [self._vlm.plain_logits(self._network, each.tokens, [len(each.tokens) - 1]) for each in drafts]
        return torch.cat(logits), list(range(len(drafts)))
