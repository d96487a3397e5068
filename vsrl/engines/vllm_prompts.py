"""The two ways to put a trace to a vLLM server so that it reads exactly the tokens that are trained on."""

import base64
import io
import json
import logging
import threading
from collections.abc import Callable, Collection
from typing import Any, Protocol
from weakref import WeakKeyDictionary

import torch

from vsrl.engines.endpoint import data_url
from vsrl.models import VLM, Architecture, Token
from vsrl.models.tokens import Image, Patch, images_in
from vsrl.support import InputError
from vsrl.video.pairs import video_url

NAME_BYTES = 12  # of a frame's digest
CACHE_MISS = "Cache miss for"  # in vLLM's refusal of a name that it does not know

Post = Callable[[str, dict[str, Any]], Any]
Turn = tuple[list[int], list[float]]  # ids, and the log-probability of each

log = logging.getLogger(__name__)


class Prompts(Protocol):
    def prepare(self, tokens: list[Token]) -> Any:
        """The work that needs a model or a tokenizer, and so stays on the caller's thread."""

    def send(self, post: Post, model: str, prompt: Any, sampling: dict[str, Any]) -> Turn:
        """On a thread of its own."""


class PicturePrompts:
    """The server encodes the frames, and expands a placeholder for each. A frame is sent once, and then only named."""

    def __init__(self, architecture: Architecture) -> None:
        self._architecture = architecture
        # When the server has each. An entry goes with its episodes, as the server too keeps only recent frames.
        self._arrivals: WeakKeyDictionary[Image, threading.Event] = WeakKeyDictionary()
        self._lock = threading.Lock()
        self._has_warned = False

    def prepare(self, tokens: list[Token]) -> Any:
        return self._architecture.unexpanded(tokens), images_in(tokens), self._architecture.ids(tokens)

    def send(self, post: Post, model: str, prompt: Any, sampling: dict[str, Any]) -> Turn:
        ids, images, expected = prompt

        def generate(in_full: Collection[Image], sampling: dict[str, Any]) -> Any:
            parts = [self._part(image, image in in_full) for image in images]
            request = {"model": model, "token_ids": ids, "content_parts": parts, "sampling_params": sampling}
            return post("/inference/v1/generate", request | {"return_token_ids": True})

        try:
            # With one token, so that the rest of its group need not wait for a whole turn. All then share the prefill.
            self._send_new(images, lambda new: generate(new, {"max_tokens": 1}))
            response = generate((), sampling)
        except InputError as error:
            if CACHE_MISS not in str(error):
                raise
            if not self._has_warned:
                self._has_warned = True
                log.warning("vLLM has dropped frames, which are sent again; raise its --mm-processor-cache-gb")
            response = generate(set(images), sampling)
        if (made := response["prompt_token_ids"]) != expected:
            raise InputError(
                f"vLLM made other tokens of a prompt than vsrl did ({len(made)} and {len(expected)}). It needs "
                f"--mm-processor-kwargs '{json.dumps(self._architecture.served_processing)}', and no others"
            )
        [choice] = response["choices"]
        return choice["token_ids"], [each["logprob"] for each in choice["logprobs"]["content"]]

    def _send_new(self, images: list[Image], send: Callable[[set[Image]], object]) -> None:
        """Wait for those that earlier requests are sending, and send the rest."""
        own = threading.Event()
        with self._lock:
            arrivals = {image: self._arrivals.setdefault(image, own) for image in images}
        try:
            for arrival in set(arrivals.values()) - {own}:
                arrival.wait()
            if new := {image for image, arrival in arrivals.items() if arrival is own}:
                send(new)
        finally:
            own.set()

    def _part(self, image: Image, in_full: bool) -> dict[str, str]:
        part = {"type": f"{image.kind}_url", "uuid": base64.b64encode(image.digest[:NAME_BYTES]).decode()}
        if not in_full:
            return part
        if image.pair:
            return part | {"url": video_url(self._architecture.resized_pair(image.pair))}
        return part | {"url": data_url(self._architecture.resized(image))}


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
