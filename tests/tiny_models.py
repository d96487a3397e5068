"""A small random model of each architecture, with its makers' chat template and added tokens."""

import torch
import transformers
from trl import chat_template_utils as templates

from vsrl.models.tiny import VISION, byte_tokenizer, save_random, save_tiny_model, text_config

QWEN_MARKS = ["<tool_call>", "</tool_call>", "<tool_response>", "</tool_response>", "<think>", "</think>"]
CHAT_ML = ["<|im_end|>", "<|endoftext|>", "<|im_start|>"]
SIGLIP = {**VISION, "num_hidden_layers": 1, "num_attention_heads": 2}
# TRL does not ship InternVL's. This one has its layout: ChatML with no tools, and a line break after each picture.
INTERNVL_TEMPLATE = (
    "{% for message in messages %}{{ '<|im_start|>' + message.role + '\\n' }}"
    "{% if message.content is string %}{{ message.content }}{% else %}{% for part in message.content %}"
    "{{ part.text if part.type == 'text' else '<IMG_CONTEXT>\\n' }}{% endfor %}{% endif %}{{ '<|im_end|>\\n' }}"
    "{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"
)


def save(folder, name):
    if name == "smolvlm":
        save_tiny_model(folder)
        return
    save_random(folder, *BUILDERS[name]())
    if name == "gemma3":  # whose projection starts at zero, so that no picture would matter
        model = transformers.AutoModelForImageTextToText.from_pretrained(folder)
        weight = model.model.multi_modal_projector.mm_input_projection_weight
        torch.nn.init.normal_(weight, std=0.1, generator=torch.Generator().manual_seed(0))
        model.save_pretrained(folder)


def qwen(config_class, template, text=None, tower=None, processor="Qwen3VL"):
    marks = {"image": "image_pad", "video": "video_pad", "vision_start": "vision_start", "vision_end": "vision_end"}
    tokenizer = byte_tokenizer([*CHAT_ML, *(f"<|{x}|>" for x in marks.values())], QWEN_MARKS)
    ids = {f"{name}_token_id": tokenizer.convert_tokens_to_ids(f"<|{x}|>") for name, x in marks.items()}
    rope = {"rope_type": "default", "rope_theta": 10_000.0, "mrope_section": [4, 2, 2], "mrope_interleaved": True}
    tower = VISION | {"depth": 2, "num_heads": 2, "out_hidden_size": 64} | (tower or {})
    text = text_config(tokenizer) | {"rope_parameters": rope} | (text or {})
    size = {"shortest_edge": 56 * 56, "longest_edge": 16_384 * (2 * tower["patch_size"]) ** 2}  # the real upper limit
    images = transformers.Qwen2VLImageProcessor(size=size, patch_size=tower["patch_size"])
    videos = (transformers.Qwen3VLVideoProcessor if processor == "Qwen3VL" else transformers.Qwen2VLVideoProcessor)()
    videos.image_mean, videos.image_std = images.image_mean, images.image_std  # as in the real ones. vLLM relies on it
    processor = getattr(transformers, f"{processor}Processor")(images, tokenizer, videos, chat_template=template)
    return config_class(text_config=text, vision_config=tower, **ids), processor


def qwen3_5(template):
    rope = {"rope_type": "default", "rope_theta": 10_000.0, "mrope_section": [2, 1, 1], "partial_rotary_factor": 0.5}
    heads = {"linear_num_key_heads": 2, "linear_num_value_heads": 4, "linear_key_head_dim": 16}
    text = {"layer_types": ["linear_attention", "full_attention"], "linear_value_head_dim": 16, "rope_parameters": rope}
    return qwen(transformers.Qwen3_5Config, template, text | heads)


def gemma3():
    named = {"bos_token": "<bos>", "boi_token": "<start_of_image>", "eoi_token": "<end_of_image>"}
    named["image_token"] = "<image_soft_token>"
    tokenizer = byte_tokenizer(["<end_of_turn>", "<pad>", "<start_of_turn>", *named.values()], ["\n\n", "<b>"], **named)
    layers = {"layer_types": ["sliding_attention", "full_attention"], "sliding_window": 16, "query_pre_attn_scalar": 16}
    config = transformers.Gemma3Config(
        text_config=text_config(tokenizer) | layers,
        vision_config=SIGLIP | {"image_size": 64},
        mm_tokens_per_image=4,
        **{f"{x}_token_index": tokenizer.convert_tokens_to_ids(named[f"{x}_token"]) for x in ("boi", "eoi", "image")},
    )
    images = transformers.Gemma3ImageProcessor(size={"height": 64, "width": 64})
    return config, transformers.Gemma3Processor(images, tokenizer, templates.gemma3_chat_template, image_seq_length=4)


