"""Generates with a KV cache and with drafts, and computes once the tokens that several episodes share."""

from collections import defaultdict
from collections.abc import Hashable

import torch

from vsrl.engines.kv_cache import GROWTH, KVCache
from vsrl.engines.plain import PlainEngine, Turns
from vsrl.models import Token, Trace
from vsrl.models.cpu_linear import replacing_forwards
from vsrl.models.drafts import Prompt
from vsrl.models.packing import Pack
from vsrl.models.tokens import Patch
from vsrl.support.stopwatch import stopwatch

PASS_TOKENS = 2048  # a longer prefill goes in chunks
PASS_COST = {"cpu": 24, "other": 256}  # a pass with no tokens would cost about as much as so many tokens do


class PackedEngine(PlainEngine):
    _cache: KVCache | None = None

    @torch.inference_mode()
    def generate(self, traces: list[Trace]) -> list[list[int]]:
        with stopwatch.stage("sampling"), replacing_forwards(self._forwards):
            if self._cache is None or traces[0] not in self._cache.paths:
                self._cache = KVCache(traces, self._vlm.device)
                self._positions = dict.fromkeys(traces, 0)  # of the first token that is not cached
            self._cache.keep(traces)
            prompts = {history: Prompt(x.tokens) for history, x in {tuple(x.tokens): x for x in traces}.items()}
            self._prompts = {trace: prompts[tuple(trace.tokens)] for trace in traces}
            turns = super().generate(traces)
            for prompt, turn in dict.fromkeys(zip(self._prompts.values(), map(tuple, turns), strict=True)):
                self._vlm.drafter.learn(prompt, list(turn))
            return turns

    def fits(self, traces: list[Trace]) -> bool:
        rows: dict[tuple[Token, ...], int] = {}
        for trace in traces:
            prompt = trace.prompt
            rows[prompt] = rows.get(prompt, len(prompt)) + len(trace.tokens) - len(prompt) + self._max_turn_tokens
        return GROWTH * len(rows) * max(rows.values()) <= self._vlm.cache_tokens

    def _add_tokens(self, turns: Turns) -> None:
        assert self._cache
        super()._add_tokens(turns)
        for trace in turns:  # what was drafted in vain is dropped, and the newest token has not been read
            self._positions[trace] -= self._cache.cut(trace, len(trace.tokens) - 1)

    def _drafts(self, turns: Turns) -> Turns:
        """A pass is saved only if all drafts are right, so the more there are, the surer each must be."""
        states = {trace: (self._prompts[trace], tuple(turn)) for trace, turn in turns.items()}
        distinct = dict.fromkeys(states.values())
        least_chance = len(distinct) / (len(distinct) + PASS_COST.get(self._vlm.device.type, PASS_COST["other"]))
        drafts = {
            (prompt, turn): self._vlm.drafter.draft(
                prompt, list(turn), self._max_turn_tokens - len(turn) - 1, least_chance
            )
            for prompt, turn in distinct
        }
        return {trace: drafts[state] for trace, state in states.items()}

    def _logits(self, drafts: Turns) -> tuple[torch.Tensor, list[int]]:
        assert self._cache
        logits: list[torch.Tensor] = []
        rows: dict[Trace, list[int]] = {}
        while unread := {trace: draft for trace, draft in drafts.items() if trace not in rows}:
            pack = Pack(self._vlm.architecture)
            branches = {}
            wanted: dict[int, int] = {}  # by a token's index in the pack, the row of the logits after it
            first_row = sum(map(len, logits))
            for (history, chunk), alike in self._next_chunks(unread).items():
                if len(pack.tokens) >= PASS_TOKENS:
                    break
                branch = pack.add(list(chunk), history, self._positions[alike[0]])
                for trace in alike:
                    branches[trace] = branch
                    self._positions[trace] = branch.next_position
                    if len(self._cache.paths[trace]) + len(chunk) >= len(trace.tokens):
                        indices = branch.indices[-len(drafts[trace]) - 1 :]
                        rows[trace] = [wanted.setdefault(index, first_row + len(wanted)) for index in indices]
            logits.append(self._vlm.packed_logits(self._network, pack, self._cache.extend(branches), list(wanted)))
        return torch.cat(logits), [row for trace in drafts for row in rows[trace]]

    def _next_chunks(self, drafts: Turns) -> dict[tuple[Hashable, tuple[Token, ...]], list[Trace]]:
        """The tokens to read next, with their history, and the traces that have both. A picture is never cut."""
        assert self._cache
        chunks = defaultdict(list)
        for trace, draft in drafts.items():
            start = len(self._cache.paths[trace])
            end = start + PASS_TOKENS
            if trace.targets and start < trace.targets[0]:  # the prompt goes alone, so that it is stored once
                end = min(end, trace.targets[0])
            while end < len(trace.tokens) and isinstance(trace.tokens[end - 1], Patch):
                end += 1
            chunk = (*trace.tokens[start:end], *(draft if end >= len(trace.tokens) else ()))
            chunks[self._cache.history(trace), chunk].append(trace)
        return chunks
