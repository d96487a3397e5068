"""The reader: the model as it came, frozen, which says how much likelier a path makes each answer."""

import contextlib
import functools
import gc
from collections.abc import Sequence

import numpy as np
import torch

from vsrl.models import VLM, Chat, Token, Trace, best_device, load_for_inference, score
from vsrl.models.loading import base_of, fingerprint, load_architecture, precision_for, unsharded
from vsrl.models.tokens import Patch
from vsrl.records import Observation, Task
from vsrl.support.cache import remember
from vsrl.video import Pixels, render

INSTRUCTION = "Give a very brief answer."
GREY = 128


class Reader:
    """It cannot learn a table by heart, so its scores are kept on disk. Its weights load at the first that is not."""

    def __init__(self, model: str, loaded: VLM | None = None) -> None:
        """`loaded` is that model, whose weights it then shares. Its adapter is turned off for each reading."""
        self._model, self._loaded = base_of(model), loaded
        self._chat = Chat(load_architecture(self._model), "", [])
        self._identity = fingerprint(self._model), str(precision_for(self._model, "auto")), best_device().type

    def gains(self, task: Task, shown: Sequence[Observation], answers: Sequence[str]) -> list[float]:
        """log p(answer | shown) - log p(answer | grey frames), which leaves out what it likes to say of any picture.

        Frames have the policy's size, so the reader sees no more than it will, and no frame is encoded twice.
        """
        # Without the end of the turn, since a full stop may come first.
        replies = [self._chat.reply(answer[:1].upper() + answer[1:])[:-1] for answer in answers]
        parts = _parts_of(shown)
        without_text = _parts_of([Observation(frames=each.frames) for each in shown if each.frames])
        grey = [x if isinstance(x, str) else _grey_square(max(x.shape)) for x in without_text]
        prompts = (self._chat.opening([*each, f"{task.question}\n{INSTRUCTION}"]) for each in (parts, grey))
        after, before = (self._logprobs(prompt, replies) for prompt in prompts)
        return [seen - unseen for seen, unseen in zip(after, before, strict=True)]

    def unload(self) -> None:
        vars(self).pop("_vlm", None)
        gc.collect()

    def _logprobs(self, prompt: list[Token], replies: list[list[int]]) -> list[float]:
        @torch.no_grad()
        def compute() -> list[float]:
            traces = [Trace(list(prompt)) for _ in replies]
            for trace, reply in zip(traces, replies, strict=True):
                trace.add_targets(reply)
            network = self._vlm.network
            frozen = network.disable_adapter() if hasattr(network, "peft_config") else contextlib.nullcontext()
            with frozen:
                logprobs = score(self._vlm, network, traces).logprobs
            return [float(each.sum()) for each in logprobs.split(list(map(len, replies)))]

        named = [token.image.digest if isinstance(token, Patch) else token for token in prompt]
        return list(remember(("logprobs", self._identity, named, replies), compute))

    @functools.cached_property
    def _vlm(self) -> VLM:
        with unsharded(), torch.random.fork_rng(devices=[]):  # only some ranks, and some runs, come to load it
            return self._loaded or load_for_inference(self._model)


def _grey_square(side: int) -> Pixels:
    """Crops have many shapes, and each grey one would have to be encoded too."""
    return np.full((side, side, 3), GREY, np.uint8)


def _parts_of(shown: Sequence[Observation]) -> list[str | Pixels]:
    frames = [frame for each in shown for frame in each.frames]
    if len(frames) == 1 and not any(each.text for each in shown):
        return [render(frames[0])]  # a lone frame's time says nothing, and distracts a small reader
    return [x if isinstance(x, str) else render(x) for each in shown for x in (*each.parts(), "\n")]
