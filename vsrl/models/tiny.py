"""Small models with random weights, built offline from the real classes, for smoke runs and tests."""

from pathlib import Path
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from trl import chat_template_utils

_TEXT = {
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "max_position_embeddings": 40_960,
    "initializer_range": 0.1,  # large enough for pictures and positions to matter
}
_VISION = {"hidden_size": 32, "intermediate_size": 64, "patch_size": 16, "initializer_range": 0.1}


def save_tiny_model(folder: Path, architecture: str = "smolvlm") -> None:
    builders = {"smolvlm": _smolvlm, "qwen3_vl": _qwen3_vl, "qwen2_5_vl": _qwen2_5_vl}
    config, processor = builders[architecture]() if architecture in builders else _text_only(architecture)
    sees = hasattr(config, "vision_config")
    model_class = transformers.AutoModelForImageTextToText if sees else transformers.AutoModelForCausalLM
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        model_class.from_config(config).save_pretrained(folder)
    processor.save_pretrained(folder)


def _smolvlm() -> tuple[Any, Any]:
    around_images = ["<image>", "<fake_token_around_image>", "<global-img>"]
    tokenizer = _byte_tokenizer(["<end_of_utterance>", "<|im_end|>", "<|im_start|>", *around_images])
    config = transformers.SmolVLMConfig(
        text_config={"model_type": "llama", **_text_config(tokenizer)},
        vision_config={**_VISION, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 512},
        scale_factor=4,
        image_token_id=tokenizer.convert_tokens_to_ids("<image>"),
        pad_token_id=tokenizer.pad_token_id,
    )
    return config, transformers.SmolVLMProcessor(
        transformers.SmolVLMImageProcessor(max_image_size={"longest_edge": 512}),
        tokenizer,
        transformers.SmolVLMVideoProcessor(),
        image_seq_len=64,
        chat_template=chat_template_utils.smolvlm_chat_template,
    )


def _qwen3_vl() -> tuple[Any, Any]:
    tokenizer, ids = _qwen_tokenizer()
    rope = {"rope_type": "default", "rope_theta": 10_000.0, "mrope_section": [4, 2, 2], "mrope_interleaved": True}
    config = transformers.Qwen3VLConfig(
        text_config={**_text_config(tokenizer), "rope_parameters": rope},
        vision_config={**_VISION, "depth": 2, "num_heads": 2, "out_hidden_size": 64, "deepstack_visual_indexes": [0]},
        **ids,
    )
    return config, transformers.Qwen3VLProcessor(
        transformers.Qwen2VLImageProcessor(patch_size=16),
        tokenizer,
        transformers.Qwen3VLVideoProcessor(),
        chat_template=chat_template_utils.qwen3_vl_chat_template,
    )


def _qwen2_5_vl() -> tuple[Any, Any]:
    tokenizer, ids = _qwen_tokenizer()
    rope = {"rope_type": "default", "rope_theta": 10_000.0, "mrope_section": [2, 3, 3]}
    tower = {"patch_size": 14, "depth": 2, "num_heads": 2, "out_hidden_size": 64, "fullatt_block_indexes": [1]}
    config = transformers.Qwen2_5_VLConfig(
        text_config={**_text_config(tokenizer), "rope_parameters": rope}, vision_config=_VISION | tower, **ids
    )
    return config, transformers.Qwen2_5_VLProcessor(
        transformers.Qwen2VLImageProcessor(),
        tokenizer,
        transformers.Qwen2VLVideoProcessor(),
        chat_template=chat_template_utils.qwen2_5_vl_chat_template,
    )


def _qwen_tokenizer() -> tuple[Any, dict[str, int]]:
    marks = {"image": "image_pad", "video": "video_pad", "vision_start": "vision_start", "vision_end": "vision_end"}
    tokenizer = _byte_tokenizer(["<|im_end|>", "<|endoftext|>", "<|im_start|>", *(f"<|{x}|>" for x in marks.values())])
    return tokenizer, {f"{name}_token_id": tokenizer.convert_tokens_to_ids(f"<|{x}|>") for name, x in marks.items()}


def _text_only(model_type: str) -> tuple[Any, Any]:
    tokenizer = _byte_tokenizer(["<|im_end|>", "<|endoftext|>", "<|im_start|>"])
    template = {"llama": "smollm2", "qwen2": "qwen2_5", "qwen3": "qwen3"}[model_type]
    tokenizer.chat_template = getattr(chat_template_utils, f"{template}_chat_template")
    return transformers.AutoConfig.for_model(model_type, **_text_config(tokenizer)), tokenizer


def _byte_tokenizer(special: list[str]) -> Any:
    """The first special token ends a turn, and the second pads."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    backend = Tokenizer(models.BPE({character: id for id, character in enumerate(alphabet)}, []))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    backend.add_special_tokens(special)
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, eos_token=special[0], pad_token=special[1])


def _text_config(tokenizer: Any) -> dict[str, Any]:
    ids = {"eos_token_id": tokenizer.eos_token_id, "pad_token_id": tokenizer.pad_token_id, "bos_token_id": None}
    return {**_TEXT, **ids, "vocab_size": len(tokenizer) + 8}  # real models have spare rows too
