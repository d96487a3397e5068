"""Language models with no vision tower, which plan while an observer looks."""

from typing import Any

import torch

from vsrl.errors import InputError
from vsrl.models.family import Family
from vsrl.models.tokens import Picture

CANNOT_SEE = "a text-only model cannot be shown frames; use an environment with `text_only: true`"


class TextOnly(Family):
    text_model = ""  # the body itself
    vision_modules = ()

    @property
    def tokenizer(self) -> Any:
        return self.processor

    def message(self, role: str, text: str) -> dict[str, Any]:
        return {"role": role, "content": text}

    def grid(self, height: int, width: int) -> tuple[int, int]:
        raise InputError(CANNOT_SEE)

    def encode(self, body: Any, pictures: list[Picture]) -> list[torch.Tensor]:
        raise InputError(CANNOT_SEE)
