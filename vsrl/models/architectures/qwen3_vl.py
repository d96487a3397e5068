"""Qwen3-VL and Qwen3.5. A position has three axes, and a picture's features may enter several layers."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import PIL.Image
import torch

from vsrl.models.architectures.base import Architecture
from vsrl.models.tokens import Image, Patch, Token, images_in
from vsrl.video import Pixels
from vsrl.video.pairs import Pair


class Qwen3VL(Architecture):
    text_model = "language_model"
    vision_modules = ("visual",)
    projector = r"visual\.(merger|deepstack_merger_list\.\d+)\.linear_fc\d"
    around_image = ["<|vision_start|>"], ["<|vision_end|>"]
    served_processing = {"do_resize": False}  # frames are already a whole number of tokens in size
    takes_video = True

    def grid(self, height: int, width: int) -> tuple[int, int]:
        return max(1, round(height / self._pixels_per_token)), max(1, round(width / self._pixels_per_token))

    def pair_parts(self, pair: Pair) -> list[str | Token]:
        """A video is its pairs in a row. The tower sees each by itself, and its positions are those of a picture."""
        image = Image.of_pair(pair, *self.grid(*pair.first.shape[:2]))
        before, after = map(self.tokenizer.convert_tokens_to_ids, self.around_image)
        patches = (Patch(image, number) for number in range(image.rows * image.columns))
        return [*self._timestamp(pair), *before, *patches, *after]

    def unexpanded(self, tokens: list[Token]) -> list[int]:
        """Each pair is a video of its own, whose placeholder also stands for its time and the marks around it."""
        kept: list[Token] = []
        done = 0
        for at, token in enumerate(tokens):
            if isinstance(token, Patch) and not token.number and (pair := token.image.pair):
                kept += [*tokens[done : at - 1 - len(self._timestamp(pair))], token]
                done = at + token.image.rows * token.image.columns + 1
        return super().unexpanded(kept + tokens[done:])

    def resized(self, image: Image) -> PIL.Image.Image:
        return self._in_whole_tokens(image.pixels)

    def resized_pair(self, pair: Pair) -> Pair:
        first, second = (np.asarray(self._in_whole_tokens(each)) for each in (pair.first, pair.second))
        return Pair(first, second, pair.seconds)

    def encode(self, body: Any, images: list[Image]) -> list[torch.Tensor]:
        options = {"do_resize": False, "return_tensors": "pt"}
        if pairs := [self.resized_pair(image.pair) for image in images if image.pair]:
            videos = [np.stack([pair.first, pair.second]) for pair in pairs]
            options |= {"do_sample_frames": False, "cap_pixels_per_frame": False, "input_data_format": "channels_last"}
            inputs = self.processor.video_processor(videos, **options).to(body.device)
            output = body.get_video_features(inputs["pixel_values_videos"], inputs["video_grid_thw"])
        else:
            inputs = self.processor.image_processor(list(map(self.resized, images)), **options).to(body.device)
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
        kinds = [(2 if token.image.pair else 1) if isinstance(token, Patch) else 0 for token in tokens]
        inputs = {"mm_token_type_ids": torch.tensor([kinds])}
        for kind in ("image", "video"):
            grids = [[1, x.rows * merge, x.columns * merge] for x in images_in(tokens) if x.kind == kind]
            inputs[f"{kind}_grid_thw"] = torch.tensor(grids, dtype=torch.long).view(-1, 3)
        return inputs

    @property
    def least_size(self) -> int:
        return self.whole_size(round((self.processor.image_processor.size["shortest_edge"] * 16 / 9) ** 0.5))

    def whole_size(self, size: int) -> int:
        return self.grid(size, size)[0] * self._pixels_per_token

    def fit_processor(self, size: int) -> None:
        self.processor.image_processor.size["shortest_edge"] = self._pixels_per_token**2  # which is the least area

    def _in_whole_tokens(self, pixels: Pixels) -> PIL.Image.Image:
        """The processor's own resizing would blow a thumbnail up to its minimum area."""
        height, width = (count * self._pixels_per_token for count in self.grid(*pixels.shape[:2]))
        return PIL.Image.fromarray(pixels).resize((width, height), PIL.Image.Resampling.BICUBIC)

    def _timestamp(self, pair: Pair) -> list[int]:
        return self._encoded(f"<{pair.seconds:.1f} seconds>")

    @functools.cached_property
    def _encoded(self) -> Callable[[str], list[int]]:
        """Each request to a server needs all of an episode's times again."""
        return functools.lru_cache(2**16)(functools.partial(self.text_tokenizer.encode, add_special_tokens=False))

    @property
    def _pixels_per_token(self) -> int:
        return self.config.vision_config.patch_size * self.config.vision_config.spatial_merge_size
