"""A Llama layer in fewer calls to torch, for packed passes on a CPU.

With a few tokens, those calls take nearly as long as the products do.
"""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch.nn.functional import layer_norm, silu
from transformers.models.llama.modeling_llama import LlamaDecoderLayer

from vsrl.models.cpu_kernels import Product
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
    before_attention, before_mlp = _norm(layer.input_layernorm), _norm(layer.post_attention_layernorm)
    size = attention.head_dim
    query_heads, key_heads = attention.q_proj.out_features // size, attention.k_proj.out_features // size
    signs = torch.tensor([-1, 1], dtype=layer.input_layernorm.weight.dtype).repeat_interleave(size // 2)
    usual = layer.forward

    def forward(hidden: torch.Tensor, attend: Attend | None = None, **inputs: Any) -> torch.Tensor:
        if attend is None:
            return usual(hidden, **inputs)
        rows = hidden.squeeze(0)
        cos, sin = inputs["position_embeddings"]
        heads = into_heads(before_attention(rows)).view(1, len(rows), -1, size).transpose(1, 2)
        rotated, values = heads.split_with_sizes([query_heads + key_heads, key_heads], 1)
        rotated = torch.addcmul(rotated * cos, rotated.roll(size // 2, -1), sin * signs)
        queries, keys = rotated.split_with_sizes([query_heads, key_heads], 1)
        attended = attend(attention.layer_idx, queries, keys, values, attention.scaling)
        rows = out_of_heads(attended.transpose(1, 2).reshape(len(rows), -1)).add_(rows)
        gate, up = widen(before_mlp(rows)).chunk(2, -1)
        return narrow(silu(gate) * up).add_(rows)[None]

    return forward


def _norm(norm: Any) -> Callable[[torch.Tensor], torch.Tensor]:
    """A CPU has no kernel for RMSNorm. A row joined to its negative has a mean of 0, so LayerNorm's gives the same."""
    weight, epsilon = norm.weight.repeat(2), norm.variance_epsilon
    return lambda rows: layer_norm(torch.cat([rows, -rows], 1), weight.shape, weight, None, epsilon).chunk(2, 1)[0]
