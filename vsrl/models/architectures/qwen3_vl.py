"""Qwen3-VL and Qwen3.5. A position has three axes, and a picture's features may enter several layers."""

from typing import Any

import PIL.Image
import torch

from vsrl.models.architectures.base import Architecture
from vsrl.models.tokens import Image, Patch, Token, images_in


class Qwen3VL(Architecture):
    text_model = "language_model"
    vision_modules = ("visual",)
    projector = r"visual\.(merger|deepstack_merger_list\.\d+)\.linear_fc\d"
    around_image = ["<|vision_start|>"], ["<|vision_end|>"]
    served_processing = {"do_resize": False}  # frames are already a whole number of tokens in size

    def grid(self, height: int, width: int) -> tuple[int, int]:
        return max(1, round(height / self._pixels_per_token)), max(1, round(width / self._pixels_per_token))

    def resized(self, image: Image) -> PIL.Image.Image:
        """The processor's own resizing would blow a thumbnail up to its minimum area."""
        size = image.columns * self._pixels_per_token, image.rows * self._pixels_per_token
        return PIL.Image.fromarray(image.pixels).resize(size, PIL.Image.Resampling.BICUBIC)

    def encode(self, body: Any, images: list[Image]) -> list[torch.Tensor]:
        resized = list(map(self.resized, images))
        inputs = self.processor.image_processor(resized, do_resize=False, return_tensors="pt").to(body.device)
        output = body.get_image_features(inputs["pixel_values"], inputs["image_grid_thw"])
        later = output.get("deepstack_features") or ()
        return [torch.stack(levels) for levels in zip(output.pooler_output, *later, strict=True)]

    def positions(self, tokens: list[Token], start: int) -> torch.Tensor:
        positions = []
        for token in tokens:
            if isinstance(token, Patch):
                rows, columns = token.image.rows, token.image.columns
                positions.append((start, start + token.number // columns, start + token.number % columns))
                start += max(rows, columns) if token.number == rows * columns - 1 else 0
            else:
                positions.append((start, start, start))
                start += 1
        return torch.tensor(positions).T

    def layout_inputs(self, tokens: list[Token]) -> dict[str, torch.Tensor]:
        merge = self.config.vision_config.spatial_merge_size
        grids = [[1, image.rows * merge, image.columns * merge] for image in images_in(tokens)]
        return {
            "mm_token_type_ids": torch.tensor([[int(isinstance(token, Patch)) for token in tokens]]),
            "image_grid_thw": torch.tensor(grids, dtype=torch.long).view(-1, 3),
        }

    @property
    def least_size(self) -> int:
        return self.whole_size(round((self.processor.image_processor.size["shortest_edge"] * 16 / 9) ** 0.5))

    def whole_size(self, size: int) -> int:
        return self.grid(size, size)[0] * self._pixels_per_token

    def fit_processor(self, size: int) -> None:
        self.processor.image_processor.size["shortest_edge"] = self._pixels_per_token**2  # which is the least area

    @property
    def _pixels_per_token(self) -> int:
        return self.config.vision_config.patch_size * self.config.vision_config.spatial_merge_size
