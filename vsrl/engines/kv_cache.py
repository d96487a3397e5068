"""Keys and values of a batch of episodes, kept from turn to turn."""

import torch
from torch.nn.functional import scaled_dot_product_attention

from vsrl.models.packing import Attend, Branch, attend_to_history


class KVCache:
    def __init__(self, rows: int, device: torch.device) -> None:
        self.lengths = [0] * rows
        self._device = device
        self._capacity = 0
        self._layers: dict[int, torch.Tensor] = {}  # [2, rows, key heads, capacity, head size]

    def keep(self, rows: list[int], capacity: int) -> None:
        """Drop all other rows, and make these hold up to `capacity` tokens."""
        self.lengths = [self.lengths[row] for row in rows]
        self._capacity = capacity
        used = max(self.lengths)
        for layer, old in self._layers.items():
            new = self._layers[layer] = old.new_zeros(2, len(rows), old.shape[2], capacity, old.shape[4])
            new[:, :, :, :used] = old[:, rows, :, :used]

    def extend(self, branches: dict[int, Branch]) -> Attend:
        """Attention for a pack that adds a branch to each of these rows. It stores their keys and values too."""
        slots = []
        for row, branch in branches.items():
            slots += [(row, self.lengths[row] + offset, index) for offset, index in enumerate(branch.indices)]
            self.lengths[row] += len(branch.indices)
        rows, columns, indices = torch.tensor(slots, device=self._device).T
        read = self._read_together(branches) if len(slots) == len(branches) else self._read_one_by_one(branches)

        def attend(
            layer: int, queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, scale: float
        ) -> torch.Tensor:
            if layer not in self._layers:  # zeros, because a mask does not hide a NaN
                self._layers[layer] = values.new_zeros(
                    2, len(self.lengths), keys.shape[1], self._capacity, keys.shape[3]
                )
            stored = self._layers[layer]
            stored[:, rows, :, columns] = torch.cat([keys.to(values.dtype), values]).permute(2, 0, 1, 3)[indices]
            return read(layer, queries.to(values.dtype), stored[0], stored[1], scale)

        return attend

    def _read_one_by_one(self, branches: dict[int, Branch]) -> Attend:
        spans = [(slice(row, row + 1), self.lengths[row], each.own) for row, each in branches.items() if each.has_own]

        def read(_: int, queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, scale: float) -> torch.Tensor:
            parts = [
                attend_to_history(queries[:, :, own], keys[row, :, :length], values[row, :, :length], scale)
                for row, length, own in spans
            ]
            return torch.cat(parts, dim=2)

        return read

    def _read_together(self, branches: dict[int, Branch]) -> Attend:
        """For one new token a row. Heads that share a key head pose as its queries, so no key is copied."""
        count = len(self.lengths)
        longest = max(self.lengths)
        indices = torch.tensor([branches[row].indices[0] if row in branches else 0 for row in range(count)])
        owners = torch.tensor([row for row, branch in branches.items() if branch.has_own], device=self._device)
        mask = (torch.arange(longest) < torch.tensor(self.lengths)[:, None])[:, None, None].to(self._device)
        indices = indices.to(self._device)

        def read(_: int, queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, scale: float) -> torch.Tensor:
            grouped = queries[0].transpose(0, 1)[indices].unflatten(1, (keys.shape[1], -1))
            output = scaled_dot_product_attention(
                grouped, keys[:, :, :longest], values[:, :, :longest], mask, scale=scale
            )
            return output[owners].flatten(1, 2).transpose(0, 1)[None]

        return read
