"""Faster frozen linear layers on a CPU.

Layers that take the same input are multiplied as one, since each product costs a call from Python too.
"""

import functools
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import torch
from peft.tuners import lora

from vsrl.models import cpu_llama, cpu_smolvlm
from vsrl.models.cpu_kernels import Product, has_kernel, lay_out
from vsrl.models.lean import Forwards
from vsrl.models.lora import is_plain_lora

MAX_COPY_BYTES = 2**31  # the laid-out weights are a second copy
FEW_ROWS = 48  # up to which the adapter is faster in float32, since each call to a bfloat16 kernel costs more
SAME_INPUT = [("q_proj", "k_proj", "v_proj"), ("gate_proj", "up_proj")]
CROSS_ATTENTION = ("encoder_attn", "cross_attn")  # whose queries have another input
LEAN_FORWARDS = (cpu_llama.lean_forward, cpu_smolvlm.lean_forward)


class CPULinears:
    def __init__(self, modules: list[torch.nn.Module]) -> None:
        layers = self._layers = [layer for module in modules for layer in module.modules()]
        inner = {x for layer in layers if isinstance(layer, lora.LoraLayer) for x in layer.modules() if x is not layer}
        usable = dict.fromkeys(layer for layer in layers if layer not in inner and has_kernel(_base(layer)))
        if sum(_base(layer).weight.nbytes for layer in usable) > MAX_COPY_BYTES:
            usable = {}
        blocks = [x for module in modules for name, x in module.named_modules() if not name.endswith(CROSS_ATTENTION)]
        siblings = (tuple(getattr(block, name, None) for name in names) for block in blocks for names in SAME_INPUT)
        self._groups: list[Any] = [group for group in siblings if all(each in usable for each in group)]
        joined = {layer for group in self._groups for layer in group}
        self._groups += [(layer,) for layer in usable if layer not in joined]

    @functools.cached_property
    def _laid_out(self) -> list[Product]:
        return [lay_out(list(map(_base, group))) for group in self._groups]

    def in_use(self) -> AbstractContextManager[None]:
        return replacing_forwards(self.forwards())

    def forwards(self) -> Forwards:
        """With no dropout. They hold for as long as the adapter does not change."""
        products = {group: _adapt(group, base) for group, base in zip(self._groups, self._laid_out, strict=True)}
        forwards = {layer: lean for make in LEAN_FORWARDS for layer in self._layers if (lean := make(layer, products))}
        for group, product in products.items():
            forwards.update(zip(group, _parts(group, product), strict=True))
        return forwards


@contextmanager
def replacing_forwards(forwards: Forwards) -> Iterator[None]:
    for layer, forward in forwards.items():
        vars(layer)["forward"] = forward
    try:
        yield
    finally:
        for layer in forwards:
            del vars(layer)["forward"]


def _base(layer: Any) -> Any:
    return layer.base_layer if is_plain_lora(layer) else layer


def _adapt(layers: tuple[Any, ...], base: Product) -> Product:
    """The adapter stays apart from the weights: merged in bfloat16, a young one would be rounded away."""
    if not any(is_plain_lora(layer) and not layer.disable_adapters for layer in layers):
        return base
    downs, ups = zip(*map(_adapter, layers), strict=True)
    dtype = _base(layers[0]).weight.dtype
    exact_down, exact_up = torch.cat(downs).T, torch.block_diag(*ups).T
    down, up = exact_down.to(dtype), exact_up.to(dtype)

    def forward(inputs: torch.Tensor) -> torch.Tensor:
        if inputs.ndim > 2:  # adding into a view would cost the backward pass a copy
            return forward(inputs.flatten(0, -2)).unflatten(0, inputs.shape[:-1])
        if len(inputs) <= FEW_ROWS and dtype != torch.float32:
            return base(inputs).add_(inputs.float().mm(exact_down).mm(exact_up).to(dtype))
        return base(inputs).addmm_(torch.mm(inputs.to(dtype), down).to(dtype), up)

    return forward


def _adapter(layer: Any) -> tuple[torch.Tensor, torch.Tensor]:
    """Its two factors, in float32. Those of a layer with no adapter have a rank of 0."""
    if not is_plain_lora(layer) or layer.disable_adapters:
        return torch.zeros(0, layer.in_features), torch.zeros(layer.out_features, 0)
    [name] = layer.active_adapters
    return layer.lora_A[name].weight.float(), layer.lora_B[name].weight.float() * layer.scaling[name]


def _parts(layers: tuple[Any, ...], together: Product) -> list[Product]:
    """The first to be given an input works out the outputs of all, and the others take theirs."""
    sizes = [layer.out_features for layer in layers]
    waiting: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}

    def forward(index: int, inputs: torch.Tensor) -> torch.Tensor:
        if index not in waiting or waiting[index][0] is not inputs:
            parts = together(inputs).unsafe_split_with_sizes(sizes, -1)  # so that a model may change one in place
            waiting.update(enumerate((inputs, part) for part in parts))
        return waiting.pop(index)[1]

    return [functools.partial(forward, index) for index in range(len(layers))] if layers[1:] else [together]