def internvl():
    named = {"start_image_token": "<img>", "end_image_token": "</img>", "context_image_token": "<IMG_CONTEXT>"}
    named["video_token"] = "<video>"
    tokenizer = byte_tokenizer([*CHAT_ML, *named.values()], QWEN_MARKS[:2], **named)
    config = transformers.InternVLConfig(
        text_config={"model_type": "qwen2", **text_config(tokenizer)},
        vision_config=SIGLIP | {"image_size": [64, 64], "patch_size": [16, 16]},
        image_token_id=tokenizer.convert_tokens_to_ids("<IMG_CONTEXT>"),
        image_seq_length=4,
    )
    images = transformers.GotOcr2ImageProcessor(size={"height": 64, "width": 64}, max_patches=2)
    videos = transformers.InternVLVideoProcessor()
    return config, transformers.InternVLProcessor(images, tokenizer, videos, 4, INTERNVL_TEMPLATE)


def lfm2_vl():
    tiles = [f"<|img_row_{row}_col_{column}|>" for row in (1, 2) for column in (1, 2)]
    around = ["<|startoftext|>", "<image>", "<|image_start|>", "<|image_end|>", "<|img_thumbnail|>", *tiles]
    calls = ["<|tool_call_start|>", "<|tool_call_end|>"]
    tokenizer = byte_tokenizer([*CHAT_ML, *around, *calls], bos_token="<|startoftext|>")
    layers = {"model_type": "lfm2", "layer_types": ["conv", "full_attention"], "block_multiple_of": 16}
    config = transformers.Lfm2VlConfig(
        text_config=text_config(tokenizer) | layers,
        vision_config=SIGLIP | {"model_type": "siglip2_vision_model", "num_patches": 16, "vision_use_head": False},
        image_token_id=tokenizer.convert_tokens_to_ids("<image>"),
        projector_hidden_size=32,
    )
    images = transformers.Lfm2VlImageProcessor(min_image_tokens=4, max_image_tokens=16, tile_size=128, max_tiles=4)
    return config, transformers.Lfm2VlProcessor(images, tokenizer, templates.lfm2_2_5_vl_chat_template)


def text_only(model_type, template):
    tokenizer = byte_tokenizer(CHAT_ML, QWEN_MARKS if "qwen" in model_type else ())
    tokenizer.chat_template = template
    return transformers.AutoConfig.for_model(model_type, **text_config(tokenizer)), tokenizer


_DEEP = {"deepstack_visual_indexes": [0]}
_EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 32}
_QWEN2_ROPE = {"rope_parameters": {"rope_type": "default", "rope_theta": 10_000.0, "mrope_section": [2, 3, 3]}}
_QWEN2_TOWER = {"patch_size": 14, "fullatt_block_indexes": [1]}
BUILDERS = {
    "qwen3_vl": lambda: qwen(transformers.Qwen3VLConfig, templates.qwen3_vl_chat_template, tower=_DEEP),
    "qwen3_vl_moe": lambda: qwen(transformers.Qwen3VLMoeConfig, templates.qwen3_vl_chat_template, _EXPERTS, _DEEP),
    "qwen2_5_vl": lambda: qwen(
        transformers.Qwen2_5_VLConfig, templates.qwen2_5_vl_chat_template, _QWEN2_ROPE, _QWEN2_TOWER, "Qwen2_5_VL"
    ),
    "qwen2_vl": lambda: qwen(
        transformers.Qwen2VLConfig,
        templates.qwen2_5_vl_chat_template,
        _QWEN2_ROPE,
        {"patch_size": 14, "embed_dim": 32, "hidden_size": 64},
        "Qwen2VL",
    ),
    "qwen3_5": lambda: qwen3_5(templates.qwen3_5_nothink_chat_template),
    "qwen3_5_thinking": lambda: qwen3_5(templates.qwen3_5_think_chat_template),
    "gemma3": gemma3,
    "internvl": internvl,
    "lfm2_vl": lfm2_vl,
    "llama": lambda: text_only("llama", templates.smollm2_chat_template),
    "qwen2": lambda: text_only("qwen2", templates.qwen2_5_chat_template),
    "qwen3": lambda: text_only("qwen3", templates.qwen3_chat_template),
}
