"""Which layers a new adapter trains, how it is added to them, and how much of it survives merging."""

import re
from dataclasses import dataclass
from typing import Any

import torch
from peft import LoraConfig
from peft.tuners import lora

from vsrl.models.architectures import Architecture

_ROUTER = re.compile(r"(gate|router|shared_expert_gate)$")  # of a mixture of experts


@dataclass(frozen=True)
class Lora:
    rank: int = 16
    alpha: int = 32
    target_modules: list[str] | None = None
    projector: bool = False
    vision: bool = False
    layers: int | None = None  # the last so many, below which the backward pass stops

    def config(self, network: Any, architecture: Architecture) -> Any:
        """By default, every linear layer of the text layers, be it of attention, a convolution or a recurrence."""
        # A bare `q_proj` would match the vision tower too, so names are looked for in the text layers.
        layers = r"\.".join(filter(None, ["model", architecture.text_model, "layers"]))
        named = "|".join(map(re.escape, self.target_modules or ())) or ".+"
        wanted = [rf"{layers}\.\d+\.(.+\.)?({named})"]
        if architecture.vision_modules and self.vision:
            wanted.append(rf"model\.({'|'.join(architecture.vision_modules)})\..+")
        elif architecture.vision_modules and self.projector:
            wanted.append(rf"model\.{architecture.projector}")
        pattern = re.compile("|".join(wanted))
        linear = [name for name, module in network.named_modules() if isinstance(module, torch.nn.Linear)]
        names = [name for name in linear if pattern.fullmatch(name) and not _ROUTER.search(name)]
        targets = dict.fromkeys(re.sub(r"\\\.\d+(?=\\\.)", r"\\.\\d+", re.escape(name)) for name in names)
        # The experts of a mixture are one weight of three dimensions, and are trained only if they are named.
        stacked = [name for name, weight in network.named_parameters() if weight.ndim == 3 and ".experts." in name]
        experts = [name for name in stacked if self.target_modules and pattern.fullmatch(name)]
        if not (targets or experts):
            raise ValueError(f"its text layers have no module called {' or '.join(self.target_modules or ())}")
        modules: str | list[str] = "|".join(targets) or []
        lower = range(architecture.config.get_text_config().num_hidden_layers)[: -self.layers] if self.layers else ()
        return LoraConfig(
            r=self.rank,
            lora_alpha=self.alpha,
            target_modules=modules,
            target_parameters=experts or None,
            exclude_modules=rf"{layers}\.({'|'.join(map(str, lower))})\..+" if lower else None,
        )


class InPlaceLora(lora.Linear):
    """Adds the adapter's product into the layer's output. PEFT makes three more tensors of that size."""

    def forward(self, x: torch.Tensor, *args: Any, **kwargs: Any) -> torch.Tensor:
        name = self.active_adapters[0]
        is_applied = name in self.lora_B and not (self.disable_adapters or self.merged)
        if not is_applied or hasattr(self.lora_B[name].weight, "ds_id"):  # ZeRO-3 gathers only for a module's own call
            return super().forward(x, *args, **kwargs)
        rows = x.flatten(0, -2)
        outputs = self.base_layer(rows)
        low = self.lora_A[name](self.lora_dropout[name](self._cast_input_dtype(rows, self.lora_A[name].weight.dtype)))
        up = self.lora_B[name].weight.T
        outputs.addmm_(low.to(outputs.dtype), up.to(outputs.dtype), alpha=self.scaling[name])
        return outputs.unflatten(0, x.shape[:-1])


def is_plain_lora(layer: Any) -> bool:
    return type(layer) in (lora.Linear, InPlaceLora) and not layer.lora_variant and not any(layer.lora_bias.values())


def add_adapters_in_place(network: Any) -> None:
    for layer in filter(is_plain_lora, network.modules()):
        layer.__class__ = InPlaceLora


@torch.no_grad()
def share_kept(network: Any, dtype: torch.dtype) -> float:
    """How much of the adapter's update would be left if it were merged, and the weights were rounded to this type."""
    kept = whole = 0.0
    for layer in network.modules():
        if isinstance(layer, lora.Linear):
            update = layer.get_delta_weight(layer.active_adapters[0]).float()
            weight = layer.base_layer.weight.float()
            kept += (((weight + update).to(dtype).float() - weight.to(dtype).float()) * update).sum().item()
            whole += update.square().sum().item()
    return kept / whole if whole else 1.0
