"""Attention over short sequences that share tokens, as plain products of blocks of queries.

torch's kernel would take one call, and one copy of the shared keys, for each sequence. On a CPU it is slow besides.
"""

from collections.abc import Sequence

import numpy as np
import numpy.typing as npt
import torch

LONGEST_PATH = 1024  # tokens. The backward pass keeps every score, which torch's kernel does not
BLOCK_QUERIES = 96  # whose scores stay in a core's cache
KEY_STEP = 32  # keys are padded to a multiple, since each new shape needs a new kernel


class BlockAttention:
    def __init__(self, paths: Sequence[Sequence[int] | npt.NDArray[np.int64]], counts: Sequence[int]) -> None:
        """A path numbers the keys of a sequence. Its last `count` tokens are the next queries of the pack."""
        seen = [
            np.asarray(path)[: end + 1]
            for path, count in zip(map(np.asarray, paths), counts, strict=True)
            for end in range(len(path) - count, len(path))
        ]
        blocks = [_block(seen[start : start + BLOCK_QUERIES]) for start in range(0, len(seen), BLOCK_QUERIES)]
        self.keys = torch.from_numpy(np.concatenate([keys for keys, _ in blocks]))  # the numbers of those to gather
        self._masks = [torch.from_numpy(mask) for _, mask in blocks]
        self._biases: list[torch.Tensor] = []

    @staticmethod
    def suits(device: torch.device, paths: Sequence[Sequence[int] | npt.NDArray[np.int64]]) -> bool:
        return device.type == "cpu" and max(map(len, paths)) <= LONGEST_PATH

    def __call__(self, queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, scale: float) -> torch.Tensor:
        """`keys` and `values` are [key heads, gathered, head size]. Heads that share them pose as more queries."""
        key_heads, _, size = keys.shape
        group = queries.shape[1] // key_heads
        if not self._biases:
            self._biases = [as_bias(mask, values.dtype).repeat_interleave(group, 0) for mask in self._masks]
        heights, widths = zip(*(bias.shape for bias in self._biases), strict=True)
        rows = queries[0].unflatten(0, (key_heads, group)).transpose(1, 2).reshape(key_heads, -1, size)
        parts = rows.split(heights, 1), keys.split(widths, 1), values.split(widths, 1), self._biases
        output = torch.cat([attend_plainly(*part, scale) for part in zip(*parts, strict=True)], 1)
        return output.unflatten(1, (-1, group)).transpose(0, 1).flatten(1, 2).transpose(0, 1)[None]


def attend_plainly(
    queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, bias: torch.Tensor, scale: float
) -> torch.Tensor:
    return torch.bmm(bias.add(torch.bmm(queries, keys.mT), alpha=scale).softmax(-1), values)


def as_bias(is_seen: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    return torch.where(is_seen, 0, -torch.inf).to(dtype)


def _block(seen: list[npt.NDArray[np.int64]]) -> tuple[npt.NDArray[np.int64], npt.NDArray[np.bool_]]:
    """The keys that any of its queries sees, and which sees which."""
    keys, columns = np.unique(np.concatenate(seen), return_inverse=True)
    keys = np.pad(keys, (0, -len(keys) % KEY_STEP), "edge")
    mask = np.zeros((len(seen), len(keys)), bool)
    mask[np.repeat(np.arange(len(seen)), list(map(len, seen))), columns] = True
    return keys, mask
