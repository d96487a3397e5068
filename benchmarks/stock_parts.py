"""What all the peers are made of: a processor at its fastest, vsrl's frames as messages, and the same adapter."""

from typing import Any

from peft import LoraConfig
from PIL import Image
from transformers import AutoProcessor

from vsrl.models import Lora
from vsrl.records import Observation
from vsrl.video import render

# TRL refuses SmolVLM's template, which has no tool calls. This adds them, in the tokens that vsrl's prompts have.
TEMPLATE = (
    "<|im_start|>{% for message in messages %}"
    "{{ 'User' if message.role == 'tool' else message.role | capitalize }}: "
    "{% for part in message.content %}{{ part.text if part.type == 'text' else '<image>' }}{% endfor %}"
    "{% for call in message.tool_calls or [] %}Action: {{ call.function.name }}({{ call.function.arguments }})"
    "{% endfor %}<end_of_utterance>\n{% endfor %}{% if add_generation_prompt %}Assistant:{% endif %}"
)
RESPONSE_TEMPLATE = {
    "defaults": {"role": "assistant"},
    "start_anchor": "Assistant:",
    "fields": {
        "tool_calls": {
            "open": "\nAction: seek(",
            "close": ")",
            "repeats": True,
            "content": "json",
            "transform": {"type": "function", "function": {"name": "seek", "arguments": {"time": "{content}"}}},
        },
        "content": {"close": "<end_of_utterance>", "content": "text"},
    },
}


def adapter_config() -> LoraConfig:
    return LoraConfig(r=Lora.rank, lora_alpha=Lora.alpha, target_modules=r"model\.text_model\.layers\..*_proj")


def processor_for(model_name: str, size: int) -> Any:
    processor = AutoProcessor.from_pretrained(model_name, chat_template=TEMPLATE)
    processor.chat_template, processor.tokenizer.response_template = TEMPLATE, RESPONSE_TEMPLATE
    images = processor.image_processor
    images.do_resize, images.do_image_splitting, images.max_image_size = False, False, {"longest_edge": size}
    processor.image_seq_len = (size // 64) ** 2

    class RowPerImage(type(images)):  # type: ignore[misc]
        """After a tool call, TRL passes one flat list, which SmolVLM would take for the images of one episode."""

        def __call__(self, images: list[Any], *args: Any, **options: Any) -> Any:
            if isinstance(images[0], list):
                return super().__call__(images, *args, **options)
            inputs = super().__call__([[image] for image in images], *args, **options)
            del inputs["pixel_attention_mask"]  # all ones
            return inputs

    images.__class__ = RowPerImage
    return processor


def content_of(observation: Observation) -> list[dict[str, Any]]:
    return [
        {"type": "text", "text": part}
        if isinstance(part, str)
        else {"type": "image", "image": Image.fromarray(render(part))}
        for part in observation.parts()
    ]
