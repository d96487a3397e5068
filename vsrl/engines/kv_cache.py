"""Keys and values of a batch of episodes, kept from turn to turn.

Episodes with one prompt share a row of the cache, and a token that they share has one slot in it. An episode's path
lists its slots. A slot that is on no path is free, so nothing moves when a draft fails or an episode ends.
"""

import functools
from collections import defaultdict
from collections.abc import Callable, Hashable

import numpy as np
import torch
from torch.nn.functional import scaled_dot_product_attention

from vsrl.models.cpu_attention import BlockAttention, as_bias, attend_plainly
from vsrl.models.drafts import LONGEST_DRAFT
from vsrl.models.packing import Attend, Branch, attend_to_history
from vsrl.models.tokens import Token, Trace

GROWTH = 1.25

Read = Callable[[torch.Tensor, torch.Tensor, float], torch.Tensor]  # (queries, a layer of the cache, scale)


class KVCache:
    def __init__(self, traces: list[Trace], device: torch.device) -> None:
        prompts: dict[tuple[Token, ...], int] = {}
        self._rows = {trace: prompts.setdefault(trace.prompt, len(prompts)) for trace in traces}
        self.paths = {trace: np.zeros(0, np.int64) for trace in traces}
        self._device = device
        self._row_count = len(prompts)
        self._capacity = 0
        self._layers: dict[int, torch.Tensor] = {}  # [2, rows, key heads, capacity, head size]

    @property
    def nbytes(self) -> int:
        return sum(layer.nbytes for layer in self._layers.values())

    def keep(self, traces: list[Trace]) -> None:
        """Free the slots of all others."""
        self.paths = {trace: self.paths[trace] for trace in traces}

    def cut(self, trace: Trace, length: int) -> int:
        """Keep only a path's first slots, and return how many went."""
        path = self.paths[trace]
        self.paths[trace] = path[:length]
        return len(path) - length

    def history(self, trace: Trace) -> Hashable:
        """Equal for traces whose paths are."""
        return (self._rows[trace], self.paths[trace][-1]) if len(self.paths[trace]) else None

    def extend(self, branches: dict[Trace, Branch]) -> Attend:
        """Attention for a pack that adds a branch to each of these paths. It stores their keys and values too."""
        rows, slots, indices = torch.tensor(self._take_slots(branches), device=self._device).T
        owners = {branch.own.start: (trace, branch.own) for trace, branch in branches.items() if branch.has_own}
        owned = dict(sorted(owners.values(), key=lambda owner: owner[1].start))
        if all(len(branch.indices) <= LONGEST_DRAFT + 1 for branch in branches.values()):
            read = self._read_together(owned)
        elif BlockAttention.suits(self._device, [self.paths[trace] for trace in owned]):
            read = self._read_in_blocks(owned)
        else:
            read = self._read_one_by_one(owned)
        places = self._places(rows, slots)

        def attend(
            layer: int, queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, scale: float
        ) -> torch.Tensor:
            key_heads, size = keys.shape[1], keys.shape[3]
            if layer not in self._layers:  # zeros, because a mask does not hide a NaN
                self._layers[layer] = values.new_zeros(2, self._row_count, key_heads, self._capacity, size)
            stored = self._layers[layer]
            new = torch.cat([keys.to(values.dtype), values]).view(2 * key_heads, -1, size).index_select(1, indices)
            stored.view(-1, size).index_copy_(0, places(key_heads), new.view(-1, size))
            return read(queries.to(values.dtype), stored, scale)

        return attend

    def _places(self, rows: torch.Tensor, slots: torch.Tensor) -> Callable[[int], torch.Tensor]:
        """By a layer's number of key heads, where these tokens' keys and then their values lie in it, head by head."""

        @functools.cache
        def places(key_heads: int) -> torch.Tensor:
            heads = torch.arange(2 * self._row_count * key_heads, device=self._device).view(2, -1, key_heads)
            return (heads[:, rows].mT * self._capacity + slots).flatten()

        return places

    def _take_slots(self, branches: dict[Trace, Branch]) -> list[tuple[int, int, int]]:
        """Lengthen the paths. Returns the row, the slot and the index in the pack of each token to store."""
        new: defaultdict[int, dict[int, None]] = defaultdict(dict)
        for trace, branch in branches.items():
            new[self._rows[trace]].update(dict.fromkeys(branch.indices))
        is_taken = np.zeros((self._row_count, self._capacity + max(map(len, new.values()))), bool)
        for trace, path in self.paths.items():
            is_taken[self._rows[trace], path] = True
        slots = {row: dict(zip(new[row], np.flatnonzero(~is_taken[row]).tolist(), strict=False)) for row in new}
        for trace, branch in branches.items():
            self.paths[trace] = np.append(self.paths[trace], [slots[self._rows[trace]][x] for x in branch.indices])
        needed = 1 + max(max(each.values()) for each in slots.values())
        moved = self._grow(needed) if needed > self._capacity else {row: row for row in slots}
        return [(moved[row], slot, index) for row in slots for index, slot in slots[row].items()]

    def _grow(self, needed: int) -> dict[int, int]:
        """A layer at a time, so that the cache is never held twice. Rows that have ended go, and the others move up."""
        moved = {old: new for new, old in enumerate(sorted({self._rows[trace] for trace in self.paths}))}
        self._rows = {trace: moved[self._rows[trace]] for trace in self.paths}
        self._row_count = len(moved)
        self._capacity = int(GROWTH * needed)
        for layer, old in self._layers.items():
            new = self._layers[layer] = old.new_zeros(2, len(moved), old.shape[2], self._capacity, old.shape[4])
            new[:, :, :, : old.shape[3]] = old[:, list(moved)]
        return moved

    def _read_one_by_one(self, owned: dict[Trace, slice]) -> Read:
        spans = [(self._rows[x], torch.tensor(self.paths[x], device=self._device), own) for x, own in owned.items()]

        def read(queries: torch.Tensor, stored: torch.Tensor, scale: float) -> torch.Tensor:
            parts = []
            for row, path, own in spans:
                keys, values = (each[row].index_select(1, path)[None] for each in stored)
                parts.append(attend_to_history(queries[:, :, own], keys, values, scale))
            return torch.cat(parts, dim=2)

        return read

    def _read_in_blocks(self, owned: dict[Trace, slice]) -> Read:
        paths = [self._rows[trace] * self._capacity + self.paths[trace] for trace in owned]
        blocks = BlockAttention(paths, [own.stop - own.start for own in owned.values()])
        places = self._places(blocks.keys // self._capacity, blocks.keys % self._capacity)

        def read(queries: torch.Tensor, stored: torch.Tensor, scale: float) -> torch.Tensor:
            _, _, key_heads, _, size = stored.shape
            keys, values = stored.view(-1, size).index_select(0, places(key_heads)).view(2, key_heads, -1, size)
            return blocks(queries, keys, values, scale)

        return read

    def _read_together(self, owned: dict[Trace, slice]) -> Read:
        """For a few new tokens a path: each row's queries see the whole row through a mask, and no key is copied."""
        by_row: list[list[tuple[int, np.ndarray]]] = [[] for _ in range(self._row_count)]
        for trace, own in owned.items():
            path = self.paths[trace]
            by_row[self._rows[trace]] += [(x, path[: len(path) + x + 1 - own.stop]) for x in range(own.start, own.stop)]
        width = max(map(len, by_row))
        indices = np.zeros((self._row_count, width), np.int64)
        mask = np.ones(
            (self._row_count, width, self._capacity), bool
        )  # padding sees all, since nothing would give a NaN
        places = np.zeros(sum(map(len, by_row)), np.int64)
        for row, entries in enumerate(by_row):
            mask[row, : len(entries)] = False
            for column, (index, seen) in enumerate(entries):
                indices[row, column] = index
                mask[row, column, seen] = True
                places[index] = row * width + column
        return _MaskedRead(*(torch.from_numpy(each).to(self._device) for each in (indices.ravel(), mask, places)))


class _MaskedRead:
    """Heads that share a key head pose as more of its queries."""

    def __init__(self, indices: torch.Tensor, mask: torch.Tensor, places: torch.Tensor) -> None:
        self._indices = indices  # [rows times width], in the pack
        self._mask = mask  # [rows, width, slots]
        self._places = places  # [tokens of the pack], among rows times width
        self._bias: torch.Tensor | None = None

    def __call__(self, queries: torch.Tensor, stored: torch.Tensor, scale: float) -> torch.Tensor:
        rows, width, slots = self._mask.shape
        _, heads, _, size = queries.shape
        key_heads = stored.shape[2]
        if self._bias is None:
            bias = as_bias(self._mask, stored.dtype).repeat_interleave(heads // key_heads, 1)[:, None]
            self._bias = bias.expand(-1, key_heads, -1, -1).flatten(0, 1) if stored.is_cpu else bias
        by_token = queries[0].transpose(0, 1).index_select(0, self._indices)
        grouped = by_token.view(rows, width, key_heads, -1).transpose(1, 2).reshape(rows, key_heads, -1, size)
        if stored.is_cpu:
            keys, values = stored.view(2, -1, slots, size).unbind()
            output = attend_plainly(grouped.flatten(0, 1), keys, values, self._bias, scale)
        else:
            output = scaled_dot_product_attention(grouped, stored[0], stored[1], self._bias, scale=scale)
        by_token = output.reshape(rows, key_heads, width, -1).transpose(1, 2).reshape(-1, heads, size)
        return by_token.index_select(0, self._places).transpose(0, 1)[None]
