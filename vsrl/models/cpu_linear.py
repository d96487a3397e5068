"""Faster frozen linear layers on a CPU, for passes that need no gradient.

With a few rows, most of a product's time goes into laying its weights out for the kernel. This does that once.
"""

import functools
import os
import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from peft.tuners import lora

MAX_COPY_BYTES = 2**31  # the laid-out weights are a second copy
USUAL_ROWS = 8

# oneDNN and torch each keep a kernel for up to 1,024 shapes. Each batch has new ones, which would add up to gigabytes.
for _limit in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(_limit, "128")

Forward = Callable[[torch.Tensor], torch.Tensor]


class CPULinears:
    def __init__(self, modules: list[torch.nn.Module]) -> None:
        layers = [layer for module in modules for layer in module.modules()]
        self._adapted: list[Any] = [layer for layer in layers if _is_plain_lora(layer)]
        adapters = {each for layer in self._adapted for each in (*layer.lora_A.values(), *layer.lora_B.values())}
        frozen = [x for x in layers if type(x) is torch.nn.Linear and not x.weight.requires_grad and x not in adapters]
        fits = sum(layer.weight.nbytes for layer in frozen) <= MAX_COPY_BYTES
        self._frozen = frozen if fits and all(_has_kernel(layer.weight) for layer in frozen) else []

    @functools.cached_property
    def _laid_out(self) -> dict[torch.nn.Module, Forward]:
        return {layer: _lay_out(layer) for layer in self._frozen}

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Within this, there is no gradient and no dropout, and the adapter must not change."""
        forwards = dict(self._laid_out)
        for adapted in self._adapted:
            if adapted.base_layer in forwards:
                forwards[adapted] = _adapt(adapted, forwards[adapted.base_layer])
        for layer, forward in forwards.items():
            vars(layer)["forward"] = forward
        try:
            yield
        finally:
            for layer in forwards:
                del vars(layer)["forward"]


def _is_plain_lora(layer: Any) -> bool:
    return type(layer) is lora.Linear and not layer.lora_variant and not any(layer.lora_bias.values())


def _has_kernel(weight: torch.Tensor) -> bool:
    if not (weight.is_cpu and platform.machine() == "x86_64" and torch.backends.mkldnn.is_available()):
        return False
    return weight.dtype == torch.float32 or (weight.dtype == torch.bfloat16 and torch.cpu._is_avx512_bf16_supported())


def _lay_out(layer: torch.nn.Linear) -> Forward:
    weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight, USUAL_ROWS)
    bias = layer.bias
    product = torch.ops.mkldnn._linear_pointwise.default
    return lambda inputs: product(inputs.to(weight.dtype), weight, bias, "none", [], "")


def _adapt(layer: Any, base: Forward) -> Forward:
    """The adapter stays apart from the weights: merged in bfloat16, a young one would be rounded away."""
    [name] = layer.active_adapters
    down = layer.lora_A[name].weight.float().T.contiguous()
    up = (layer.lora_B[name].weight.float() * layer.scaling[name]).T.contiguous()

    def forward(inputs: torch.Tensor) -> torch.Tensor:
        # Products this small are three times as fast in float32, and `out` keeps autocast from lowering them.
        low = torch.mm(inputs.flatten(0, -2).float(), down, out=down.new_empty(0))
        outputs = base(inputs)
        return outputs.add_(torch.mm(low, up, out=up.new_empty(0)).view_as(outputs))

    return forward
