"""Language models with no vision tower, which plan while an observer looks."""

from typing import Any

import torch

from vsrl.models.architectures.base import Architecture
from vsrl.models.tokens import Image
from vsrl.support import InputError

CANNOT_SEE = "a text-only model cannot be shown frames; use an environment with `text_only: true`"


class TextOnly(Architecture):
    text_model = ""  # the body itself
    vision_modules = ()

    @property
    def tokenizer(self) -> Any:
        return self.processor

    def message(self, role: str, text: str) -> dict[str, Any]:
        return {"role": role, "content": text}

    def grid(self, height: int, width: int) -> tuple[int, int]:
        raise InputError(CANNOT_SEE)

    def encode(self, body: Any, images: list[Image]) -> list[torch.Tensor]:
        raise InputError(CANNOT_SEE)
