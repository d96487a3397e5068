"""A layer of SmolVLM's vision tower in bfloat16, for passes on a CPU that need no gradient.

Over a frame's few hundred patches, two plain products take half as long as torch's kernel of attention.
"""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from transformers.models.smolvlm.modeling_smolvlm import SmolVLMEncoderLayer

from vsrl.models.cpu_kernels import Product

SCORES_AT_ONCE = 2**20  # of attention, so that they stay in a core's cache


def lean_forward(layer: Any, products: Mapping[tuple[Any, ...], Product]) -> Callable[..., torch.Tensor] | None:
    """None for any other kind of layer, and for one whose activation cannot be joined to its product."""
    if type(layer) is not SmolVLMEncoderLayer or layer.mlp.config.hidden_act != "gelu_pytorch_tanh":
        return None
    attention, mlp = layer.self_attn, layer.mlp
    groups = [(attention.q_proj, attention.k_proj, attention.v_proj), (attention.out_proj,), (mlp.fc1,), (mlp.fc2,)]
    is_plain = type(mlp.fc1) is torch.nn.Linear and mlp.fc1.weight.dtype == torch.bfloat16
    if not (is_plain and all(group in products for group in groups)):
        return None
    into_heads, out_of_heads, widen, narrow = (products[group] for group in groups)
    usual = layer.forward

    def attend(patches: torch.Tensor) -> torch.Tensor:
        queries, keys, values = patches.view(len(patches), 3, attention.num_heads, -1).permute(1, 2, 0, 3)
        heads = max(SCORES_AT_ONCE // len(patches) ** 2, 1)
        parts = zip((queries * attention.scale).split(heads), keys.split(heads), values.split(heads), strict=True)
        return torch.cat([((query @ key.mT).softmax(-1) @ value).transpose(0, 1) for query, key, value in parts], 1)

    def forward(hidden: torch.Tensor, mask: torch.Tensor | None, **options: Any) -> torch.Tensor:
        if mask is not None:
            return usual(hidden, mask, **options)
        attended = torch.stack([attend(frame) for frame in into_heads(layer.layer_norm1(hidden))])
        hidden = out_of_heads(attended.flatten(2)).add_(hidden)
        return narrow(widen(layer.layer_norm2(hidden), gelu=True)).add_(hidden)

    return forward
