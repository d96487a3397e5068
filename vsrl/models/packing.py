"""Many sequences in one row with no padding, where tokens with the same history are computed once."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import torch
from torch.nn.attention.bias import CausalBias, CausalVariant
from torch.nn.functional import pad, scaled_dot_product_attention
from transformers import AttentionInterface, AttentionMaskInterface

from vsrl.models.architectures.base import Architecture
from vsrl.models.tokens import Token

ATTENTION = "vsrl_packed"
MAX_MASK_CELLS = 2**24

# (layer, queries, keys, values, scale) -> [1, heads, tokens, head size], the shape that the three have too
Attend = Callable[[int, torch.Tensor, torch.Tensor, torch.Tensor, float], torch.Tensor]


@dataclass(frozen=True)
class Branch:
    indices: list[int]  # in the row, of each of a sequence's tokens
    own: slice  # of the row: the last of those places, which no earlier sequence has
    next_position: int

    @property
    def has_own(self) -> bool:
        return self.own.stop > self.own.start


class Pack:
    def __init__(self, architecture: Architecture) -> None:
        self._architecture = architecture
        self.tokens: list[Token] = []
        self._positions: list[torch.Tensor] = []
        self._indices: dict[tuple[Hashable, Token], int] = {}

    def add(self, tokens: list[Token], history: Hashable = None, position: int = 0) -> Branch:
        """Lay down tokens that end in text. Sequences that go on from the same cached tokens share a `history`."""
        start = len(self.tokens)
        indices = []
        for token in tokens:
            history = index = self._indices.setdefault((history, token), len(self.tokens))
            if index == len(self.tokens):
                self.tokens.append(token)
            indices.append(index)
        positions = self._architecture.positions(tokens, position)
        self._positions.append(positions[..., len(tokens) - (len(self.tokens) - start) :])
        return Branch(indices, slice(start, len(self.tokens)), int(positions[..., -1].max()) + 1)

    @property
    def positions(self) -> torch.Tensor:
        return torch.cat(self._positions, dim=-1).unsqueeze(-2)


def attend_to_history(queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, scale: float) -> torch.Tensor:
    """Causal attention, where the queries are those of the last keys."""
    count, length = queries.shape[2], keys.shape[2]
    options: dict[str, Any]
    # Only CUDA's kernels take this mask without building it. Elsewhere, blank queries make a large one needless.
    if count == length or (count * length > MAX_MASK_CELLS and not queries.is_cuda):
        queries = pad(queries, (0, 0, length - count, 0))
        options = {"is_causal": True}
    else:
        options = {"attn_mask": _lower_right(count, length)}
    if queries.is_cpu:  # where the float32 kernel is twice as fast as the bfloat16 one
        with torch.autocast("cpu", enabled=False):
            inputs = queries.float(), keys.float(), values.float()
            output = scaled_dot_product_attention(*inputs, scale=scale, enable_gqa=True, **options)
    else:  # one of those kernels wants a key for each head
        keys, values = (each.repeat_interleave(queries.shape[1] // each.shape[1], dim=1) for each in (keys, values))
        inputs = queries.to(values.dtype), keys.to(values.dtype), values
        output = scaled_dot_product_attention(*inputs, scale=scale, **options)
    return output[:, :, -count:].to(values.dtype)


def _lower_right(count: int, length: int) -> Any:
    """As `causal_lower_right`, whose result is also an unused tensor of twice the mask's size."""
    mask = CausalBias(CausalVariant.LOWER_RIGHT, 0, 0)
    mask.seq_len_q, mask.seq_len_kv = count, length
    return mask


def _attention(
    module: Any, queries: Any, keys: Any, values: Any, mask: Any, attend: Attend | None = None, **options: Any
) -> tuple[torch.Tensor, None]:
    if attend is None:
        return AttentionInterface()["sdpa"](module, queries, keys, values, mask, **options)
    return attend(module.layer_idx, queries, keys, values, options["scaling"]).transpose(1, 2), None


AttentionInterface.register(ATTENTION, _attention)
AttentionMaskInterface.register(ATTENTION, AttentionMaskInterface()["sdpa"])
