"""A small model with random weights, built offline from the real classes."""

from collections.abc import Sequence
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
VISION = {"hidden_size": 32, "intermediate_size": 64, "patch_size": 16, "initializer_range": 0.1}


def save_tiny_model(folder: Path) -> None:
    """For the smoke run. The tests build the other architectures."""
    save_random(folder, *_smolvlm())


def save_random(folder: Path, config: Any, processor: Any) -> None:
    sees = hasattr(config, "vision_config")
    model_class = transformers.AutoModelForImageTextToText if sees else transformers.AutoModelForCausalLM
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        model_class.from_config(config).save_pretrained(folder)
    processor.save_pretrained(folder)


def _smolvlm() -> tuple[Any, Any]:
    around_images = ["<image>", "<fake_token_around_image>", "<global-img>"]
    tokenizer = byte_tokenizer(["<end_of_utterance>", "<|im_end|>", "<|im_start|>", *around_images])
    config = transformers.SmolVLMConfig(
        text_config={"model_type": "llama", **text_config(tokenizer)},
        vision_config={**VISION, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 512},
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


def byte_tokenizer(special: list[str], added: Sequence[str] = (), **named: Any) -> Any:
    """The first special token ends a turn, and the second pads."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    backend = Tokenizer(models.BPE({character: id for id, character in enumerate(alphabet)}, []))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    backend.add_special_tokens(special)
    backend.add_tokens(list(added))
    named |= {"eos_token": special[0], "pad_token": special[1]}
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, **named)


def text_config(tokenizer: Any) -> dict[str, Any]:
    ids = {"eos_token_id": tokenizer.eos_token_id, "pad_token_id": tokenizer.pad_token_id, "bos_token_id": None}
    return {**_TEXT, **ids, "vocab_size": len(tokenizer) + 8}  # real models have spare rows too
