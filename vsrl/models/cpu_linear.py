"""Faster frozen linear layers on a CPU, for passes that need no gradient.

With a few rows, most of a product's time goes into laying its weights out for the kernel. This does that once.
Layers that take the same input are multiplied as one, since each product costs a call from Python too.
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
SAME_INPUT = [("q_proj", "k_proj", "v_proj"), ("gate_proj", "up_proj")]
CROSS_ATTENTION = ("encoder_attn", "cross_attn")  # whose queries have another input

# oneDNN and torch each keep a kernel for up to 1,024 shapes. Each batch has new ones, which would add up to gigabytes.
for _limit in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(_limit, "128")

Forward = Callable[[torch.Tensor], torch.Tensor]


class CPULinears:
    def __init__(self, modules: list[torch.nn.Module]) -> None:
        layers = [layer for module in modules for layer in module.modules()]
        inner = {x for layer in layers if isinstance(layer, lora.LoraLayer) for x in layer.modules() if x is not layer}
        usable = dict.fromkeys(layer for layer in layers if layer not in inner and _has_kernel(_base(layer)))
        if sum(_base(layer).weight.nbytes for layer in usable) > MAX_COPY_BYTES:
            usable = {}
        blocks = [x for module in modules for name, x in module.named_modules() if not name.endswith(CROSS_ATTENTION)]
        siblings = (tuple(getattr(block, name, None) for name in names) for block in blocks for names in SAME_INPUT)
        self._groups: list[Any] = [group for group in siblings if all(each in usable for each in group)]
        joined = {layer for group in self._groups for layer in group}
        self._groups += [(layer,) for layer in usable if layer not in joined]

    @functools.cached_property
    def _laid_out(self) -> list[Forward]:
        return [_lay_out(list(map(_base, group))) for group in self._groups]

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Within this, there is no gradient and no dropout, and the adapter must not change."""
        forwards: dict[torch.nn.Module, Forward] = {}
        for group, product in zip(self._groups, self._laid_out, strict=True):
            forwards.update(zip(group, _parts(group, _adapt(group, product)), strict=True))
        for layer, forward in forwards.items():
            vars(layer)["forward"] = forward
        try:
            yield
        finally:
            for layer in forwards:
                del vars(layer)["forward"]


def _base(layer: Any) -> Any:
    return layer.base_layer if _is_plain_lora(layer) else layer


def _is_plain_lora(layer: Any) -> bool:
    return type(layer) is lora.Linear and not layer.lora_variant and not any(layer.lora_bias.values())


def _has_kernel(layer: Any) -> bool:
    if type(layer) is not torch.nn.Linear or (weight := layer.weight).requires_grad:
        return False
    if not (weight.is_cpu and platform.machine() == "x86_64" and torch.backends.mkldnn.is_available()):
        return False
    return weight.dtype == torch.float32 or (weight.dtype == torch.bfloat16 and torch.cpu._is_avx512_bf16_supported())


def _lay_out(layers: list[Any]) -> Forward:
    weight = torch.ops.mkldnn._reorder_linear_weight(torch.cat([layer.weight for layer in layers]), USUAL_ROWS)
    biases = [layer.weight.new_zeros(layer.out_features) if layer.bias is None else layer.bias for layer in layers]
    bias = torch.cat(biases) if any(layer.bias is not None for layer in layers) else None
    product, dtype = torch.ops.mkldnn._linear_pointwise.default, weight.dtype
    return lambda inputs: product(inputs if inputs.dtype is dtype else inputs.to(dtype), weight, bias, "none", [], "")


def _adapt(layers: tuple[Any, ...], base: Forward) -> Forward:
    """The adapter stays apart from the weights: merged in bfloat16, a young one would be rounded away."""
    if not any(map(_is_plain_lora, layers)):
        return base
    downs, ups = zip(*map(_adapter, layers), strict=True)
    down, up = torch.cat(downs).T.contiguous(), torch.block_diag(*ups).T.contiguous()

    def forward(inputs: torch.Tensor) -> torch.Tensor:
        # Products this small are three times as fast in float32, and `out` keeps autocast from lowering them.
        low = torch.mm(inputs.flatten(0, -2).float(), down, out=down.new_empty(0))
        outputs = base(inputs)
        if outputs.dtype is torch.float32:
            return outputs.view(len(low), -1).addmm_(low, up).view_as(outputs)
        return outputs.add_(torch.mm(low, up, out=up.new_empty(0)).view_as(outputs))

    return forward


def _adapter(layer: Any) -> tuple[torch.Tensor, torch.Tensor]:
    """Its two factors, in float32. Those of a layer with no adapter have a rank of 0."""
    if not _is_plain_lora(layer):
        return torch.zeros(0, layer.in_features), torch.zeros(layer.out_features, 0)
    [name] = layer.active_adapters
    return layer.lora_A[name].weight.float(), layer.lora_B[name].weight.float() * layer.scaling[name]


def _parts(layers: tuple[Any, ...], together: Forward) -> list[Forward]:
    """The first to be given an input works out the outputs of all, and the others take theirs."""
    sizes = [layer.out_features for layer in layers]
    waiting: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}

    def forward(index: int, inputs: torch.Tensor) -> torch.Tensor:
        if index not in waiting or waiting[index][0] is not inputs:
            waiting.update(enumerate((inputs, part) for part in together(inputs).split_with_sizes(sizes, -1)))
        return waiting.pop(index)[1]

    return [functools.partial(forward, index) for index in range(len(layers))] if layers[1:] else [together]
