"""A Llama layer in fewer calls to torch, for packed passes on a CPU that need no gradient.

With a few tokens, those calls take nearly as long as the products do.
"""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch.nn.functional import silu
from transformers.models.llama.modeling_llama import LlamaDecoderLayer

from vsrl.models.cpu_kernels import Product
from vsrl.models.lean import fused_norm
from vsrl.models.packing import Attend


def lean_forward(layer: Any, products: Mapping[tuple[Any, ...], Product]) -> Callable[..., torch.Tensor] | None:
    """None for any other kind of layer."""
    if type(layer) is not LlamaDecoderLayer or layer.mlp.config.hidden_act != "silu":
        return None
    attention, mlp = layer.self_attn, layer.mlp
    groups = [(attention.q_proj, attention.k_proj, attention.v_proj), (attention.o_proj,)]
    groups += [(mlp.gate_proj, mlp.up_proj), (mlp.down_proj,)]
    if not all(group in products for group in groups):
        return None
    into_heads, out_of_heads, widen, narrow = (products[group] for group in groups)
    before_attention, before_mlp = fused_norm(layer.input_layernorm), fused_norm(layer.post_attention_layernorm)
    size = attention.head_dim
    query_heads, key_heads = attention.q_proj.out_features // size, attention.k_proj.out_features // size
    signs = torch.tensor([-1, 1], dtype=layer.input_layernorm.weight.dtype).repeat_interleave(size // 2)
    usual = layer.forward

    def forward(hidden: torch.Tensor, attend: Attend | None = None, **inputs: Any) -> torch.Tensor:
        if attend is None:
            return usual(hidden, **inputs)
        rows = hidden[0]
        cos, sin = inputs["position_embeddings"]
        heads = into_heads(before_attention(rows)).view(1, len(rows), -1, size).transpose(1, 2)
        queries, keys, values = heads.split_with_sizes([query_heads, key_heads, key_heads], 1)
        rotated = heads[:, : query_heads + key_heads]  # in place, and so `queries` and `keys` too
        swapped = rotated.roll(size // 2, -1)
        rotated.mul_(cos).addcmul_(swapped, sin * signs)
        attended = attend(attention.layer_idx, queries, keys, values, attention.scaling)
        rows = out_of_heads(attended.transpose(1, 2).reshape(len(rows), -1)).add_(rows)
        gate, up = widen(before_mlp(rows)).chunk(2, -1)
        return narrow(silu(gate).mul_(up)).add_(rows)[None]

    return forward
