"""Loading a hub model, an export or an adapter, on the best device and in the best precision."""

import gc
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, PeftConfig, PeftModel, get_peft_model
from safetensors import SafetensorError
from transformers import (
    MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    AutoProcessor,
    AutoTokenizer,
    BitsAndBytesConfig,
)
from transformers.integrations import deepspeed
from transformers.utils import cached_file

from vsrl.models.architectures import ARCHITECTURES, Architecture, General, TextOnly
from vsrl.models.engine_choice import choose_engine
from vsrl.models.lora import Lora, add_adapters_in_place
from vsrl.models.quantised import check_no_scale_is_lost, unpacking_options
from vsrl.models.vlm import VLM
from vsrl.support import InputError, read_json, split_endpoint
from vsrl.support.machine import Dtype, moved_base
from vsrl.support.model_files import check_model_folder

NEEDS_FLOAT32 = "vsrl_needs_float32"  # in the config of an export whose update would be rounded away in 16 bits
# Others overflow in float16, as Gemma 3 and Qwen2.5-VL are known to, or may.
FIT_FLOAT16 = {"smolvlm", "qwen3_vl", "llama", "qwen3"}

_last_loaded: ContextVar[dict[tuple[str, ...], VLM]] = ContextVar("last_loaded")


@contextmanager
def reusing_models() -> Iterator[None]:
    """Within this, a model that is asked for twice in a row loads once. It is let go before any other loads."""
    token = _last_loaded.set({})
    try:
        yield
    finally:
        _last_loaded.reset(token)


def load_for_inference(name: str, dtype: Dtype = "auto") -> VLM:
    """An adapter stays apart from the weights, as in training. Merged in 16 bits, a small update is rounded away."""
    kept, key = _last_loaded.get({}), (name, fingerprint(name), dtype)
    if key not in kept:
        kept[key] = _load_for_inference(name, dtype)
    return kept[key]


def _load_for_inference(name: str, dtype: Dtype) -> VLM:
    network, architecture = load_unmerged(name)
    precision = precision_for(name, dtype)
    for path, weight in network.named_parameters():  # not the buffers: rotary frequencies need all their digits
        weight.data = weight.data.to(torch.float32 if "lora_" in path else precision)
    return choose_engine(VLM(network.requires_grad_(False).to(best_device()).eval(), architecture))


def precision_for(name: str, dtype: Dtype) -> torch.dtype:
    config = find_file(name, "config.json") if dtype == "auto" else None
    if config and read_json(config).get(NEEDS_FLOAT32):
        return torch.float32
    return choose_dtype(dtype, best_device(), name)


def load_unmerged(name: str) -> tuple[Any, Architecture]:
    """The model in the precision that it was saved in, with any adapter beside its weights."""
    architecture = load_architecture(name)
    network = _load_base(name, architecture, dtype="auto", attn_implementation="sdpa")
    if is_adapter(name):
        network = _with_adapter(network, name)
    return network, architecture


def load_for_training(
    name: str, dtype: torch.dtype, device: torch.device, lora: Lora, attention: str = "sdpa", in_4_bits: bool = False
) -> VLM:
    """An adapter goes on training. Any other model gets a new one."""
    architecture = load_architecture(name)
    options = _quantised(architecture, dtype, device) if in_4_bits else {}
    network = _load_base(name, architecture, dtype=dtype, attn_implementation=attention, **options)
    for layer in network.modules():  # bitsandbytes would repack it at its first pass, for a kernel with no gradient
        if hasattr(layer, "support_avx512bf16_for_cpu"):
            layer.support_avx512bf16_for_cpu = False
    with explained(name):
        if is_adapter(name):
            network = _with_adapter(network, name, is_trainable=True)
        else:
            network = get_peft_model(network, lora.config(network, architecture))
    vlm = choose_engine(VLM(network.to(device), architecture))
    if not in_4_bits:
        skip_input_casts(vlm.text_model)
        add_adapters_in_place(vlm.text_model)
    if vlm.vision.is_frozen:  # out of the trainer's reach: under ZeRO-3, ranks with different cache misses would hang
        for module in architecture.vision_modules:
            delattr(vlm.body, module)
    return vlm


def load_outline(name: str, lora: Lora) -> tuple[Any, Architecture]:
    """The model with its adapter, in shapes alone. No weight is read or downloaded."""
    architecture = load_architecture(name)
    with explained(name), torch.device("meta"), unsharded():
        network = model_class(architecture).from_config(architecture.config)
        adapter = LoraConfig.from_pretrained(name) if is_adapter(name) else lora.config(network, architecture)
        adapter.inference_mode = False
        return get_peft_model(network, adapter), architecture


def count_weights(architecture: Architecture) -> int:
    with torch.device("meta"), unsharded():
        return int(model_class(architecture).from_config(architecture.config).num_parameters())


def skip_input_casts(network: Any) -> None:
    """PEFT would copy each adapted layer's input to float32, only for autocast to copy it back."""
    for module in network.modules():
        if hasattr(module, "cast_input_dtype_enabled"):
            module.cast_input_dtype_enabled = False


def best_device() -> torch.device:
    """Under a launcher, each process of a machine takes its own GPU."""
    device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    if device.type != "cuda":
        return device
    return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())


