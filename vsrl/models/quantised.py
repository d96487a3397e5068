"""Checkpoints whose weights mean nothing without their scales. vsrl casts weights, and runs its own kernels on them."""

import re
from typing import Any

from transformers import FineGrainedFP8Config

from vsrl.support import InputError

_SCALE = re.compile(r"\.(weight_scale\w*|scales|qweight|weight_packed|SCB|absmax)$")


def unpacking_options(name: str, config: Any, is_to_be_quantised: bool) -> dict[str, Any]:
    """For `from_pretrained`. FP8 weights are multiplied by their scales as they load, and other kinds are refused."""
    stored = getattr(config, "quantization_config", None) or getattr(
        config.get_text_config(), "quantization_config", None
    )
    if not stored:
        return {}
    method = stored.get("quant_method", "an unnamed method")
    if method != "fp8" or is_to_be_quantised:
        raise InputError(
            f"{name}: is quantised already, with {method}; use the model that it was made from. "
            "A trainer can hold that in 4 bits, with --load-in-4bit"
        )
    return {"quantization_config": FineGrainedFP8Config(dequantize=True)}


def check_no_scale_is_lost(name: str, report: dict[str, Any]) -> None:
    """transformers passes over the scales of a method that it does not know, or that the config does not name."""
    if lost := sorted(filter(_SCALE.search, report["unexpected_keys"])):
        raise InputError(
            f"{name}: is quantised in a way that cannot be read ({lost[0]} would be ignored); "
            "use the model that it was made from"
        )
