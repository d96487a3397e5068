"""How many tokens of keys and values sampling may hold at once."""

from typing import Any

import torch

GPU_SHARE = 0.4  # of what the weights leave. The rest is for the passes, and for the optimiser
BYTES_ELSEWHERE = 2**31


def bytes_a_token(text_config: Any, width: int) -> int:
    """`width` is the bytes of one number."""
    heads = text_config.num_attention_heads
    head_size = getattr(text_config, "head_dim", None) or text_config.hidden_size // heads
    return 2 * text_config.num_hidden_layers * getattr(text_config, "num_key_value_heads", heads) * head_size * width


def server_bytes(total: float, weight_bytes: float) -> float:
    """For a vLLM server on a trainer's GPU, where each holds the weights."""
    return weight_bytes + GPU_SHARE * (total - 2 * weight_bytes)


def cache_bytes(device: torch.device, weight_bytes: float) -> float:
    """It does not depend on what is free at the moment, so a run's batches are the same each time."""
    if device.type != "cuda":
        return BYTES_ELSEWHERE
    return GPU_SHARE * (torch.cuda.get_device_properties(device).total_memory - weight_bytes)
