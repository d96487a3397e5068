"""Architectures by the `model_type` of their config. Any other image-text model is `General`."""

from vsrl.models.architectures.base import Architecture
from vsrl.models.architectures.general import General
from vsrl.models.architectures.qwen2_5_vl import Qwen25VL
from vsrl.models.architectures.qwen3_vl import Qwen3VL
from vsrl.models.architectures.smolvlm import SmolVLM
from vsrl.models.architectures.text_only import TextOnly

ARCHITECTURES: dict[str, type[Architecture]] = {
    "smolvlm": SmolVLM,
    "qwen2_5_vl": Qwen25VL,
    **dict.fromkeys(["qwen3_vl", "qwen3_vl_moe", "qwen3_5", "qwen3_5_moe"], Qwen3VL),
    **dict.fromkeys(["llama", "qwen2", "qwen3"], TextOnly),
}
