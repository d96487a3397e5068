"""How many tokens of keys and values sampling may hold at once."""

from typing import Any

import torch

GPU_SHARE = 0.4  # of what the weights leave. The rest is for the passes, and for the optimiser
BYTES_ELSEWHERE = 2**31
SERVER_SHARE = 0.8  # of a GPU that no trainer uses. The tools' models get the rest
SLEEPING_SERVER_BYTES = 2e9  # an allowance for its CUDA context and graphs, which has not been measured


def bytes_a_token(text_config: Any, width: int) -> int:
    """`width` is the bytes of one number."""
    heads = text_config.num_attention_heads
    head_size = getattr(text_config, "head_dim", None) or text_config.hidden_size // heads
    return 2 * text_config.num_hidden_layers * getattr(text_config, "num_key_value_heads", heads) * head_size * width


def state_bytes(text_config: Any) -> int:
    """Of one sequence in all layers of linear attention, whose states are in float32."""
    if not (layers := linear_layers(text_config)):
        return 0
    head = text_config.linear_key_head_dim * text_config.linear_value_head_dim
    return 4 * layers * text_config.linear_num_value_heads * head


def linear_layers(text_config: Any) -> int:
    """Of the gated delta rule, as in Qwen3.5."""
    return text_config.layer_types.count("linear_attention") if hasattr(text_config, "linear_num_value_heads") else 0


def holds_a_server_too(total: float, weight_bytes: float) -> bool:
    return 2 * weight_bytes <= SERVER_SHARE * total


def server_bytes(total: float, weight_bytes: float) -> float:
    """For a vLLM server on a trainer's GPU, where each holds the weights."""
    return weight_bytes + GPU_SHARE * (total - 2 * weight_bytes)


def cache_bytes(device: torch.device, weight_bytes: float) -> float:
    """It does not depend on what is free at the moment, so a run's batches are the same each time."""
    if device.type != "cuda":
        return BYTES_ELSEWHERE
    return GPU_SHARE * (torch.cuda.get_device_properties(device).total_memory - weight_bytes)
