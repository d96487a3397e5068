"""Qwen2.5-VL. Its pictures and positions are laid out as Qwen3-VL's, but features enter the first layer only."""

from typing import Any

from vsrl.models.architectures.qwen3_vl import Qwen3VL
from vsrl.models.templates import with_qwen_tools


class Qwen25VL(Qwen3VL):
    projector = r"visual\.merger\.mlp\.[02]"
    takes_video = False  # its videos have no times, so a stretch would seem to start at 0

    def __init__(self, processor: Any, config: Any) -> None:
        super().__init__(processor, config)
        processor.chat_template = with_qwen_tools(processor.chat_template)
