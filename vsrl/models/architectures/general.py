"""Any other image-text model of transformers. Its own processor lays out each frame, and its own code encodes it."""

import inspect
import itertools
from typing import Any, ClassVar, NamedTuple

import numpy as np
import PIL.Image
import torch
from transformers import AutoModelForImageTextToText

from vsrl.models.architectures.base import Architecture
from vsrl.models.tokens import Image, Patch, Token, images_in
from vsrl.support import InputError
from vsrl.video import Pixels

_TOKEN_TYPES = ("token_type_ids", "mm_token_type_ids")
_MARK = "\ue000"


class _Layout(NamedTuple):
    """What the processor makes of a picture of one size."""

    ids: list[int]
    others: dict[str, torch.Tensor]  # all but the pixels


class General(Architecture):
    _pools_into_a_tensor: ClassVar[set[str]] = set()  # model types whose features are not a list, once that is seen

    def __init__(self, processor: Any, config: Any) -> None:
        super().__init__(processor, config)
        with torch.device("meta"):
            network = AutoModelForImageTextToText.from_config(config)
        if config.is_encoder_decoder or "mm_encoder_outputs" not in inspect.signature(network.forward).parameters:
            raise InputError(f"a {config.model_type} model does not read pictures among its tokens, which vsrl needs")
        self._outline = network.model
        parts = dict(self._outline.named_children())
        self.text_model = next(name for name, part in parts.items() if part is network.get_decoder())
        self.vision_modules = tuple(name for name in parts if name != self.text_model)
        self.projector = r".*(projector|connector|merger|embed_vision).*"
        image = {"role": "user", "content": [_text(_MARK), {"type": "image"}, _text(_MARK)]}
        self._placeholder = processor.apply_chat_template([image], tokenize=False).split(_MARK)[1]
        self._layouts: dict[tuple[int, ...], _Layout] = {}

    def why_not_packed(self) -> str | None:
        has_own_positions = hasattr(self._outline, "get_rope_index")
        return super().why_not_packed() or ("it has positions of its own for pictures" if has_own_positions else None)

    def grid(self, height: int, width: int) -> tuple[int, int]:
        return self._layout((height, width, 3)).ids.count(self.config.image_token_id), 1

    def image_parts(self, pixels: Pixels) -> list[str | Token]:
        """Text at either end, such as a line break, stays text, since it may merge with its neighbours."""
        image = Image.of(pixels, *self.grid(*pixels.shape[:2]))
        numbers = itertools.count()
        before, ids, after = self._between_blanks(self._layout(pixels.shape).ids)
        tokens = [Patch(image, next(numbers)) if id == self.config.image_token_id else id for id in ids]
        return [before, *tokens, after]

    def unexpanded(self, tokens: list[Token]) -> list[int]:
        ids = self.ids(tokens)
        own_before, placeholder, own_after = self._between_blanks(self._encode(self._placeholder))
        firsts = [(at, token.image) for at, token in enumerate(tokens) if isinstance(token, Patch) and not token.number]
        for at, image in reversed(firsts):
            before, layout, after = self._between_blanks(self._layout(image.pixels.shape).ids)
            start = at - layout.index(self.config.image_token_id)
            head, tail = ids[:start], ids[start + len(layout) :]
            if (before, after) != (own_before, own_after):  # the processor adds line breaks, and will do so again
                blank, rest, ending = self._between_blanks(head)
                kept = self._encode(ending.removesuffix(before.removeprefix(own_before)))
                head = [*self._encode(blank), *rest, *kept]
                beginning, rest, blank = self._between_blanks(tail)
                kept = self._encode(beginning.removeprefix(after.removesuffix(own_after)))
                tail = [*kept, *rest, *self._encode(blank)]
            ids = [*head, *placeholder, *tail]
        return ids

    def encode(self, body: Any, images: list[Image]) -> list[torch.Tensor]:
        wanted = inspect.signature(body.get_image_features).parameters
        features = []
        for image in images:  # one by one, since a picture may become several tiles
            inputs = self._process(image.pixels).to(body.device, body.dtype)
            output = body.get_image_features(**{x: y for x, y in inputs.items() if x in wanted}, return_dict=True)
            if isinstance(output.pooler_output, torch.Tensor):
                self._pools_into_a_tensor.add(self.config.model_type)
            levels = [output.pooler_output, *(output.get("deepstack_features") or ())]
            features.append(torch.stack([torch.cat([x.reshape(-1, x.shape[-1]) for x in each]) for each in levels]))
        return features

    def pooled(self, features: torch.Tensor) -> Any:
        return features[None] if self.config.model_type in self._pools_into_a_tensor else [features]

    def positions(self, tokens: list[Token], start: int) -> torch.Tensor:
        if not hasattr(self._outline, "get_rope_index"):
            return super().positions(tokens, start)
        positions, _ = self._outline.get_rope_index(torch.tensor([self.ids(tokens)]), **self.layout_inputs(tokens))
        return positions[:, 0] + start

    def layout_inputs(self, tokens: list[Token]) -> dict[str, torch.Tensor]:
        layouts = [self._layout(image.pixels.shape).others for image in images_in(tokens)]
        usual = self._layout((64, 64, 3)).others
        is_patch = torch.tensor([[int(isinstance(token, Patch)) for token in tokens]])
        grids = {x: torch.cat([usual[x][:0], *(each[x] for each in layouts)]) for x in usual if "grid" in x}
        return grids | {name: is_patch for name in _TOKEN_TYPES if name in usual}

    def _between_blanks(self, ids: list[int]) -> tuple[str, list[int], str]:
        """The white space at either end as text, and the tokens between."""
        start, end = 0, len(ids)
        while start < end and not self.tokenizer.decode(ids[start]).strip():
            start += 1
        while start < end and not self.tokenizer.decode(ids[end - 1]).strip():
            end -= 1
        return self.tokenizer.decode(ids[:start]), ids[start:end], self.tokenizer.decode(ids[end:])

    def _encode(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False)

    def _layout(self, shape: tuple[int, ...]) -> _Layout:
        if shape not in self._layouts:
            inputs = self._process(np.zeros(shape, np.uint8))
            others = {name: value for name, value in inputs.items() if "pixel" not in name}
            self._layouts[shape] = _Layout(inputs["input_ids"][0].tolist(), others)
        return self._layouts[shape]

    def _process(self, pixels: Pixels) -> Any:
        images = [[PIL.Image.fromarray(pixels)]]
        return self.processor(text=[self._placeholder], images=images, add_special_tokens=False, return_tensors="pt")


def _text(text: str) -> dict[str, str]:
    return {"type": "text", "text": text}