def choose_dtype(dtype: Dtype, device: torch.device, model: str | None = None) -> torch.dtype:
    """A GPU with no bfloat16, such as a T4 or a V100, gets float16 if the model's numbers fit in it."""
    if dtype != "auto":
        return getattr(torch, dtype)
    if _has_bfloat16(device):
        return torch.bfloat16
    config = find_file(base_of(model), "config.json") if model and device.type == "cuda" else None
    return torch.float16 if config and read_json(config).get("model_type") in FIT_FLOAT16 else torch.float32


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    if device.type == "mps":
        return torch.backends.mps.is_macos_or_newer(14, 0)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def find_file(name: str, file: str) -> Path | None:
    """One of a model's files, in its folder or from the hub."""
    if split_endpoint(name):
        raise InputError(f"{name}: a model on a server can be evaluated or asked, but not trained or exported")
    check_model_folder(name)
    with explained(name):
        path = cached_file(name, file, _raise_exceptions_for_missing_entries=False)
    if path is None and file == "config.json" and not Path(name).is_dir() and not is_adapter(name):
        raise InputError(
            f"{name}: is not a folder, and cannot be downloaded; check the name, and that you are not offline. "
            "`vsrl download` fetches a run's models beforehand"
        )
    return Path(path) if path else None


def is_adapter(name: str) -> bool:
    return find_file(name, "adapter_config.json") is not None


def base_of(name: str) -> str:
    """The model that an adapter adapts. Any other model is its own base."""
    base = name
    if is_adapter(name):
        with explained(name):
            base = PeftConfig.from_pretrained(name).base_model_name_or_path
        base = moved_base.get() or base
        if Path(base).is_absolute() and not Path(base).is_dir():
            raise InputError(
                f"{name}: its base model, the folder {base}, is missing; say where it is with --base-model"
            )
    return str(Path(base).resolve()) if Path(base).is_dir() else base  # a new adapter records this name


def fingerprint(name: str) -> str:
    """The same for copies of a model, and another once it is trained. It reads a sample of each file of weights."""
    described = find_file(name, "adapter_config.json") or find_file(name, "config.json")
    if described is None:
        raise InputError(f"{name}: is not a model, since it has no config.json and no adapter_config.json")
    if not Path(name).is_dir():
        return described.parent.name  # the hub's commit
    digest = hashlib.sha256()
    for path in sorted(Path(name).glob("*.safetensors")):
        with path.open("rb") as file:
            for part in range(256):
                file.seek(path.stat().st_size * part // 256)
                digest.update(file.read(4096))
    return digest.hexdigest()[:16]


def load_architecture(name: str) -> Architecture:
    base = base_of(name)
    find_file(base, "config.json")
    with explained(base):
        config = AutoConfig.from_pretrained(base, trust_remote_code=False)
    if config.model_type not in ARCHITECTURES and type(config) not in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
        planners = ", ".join(name for name, kind in ARCHITECTURES.items() if kind is TextOnly)
        raise InputError(f"{name}: is a {config.model_type} model; vsrl takes image-text models, and {planners}")
    kind = ARCHITECTURES.get(config.model_type, General)
    with explained(base), unsharded():
        processor = (AutoTokenizer if kind is TextOnly else AutoProcessor).from_pretrained(base)
        if not processor.chat_template:
            raise InputError(f"{name}: has no chat template; use an instruction-tuned model")
        return kind(processor, config)


def model_class(architecture: Architecture) -> Any:
    return AutoModelForImageTextToText if architecture.vision_modules else AutoModelForCausalLM


def _load_base(name: str, architecture: Architecture, **options: Any) -> Any:
    if kept := _last_loaded.get({}):
        kept.clear()
        gc.collect()  # a model has cycles
    base = base_of(name)
    options |= unpacking_options(base, architecture.config, "quantization_config" in options)
    with explained(base), unsharded():
        network, report = model_class(architecture).from_pretrained(base, output_loading_info=True, **options)
    check_no_scale_is_lost(base, report)
    if missing := sorted(report["missing_keys"]):
        raise InputError(f"{base}: has no weights for {missing[0]}, which would be left random")
    return network


def _with_adapter(network: Any, name: str, is_trainable: bool = False) -> Any:
    with explained(name):
        network = PeftModel.from_pretrained(network, name, is_trainable=is_trainable, torch_device="cpu")
    network.active_peft_config.base_model_name_or_path = base_of(name)
    return network


def _quantised(architecture: Architecture, dtype: torch.dtype, device: torch.device) -> dict[str, Any]:
    """The text layers alone, as in QLoRA."""
    if not find_spec("bitsandbytes"):
        raise InputError("load_in_4bit: bitsandbytes is not installed; it comes with the extra `bitsandbytes`")
    config = BitsAndBytesConfig(
        load_in_4bit=True,
        bnb_4bit_quant_type="nf4",
        bnb_4bit_compute_dtype=dtype,
        llm_int8_skip_modules=["lm_head", *(f"model.{module}" for module in architecture.vision_modules)],
    )
    return {"quantization_config": config, "device_map": {"": device}}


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
    except InputError:
        raise
    except (OSError, ValueError, ImportError, SafetensorError) as error:
        raise InputError(f"cannot load the model {name}: {str(error).strip().splitlines()[0]}") from error
