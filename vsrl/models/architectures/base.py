"""What differs between architectures."""

import copy
import functools
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Literal

import PIL.Image
import torch

from vsrl.models.tokens import Image, Patch, Token
from vsrl.video import Pixels
from vsrl.video.pairs import Pair

Message = dict[str, Any]

LARGEST_FRAME = 768  # by default. A zoom shows what is finer
TURN_TOKENS = {"compact": 48, "json": 256}  # for a call or an answer. A model that knows tools says a little first
THOUGHT_TOKENS = 2048  # more, for a model that thinks


class Architecture(ABC):
    text_model: str  # names of modules in the model's body
    vision_modules: tuple[str, ...]
    projector: str  # a regular expression for its linear layers
    around_image: ClassVar[tuple[list[str], list[str]]]
    served_processing: ClassVar[dict[str, Any]] = {}  # what vLLM must tell the processor, to lay a frame out as here
    is_served_embedded = False  # where no such options exist, frames are encoded here, and vLLM gets embeddings
    takes_video = False  # with each pair of frames at a time of its own

    def __init__(self, processor: Any, config: Any) -> None:
        self.processor, self.config = processor, config

    @property
    def tokenizer(self) -> Any:
        return self.processor.tokenizer

    @functools.cached_property
    def text_tokenizer(self) -> Any:
        """Reads no special token. It is a copy, since that setting would hold for the processor's thread too."""
        tokenizer = copy.deepcopy(self.tokenizer)
        tokenizer.split_special_tokens = True
        return tokenizer

    def why_not_packed(self) -> str | None:
        """Packing takes over the attention, and knows only the kind in which a token sees all before it."""
        text = self.config.get_text_config()
        if kinds := sorted(set(getattr(text, "layer_types", None) or ()) - {"full_attention"}):
            return f"it has layers of {' and '.join(kind.replace('_', ' ') for kind in kinds)}"
        has_window = not hasattr(text, "layer_types") and getattr(text, "sliding_window", None)
        return "it has a sliding window" if has_window else None

    def message(self, role: str, text: str) -> Message:
        """In the form that the chat template takes."""
        return {"role": role, "content": [{"type": "text", "text": text}]}

    def render(self, messages: list[Message], tools: list[dict[str, Any]] | None, thinking: bool | None = None) -> str:
        """With `thinking` as None, the template decides."""
        has_switch = thinking is not None and "enable_thinking" in str(self.processor.chat_template)
        options = {"enable_thinking": thinking} if has_switch else {}
        return self.processor.apply_chat_template(
            messages, tools=tools, add_generation_prompt=True, tokenize=False, **options
        )

    def thinks(self, thinking: bool | None) -> bool:
        """Whether its turns begin with a thought, when it is asked to think, asked not to, or left to itself."""
        asked = [self.message("user", "?")]
        lead = self.render(asked, None, thinking).rstrip()
        is_left_open = lead != self.render(asked, None, False).rstrip() and not lead.endswith("</think>")
        return lead.endswith("<think>") or (is_left_open and "<think>" in self.tokenizer.get_added_vocab())

    @property
    def dialect(self) -> Literal["compact", "json"]:
        """A model whose template offers tools was trained to call them in that way."""
        asked, tool = [self.message("user", "?")], {"name": "seek", "description": "", "parameters": {}}
        offered = self.render(asked, [{"type": "function", "function": tool}])
        return "compact" if offered == self.render(asked, None) else "json"

    def turn_settings(self, thinking: bool = False) -> dict[str, Any]:
        """The keys of an environment that follow from the model's template."""
        dialect, thinks = self.dialect, self.thinks(thinking)
        settings = {"dialect": dialect, "max_turn_tokens": TURN_TOKENS[dialect] + THOUGHT_TOKENS * thinks}
        return settings | ({"thinking": thinks} if self.thinks(True) else {})

    def image_parts(self, pixels: Pixels) -> list[str | Token]:
        image = Image.of(pixels, *self.grid(*pixels.shape[:2]))
        before, after = map(self.tokenizer.convert_tokens_to_ids, self.around_image)
        return [*before, *(Patch(image, number) for number in range(image.rows * image.columns)), *after]

    def pair_parts(self, pair: Pair) -> list[str | Token]:
        """Two frames of a video with their time, if it takes video."""
        raise NotImplementedError

    def ids(self, tokens: list[Token]) -> list[int]:
        image, video = (getattr(self.config, f"{kind}_token_id", 0) for kind in ("image", "video"))
        return [(video if token.image.pair else image) if isinstance(token, Patch) else token for token in tokens]

    def unexpanded(self, tokens: list[Token]) -> list[int]:
        """With a placeholder for each picture, as the processor takes a prompt."""
        return self.ids([token for token in tokens if not (isinstance(token, Patch) and token.number)])

    def resized(self, image: Image) -> PIL.Image.Image:
        """As the processor is given it."""
        return PIL.Image.fromarray(image.pixels)

    def resized_pair(self, pair: Pair) -> Pair:
        return pair

    @abstractmethod
    def grid(self, height: int, width: int) -> tuple[int, int]:
        """The rows and columns of tokens that a picture of this size becomes."""

    @abstractmethod
    def encode(self, body: Any, images: list[Image]) -> list[torch.Tensor]:
        """Features [levels, tokens, hidden] of images of one size and kind. Further levels enter later layers."""

    def pooled(self, features: torch.Tensor) -> Any:
        """The features [tokens, hidden] of all the pictures of a pass, as the model takes them."""
        return [features]

    def frame_size(self, video_size: int) -> int:
        """The size at which the untrained model sees best: its tower's own if it has one, or else the video's."""
        own = getattr(getattr(self.config, "vision_config", None), "image_size", None)
        return own if isinstance(own, int) else self.whole_size(min(video_size, LARGEST_FRAME))

    @property
    def least_size(self) -> int:
        """Of a wide frame, below which it has fewer pixels than the model's own processor would ever give it."""
        return 0

    def whole_size(self, size: int) -> int:
        """The nearest size of a square frame that is not resized."""
        return size

    def positions(self, tokens: list[Token], start: int) -> torch.Tensor:
        """Position ids [..., tokens] of tokens that follow a text token at `start - 1`."""
        return torch.arange(start, start + len(tokens))

    def layout_inputs(self, tokens: list[Token]) -> dict[str, torch.Tensor]:
        """What the model needs to work out the positions by itself."""
        return {}

    def fit_processor(self, size: int) -> None:  # noqa: B027
        """Set the processor's defaults, for code other than vsrl, to show frames of up to this size as vsrl does."""
