"""Loading a hub model, an export or an adapter, on the best device and in the best precision."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, PeftConfig, PeftModel, get_peft_model
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText, AutoProcessor, AutoTokenizer
from transformers.integrations import deepspeed
from transformers.utils import cached_file

from vsrl.endpoint_name import split_endpoint
from vsrl.errors import InputError
from vsrl.machine import Dtype
from vsrl.models.family import Family
from vsrl.models.qwen3_vl import Qwen3VL
from vsrl.models.smolvlm import SmolVLM
from vsrl.models.text_only import TextOnly
from vsrl.models.vlm import VLM

FAMILIES: dict[str, type[Family]] = {
    "smolvlm": SmolVLM,
    "qwen3_vl": Qwen3VL,
    **dict.fromkeys(["llama", "qwen2", "qwen3"], TextOnly),
}


@dataclass(frozen=True)
class Lora:
    rank: int = 16
    alpha: int = 32
    target_modules: list[str] | str | None = None


def load_for_inference(name: str, dtype: Dtype = "auto") -> VLM:
    """An adapter is merged just as for an export, so the two behave alike."""
    device = best_device()
    network, family = load_merged(name)
    precision = choose_dtype(dtype, device)
    for weight in network.parameters():  # not the buffers: rotary frequencies need all their digits
        weight.data = weight.data.to(precision)
    return VLM(network.requires_grad_(False).to(device).eval(), family)


def load_merged(name: str) -> tuple[Any, Family]:
    """The model in the precision that it was saved in, with any adapter folded into its weights."""
    network, family, is_adapter = _load_base(name, "auto")
    if is_adapter:
        with explained(name):
            network = PeftModel.from_pretrained(network, name, torch_device="cpu").merge_and_unload()
    return network, family


def load_for_training(name: str, dtype: torch.dtype, device: torch.device, lora: Lora) -> VLM:
    """An adapter goes on training. Any other model gets a new one."""
    network, family, is_adapter = _load_base(name, dtype)
    # A bare `q_proj` would match the vision tower too.
    text_model = r"\.".join(filter(None, ["model", family.text_model]))
    targets = lora.target_modules or rf"{text_model}\.layers\.\d+\.(self_attn|mlp)\.\w+_proj"
    with explained(name):
        if is_adapter:
            network = PeftModel.from_pretrained(network, name, is_trainable=True, torch_device="cpu")
        else:
            network = get_peft_model(network, LoraConfig(r=lora.rank, lora_alpha=lora.alpha, target_modules=targets))
    skip_input_casts(network)
    vlm = VLM(network.to(device), family)
    if vlm.vision.is_frozen:  # out of the trainer's reach: under ZeRO-3, ranks with different cache misses would hang
        for module in family.vision_modules:
            delattr(vlm.body, module)
    return vlm


def skip_input_casts(network: Any) -> None:
    """PEFT would copy each adapted layer's input to float32, only for autocast to copy it back."""
    for module in network.modules():
        if hasattr(module, "cast_input_dtype_enabled"):
            module.cast_input_dtype_enabled = False


def best_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def choose_dtype(dtype: Dtype, device: torch.device) -> torch.dtype:
    if dtype != "auto":
        return getattr(torch, dtype)
    if device.type == "cuda":
        has_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        has_bf16 = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if has_bf16 else torch.float32


def find_file(name: str, file: str) -> Path | None:
    """One of a model's files, in its folder or from the hub."""
    if split_endpoint(name):
        raise InputError(f"{name}: a model on a server can be evaluated or asked, but not trained or exported")
    if not Path(name).is_dir() and (Path(name).exists() or (Path(name).parent.is_dir() and "/" in name)):
        raise InputError(f"{name}: no such model folder")
    with explained(name):
        path = cached_file(name, file, _raise_exceptions_for_missing_entries=False)
    return Path(path) if path else None


def _load_base(name: str, dtype: torch.dtype | str) -> tuple[Any, Family, bool]:
    is_adapter = find_file(name, "adapter_config.json") is not None
    with explained(name):
        base = PeftConfig.from_pretrained(name).base_model_name_or_path if is_adapter else name
        base = str(Path(base).resolve()) if Path(base).is_dir() else base  # a new adapter records this name
        config = AutoConfig.from_pretrained(base, trust_remote_code=False)
    if config.model_type not in FAMILIES:
        raise InputError(f"{name}: is a {config.model_type} model; vsrl takes {', '.join(FAMILIES)}")
    if getattr(config, "use_sliding_window", False):
        raise InputError(f"{name}: uses sliding-window attention, which vsrl does not support")
    family = FAMILIES[config.model_type]
    reader, model = (
        (AutoProcessor, AutoModelForImageTextToText) if family.vision_modules else (AutoTokenizer, AutoModelForCausalLM)
    )
    with explained(base), unsharded():
        processor = reader.from_pretrained(base)
        network = model.from_pretrained(base, dtype=dtype, attn_implementation="sdpa")
    if not processor.chat_template:
        raise InputError(f"{name}: has no chat template; use an instruction-tuned model")
    return network, family(processor, network.config), is_adapter


@contextmanager
def unsharded() -> Iterator[None]:
    """Load whole under ZeRO-3 too, where a sharded model that only some ranks call would hang the job."""
    config = deepspeed._hf_deepspeed_config_weak_ref
    deepspeed.unset_hf_deepspeed_config()
    try:
        yield
    finally:
        deepspeed._hf_deepspeed_config_weak_ref = config


@contextmanager
def explained(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, SafetensorError) as error:
        raise InputError(f"cannot load the model {name}: {str(error).strip().splitlines()[0]}") from error
