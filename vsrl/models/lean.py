"""Text layers in fewer calls to torch, for passes that need no gradient. Those calls are most of a GPU's token."""

import re
from collections.abc import Callable, Collection
from typing import Any

import torch
from peft.tuners import lora
from torch.nn.functional import rms_norm

from vsrl.models.lora import is_plain_lora

Forwards = dict[torch.nn.Module, Callable[..., Any]]

_PLAIN_NORM = re.compile(r"(Llama|Qwen2|Qwen3|Qwen2VL|Qwen2_5_VL|Qwen3VLText|Qwen3VLMoeText)RMSNorm")


def lean_forwards(text_model: Any, done: Collection[torch.nn.Module] = ()) -> Forwards:
    """With no dropout. They hold for as long as the adapter does not change."""
    layers = [layer for layer in text_model.modules() if layer not in done]
    adapted = [layer for layer in layers if isinstance(layer, lora.LoraLayer)]
    if not all(map(is_plain_lora, adapted)):  # any other kind relies on autocast
        return {}
    forwards: Forwards = {layer: _adapted(layer) for layer in adapted if not layer.disable_adapters}
    forwards |= {layer: fused_norm(layer) for layer in layers if _PLAIN_NORM.fullmatch(type(layer).__name__)}
    forwards[text_model] = _without_autocast(text_model)
    return forwards


def fused_norm(norm: Any) -> Callable[[torch.Tensor], torch.Tensor]:
    weight, epsilon = norm.weight, norm.variance_epsilon
    return lambda rows: rms_norm(rows, weight.shape, weight, epsilon)


def _adapted(layer: Any) -> Callable[[torch.Tensor], torch.Tensor]:
    """The adapter stays apart from the weights: merged in 16 bits, a young one would be rounded away."""
    [name] = layer.active_adapters
    base = layer.base_layer.forward
    down, up = (each[name].weight.detach().to(layer.base_layer.weight.dtype).T for each in (layer.lora_A, layer.lora_B))
    scale = layer.scaling[name]

    def forward(inputs: torch.Tensor) -> torch.Tensor:
        rows = inputs.flatten(0, -2)
        return base(rows).addmm_(torch.mm(rows, down), up, alpha=scale).unflatten(0, inputs.shape[:-1])

    return forward


def _without_autocast(text_model: Any) -> Callable[..., Any]:
    """A trainer turns it on, but all weights now have one type."""
    usual, device = text_model.forward, text_model.device.type

    def forward(*args: Any, **kwargs: Any) -> Any:
        with torch.autocast(device, enabled=False):
            return usual(*args, **kwargs)

    return forward
