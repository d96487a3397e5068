"""Many sequences in one row with no padding, where tokens with the same history are computed once."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import torch
from torch.nn.attention.bias import causal_lower_right
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface, AttentionMaskInterface

from vsrl.models.family import Family
from vsrl.models.tokens import Token

ATTENTION = "vsrl_packed"

# (layer, queries, keys, values, scale) -> [1, heads, tokens, head size], the shape that the three have too
Attend = Callable[[int, torch.Tensor, torch.Tensor, torch.Tensor, float], torch.Tensor]


@dataclass(frozen=True)
class Branch:
    places: list[int]  # in the row, of each of a sequence's tokens
    own: slice  # of the row: the last of those places, which no earlier sequence has
    next_position: int

    @property
    def has_own(self) -> bool:
        return self.own.stop > self.own.start


class Pack:
    def __init__(self, family: Family) -> None:
        self._family = family
        self.tokens: list[Token] = []
        self._positions: list[torch.Tensor] = []
        self._places: dict[tuple[Hashable, Token], int] = {}

    def add(self, tokens: list[Token], history: Hashable = None, position: int = 0) -> Branch:
        """Lay down tokens that end in text. Sequences that go on from the same cached tokens share a `history`."""
        start, places = len(self.tokens), []
        for token in tokens:
            history = place = self._places.setdefault((history, token), len(self.tokens))
            if place == len(self.tokens):
                self.tokens.append(token)
            places.append(place)
        positions = self._family.positions(tokens, position)
        self._positions.append(positions[..., len(tokens) - (len(self.tokens) - start) :])
        return Branch(places, slice(start, len(self.tokens)), int(positions[..., -1].max()) + 1)

    @property
    def positions(self) -> torch.Tensor:
        return torch.cat(self._positions, dim=-1).unsqueeze(-2)


def attend_to_history(queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, scale: float) -> torch.Tensor:
    """Causal attention, where the queries are those of the last keys."""
    mask = causal_lower_right(queries.shape[2], keys.shape[2])
    if queries.is_cpu:  # where the float32 kernel is twice as fast as the bfloat16 one
        with torch.autocast("cpu", enabled=False):
            inputs = queries.float(), keys.float(), values.float()
            return scaled_dot_product_attention(*inputs, mask, scale=scale, enable_gqa=True).to(values.dtype)
    # The CUDA kernel that takes this mask without building it wants a key for each head.
    keys, values = (each.repeat_interleave(queries.shape[1] // each.shape[1], dim=1) for each in (keys, values))
    return scaled_dot_product_attention(queries.to(values.dtype), keys.to(values.dtype), values, mask, scale=scale)


def _attention(
    module: Any, queries: Any, keys: Any, values: Any, mask: Any, attend: Attend | None = None, **options: Any
) -> tuple[torch.Tensor, None]:
    if attend is None:
        return AttentionInterface()["sdpa"](module, queries, keys, values, mask, **options)
    return attend(module.layer_idx, queries, keys, values, options["scaling"]).transpose(1, 2), None


AttentionInterface.register(ATTENTION, _attention)
AttentionMaskInterface.register(ATTENTION, AttentionMaskInterface()["sdpa"])
