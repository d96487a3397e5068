"""The two ways to put a trace to a vLLM server so that it reads exactly the tokens that are trained on."""

import base64
import functools
import io
import json
from collections.abc import Callable
from typing import Any, Protocol

import torch

from vsrl.engines.endpoint import data_url
from vsrl.models import VLM, Architecture, Token
from vsrl.models.tokens import Patch, images_in
from vsrl.support import InputError

PICTURES_KEPT = 512  # as PNG, since each is sent again at every turn, and by every episode of a group

Post = Callable[[str, dict[str, Any]], Any]
Turn = tuple[list[int], list[float]]  # ids, and the log-probability of each


class Prompts(Protocol):
    def prepare(self, tokens: list[Token]) -> Any:
        """The work that needs a model or a tokenizer, and so stays on the caller's thread."""

    def send(self, post: Post, model: str, prompt: Any, sampling: dict[str, Any]) -> Turn:
        """On a thread of its own."""


class PicturePrompts:
    """The server encodes the frames, and expands a placeholder for each."""

    def __init__(self, architecture: Architecture) -> None:
        self._architecture = architecture
        self._url_of = functools.lru_cache(PICTURES_KEPT)(lambda image: data_url(architecture.resized(image)))

    def prepare(self, tokens: list[Token]) -> Any:
        return self._architecture.unexpanded(tokens), images_in(tokens), self._architecture.ids(tokens)

    def send(self, post: Post, model: str, prompt: Any, sampling: dict[str, Any]) -> Turn:
        ids, images, expected = prompt
        request = {
            "model": model,
            "token_ids": ids,
            "content_parts": [{"type": "image_url", "url": self._url_of(image)} for image in images],
            "sampling_params": sampling,
            "return_token_ids": True,
        }
        response = post("/inference/v1/generate", request)
        if (made := response["prompt_token_ids"]) != expected:
            raise InputError(
                f"vLLM made other tokens of a prompt than vsrl did ({len(made)} and {len(expected)}). It needs "
                f"--mm-processor-kwargs '{json.dumps(self._architecture.served_processing)}', and no others"
            )
        [choice] = response["choices"]
        return choice["token_ids"], [each["logprob"] for each in choice["logprobs"]["content"]]


class EmbeddedPrompts:
    """The frames are encoded here, and the server gets an embedding for each token."""

    def __init__(self, vlm: VLM) -> None:
        self._architecture, self._vision = vlm.architecture, vlm.vision
        self._table = vlm.text_model.get_input_embeddings().weight.detach().to("cpu", copy=True)  # ZeRO-3 divides it

    def prepare(self, tokens: list[Token]) -> torch.Tensor:
        embeddings = self._table[self._architecture.ids(tokens)]
        if features := self._vision.features(images_in(tokens)):
            is_patch = torch.tensor([isinstance(token, Patch) for token in tokens])
            embeddings[is_patch] = torch.cat(features, dim=1)[0].to(embeddings)
        return embeddings

    def send(self, post: Post, model: str, prompt: torch.Tensor, sampling: dict[str, Any]) -> Turn:
        file = io.BytesIO()
        torch.save(prompt, file)
        embeddings = base64.b64encode(file.getvalue()).decode()
        request = {"model": model, "prompt_embeds": embeddings, "return_token_ids": True, **sampling}
        [choice] = post("/v1/completions", request)["choices"]
        return choice["token_ids"], choice["logprobs"]["token_logprobs"]


def prompts_for(architecture: Architecture, load: Callable[[], VLM]) -> Prompts:
    return EmbeddedPrompts(load()) if architecture.is_served_embedded else PicturePrompts(architecture)
