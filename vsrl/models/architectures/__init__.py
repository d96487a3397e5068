"""One file for each architecture that vsrl can run, by the `model_type` of its config."""

from vsrl.models.architectures.base import Architecture
from vsrl.models.architectures.qwen2_5_vl import Qwen25VL
from vsrl.models.architectures.qwen3_vl import Qwen3VL
from vsrl.models.architectures.smolvlm import SmolVLM
from vsrl.models.architectures.text_only import TextOnly

ARCHITECTURES: dict[str, type[Architecture]] = {
    "smolvlm": SmolVLM,
    "qwen2_5_vl": Qwen25VL,
    "qwen3_vl": Qwen3VL,
    **dict.fromkeys(["llama", "qwen2", "qwen3"], TextOnly),
}
