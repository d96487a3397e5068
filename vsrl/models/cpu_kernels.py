"""Products with frozen weights that are laid out once for a CPU's kernel.

With a few rows, a usual product spends most of its time on that layout, and the rest on reading the weights.
"""

import os
import platform
from collections.abc import Callable
from typing import Any

import torch

USUAL_ROWS = 8
FLOAT16_LEAST_STEP = 2**-24

# oneDNN and torch each keep a kernel for up to 1,024 shapes. Each batch has new ones, which would add up to gigabytes.
for _limit in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(_limit, "128")

Product = Callable[..., torch.Tensor]


def has_kernel(layer: Any) -> bool:
    if type(layer) is not torch.nn.Linear or any(each.requires_grad for each in layer.parameters()):
        return False
    weight = layer.weight
    if not (weight.is_cpu and platform.machine() == "x86_64" and torch.backends.mkldnn.is_available()):
        return False
    return weight.dtype == torch.float32 or (weight.dtype == torch.bfloat16 and torch.cpu._is_avx512_bf16_supported())


def lay_out(layers: list[Any]) -> Product:
    """One product, whose outputs are those of the layers side by side."""
    multiply = _kernel(layers)

    def product(inputs: torch.Tensor, **options: bool) -> torch.Tensor:
        if inputs.requires_grad:
            return _WithGradient.apply(inputs, multiply, layers, **options)
        return multiply(inputs, **options)

    return product


class _WithGradient(torch.autograd.Function):
    """The kernels have no backward pass, so it takes the layers' own weights."""

    @staticmethod
    def forward(context: Any, inputs: torch.Tensor, multiply: Product, layers: list[Any]) -> torch.Tensor:
        context.layers = layers
        return multiply(inputs)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        layers = context.layers
        first, *others = gradient.reshape(-1, gradient.shape[-1]).split([layer.out_features for layer in layers], -1)
        total = first @ layers[0].weight
        for part, layer in zip(others, layers[1:], strict=True):
            total.addmm_(part, layer.weight)
        return total.view(*gradient.shape[:-1], layers[0].in_features), None, None


def _kernel(layers: list[Any]) -> Product:
    weight = torch.cat([layer.weight for layer in layers])
    biases = [layer.weight.new_zeros(layer.out_features) if layer.bias is None else layer.bias for layer in layers]
    bias = torch.cat(biases) if any(layer.bias is not None for layer in layers) else None
    dtype = weight.dtype
    if _was_saved_in_16_bits(weight):  # FBGEMM then reads half the bytes, and still multiplies in float32
        halved = torch.ops.quantized.linear_prepack_fp16(weight, bias)
        return lambda inputs: torch.ops.quantized.linear_dynamic_fp16.default(inputs.float(), halved)
    laid_out = torch.ops.mkldnn._reorder_linear_weight(weight, USUAL_ROWS)
    multiply = torch.ops.mkldnn._linear_pointwise.default

    def product(inputs: torch.Tensor, gelu: bool = False) -> torch.Tensor:
        """oneDNN applies the activation as it writes each output, at almost no cost."""
        activation: tuple[str, list[float], str] = ("gelu", [], "tanh") if gelu else ("none", [], "")
        return multiply(inputs if inputs.dtype is dtype else inputs.to(dtype), laid_out, bias, *activation)

    return product


def _was_saved_in_16_bits(weight: torch.Tensor) -> bool:
    """Such a weight loses nothing in float16, except that a value near zero may move by half of the least step."""
    if weight.dtype != torch.float32 or torch.backends.quantized.engine not in ("x86", "fbgemm"):
        return False
    return bool(weight.half().float().sub_(weight).abs_().max() <= FLOAT16_LEAST_STEP / 2)
