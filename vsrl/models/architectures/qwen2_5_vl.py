"""Qwen2.5-VL. Its pictures and positions are laid out as Qwen3-VL's, but features enter the first layer only."""

from typing import Any

from trl import chat_template_utils

from vsrl.models.architectures.base import Turns
from vsrl.models.architectures.qwen3_vl import Qwen3VL


class Qwen25VL(Qwen3VL):
    projector = r"visual\.merger\.mlp\.[02]"

    def render(self, turns: Turns, tools: list[dict[str, Any]] | None) -> str:
        if not tools and all(role != "tool" for role, _ in turns):
            return super().render(turns, tools)
        # Its own template leaves tools out. That of its text model has the format of calls and results.
        return self.tokenizer.apply_chat_template(
            [{"role": role, "content": text} for role, text in turns],
            tools,
            chat_template=chat_template_utils.qwen2_5_chat_template,
            add_generation_prompt=True,
            tokenize=False,
        )
