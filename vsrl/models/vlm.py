"""A loaded model, and the three ways to run it: packed, in a padded batch, and plainly as its authors do."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence
from transformers.models.qwen3_vl.modeling_qwen3_vl import BaseModelOutputWithDeepstackFeatures as ImageOutput

from vsrl.models.architectures.base import Architecture
from vsrl.models.cache_budget import bytes_a_token, cache_bytes
from vsrl.models.chat import Chat, special_tokens
from vsrl.models.cpu_linear import CPULinears
from vsrl.models.drafts import Drafter
from vsrl.models.lean import Forwards, lean_forwards
from vsrl.models.packing import Attend, Pack
from vsrl.models.tokens import Image, Token, Trace, images_in
from vsrl.models.vision import VisionEncoder


def banned_tokens(architecture: Architecture) -> list[int]:
    """A sampled image placeholder would break the episode, so the policy may write no special token but its own."""
    placeholders = {getattr(architecture.config, name, None) for name in ("image_token_id", "video_token_id")}
    banned = (special_tokens(architecture.tokenizer) | placeholders) - Chat(architecture, "", []).policy_marks
    rows = architecture.config.get_text_config().vocab_size
    return sorted({id for id in banned if id is not None and id < rows} | set(range(len(architecture.tokenizer), rows)))


class VLM:
    """A trainer wraps `network`, so the methods that run it are handed the wrapper to call."""

    is_packed = False  # until that has been checked

    def __init__(self, network: Any, architecture: Architecture) -> None:
        self.network, self.architecture = network, architecture
        self._base = base = network.get_base_model() if hasattr(network, "peft_config") else network
        self.body = base.model
        self.device: torch.device = network.device
        self.vision = VisionEncoder(architecture, self.body)
        self.text_model = self.body.get_submodule(architecture.text_model)
        self._head = base.get_output_embeddings()
        self._cpu_linears = CPULinears([self.text_model, self._head])
        room = cache_bytes(self.device, sum(weight.nbytes for weight in network.parameters()))
        self.cache_tokens = int(room / bytes_a_token(self.text_model.config, self._head.weight.element_size()))
        if self.device.type == "cuda":  # cuDNN builds a plan for each new shape, and ours change with every pass
            torch.backends.cuda.enable_cudnn_sdp(False)

        self.chat = Chat(architecture, "", [])
        self.end_of_turn = self.chat.end_of_turn
        self.drafter = Drafter(architecture.tokenizer.decode, self.end_of_turn)
        allowed = torch.ones(self.text_model.config.vocab_size, dtype=torch.bool)
        allowed[banned_tokens(architecture)] = False
        self.vocabulary = allowed.nonzero()[:, 0].to(self.device)
        self._runs = [each.tolist() for each in allowed.unique_consecutive(return_counts=True)]

    def placeholder(self) -> Trace:
        """For a rank with nothing to learn from. It still makes a pass, or the others would wait for it."""
        return Trace([self.end_of_turn] * 2, targets=[1], logprobs=[0.0], entropies=[0.0])

    def sampling_forwards(self) -> Forwards:
        """Faster ones for its layers, with the adapter as it is now."""
        on_a_cpu = self._cpu_linears.forwards()
        return lean_forwards(self.text_model, on_a_cpu) | on_a_cpu

    def scoring_forwards(self) -> Forwards:
        """Faster ones on a CPU. Checkpointing, ZeRO-3 and dropout each need the layers' own."""
        weight = self._head.weight
        if not weight.is_cpu or hasattr(weight, "ds_id") or self.text_model.is_activation_checkpointing:
            return {}
        dropouts = (x for x in self.text_model.modules() if isinstance(x, torch.nn.Dropout))
        return {} if any(x.training and x.p for x in dropouts) else self._cpu_linears.forwards()

    def blank_image(self) -> Image:
        return Image.of(np.zeros((64, 64, 3), np.uint8), *self.architecture.grid(64, 64))

    def logprobs(self, logits: torch.Tensor, temperature: float) -> torch.Tensor:
        """The distribution over `vocabulary` that sampling and loss both use."""
        are_allowed, lengths = self._runs  # whole runs are copied far faster than single columns
        logits = torch.cat(list(itertools.compress(logits.split(lengths, -1), are_allowed)), -1)
        return (logits if temperature in (0, 1) else logits.float() / temperature).log_softmax(-1, dtype=torch.float32)

    def packed_logits(self, network: Any, pack: Pack, attend: Attend, indices: list[int]) -> torch.Tensor:
        inputs = {
            "input_ids": torch.tensor([self.architecture.ids(pack.tokens)]),
            "position_ids": pack.positions,
            "attention_mask": torch.ones(1, 1, 1, 1, dtype=torch.bool),  # so that none is built
        }
        images = images_in(pack.tokens)
        inputs = self._on_device(inputs) | self._image_inputs(images, self.vision.features(images))
        return self.run(network, inputs | {"attend": attend}, [0] * len(indices), indices).logits[0]

    def plain_logits(self, network: Any, tokens: list[Token], indices: list[int]) -> torch.Tensor:
        """With no cache and no sharing, and with the model's own mask and positions."""
        images = images_in(tokens)
        inputs = {"input_ids": torch.tensor([self.architecture.ids(tokens)]), **self.architecture.layout_inputs(tokens)}
        inputs = self._on_device(inputs) | self._image_inputs(images, [self.vision.encode([x])[0] for x in images])
        return self.run(network, inputs, [0] * len(indices), indices).logits[0]

    def padded_inputs(self, rows: Sequence[list[Token]], side: str) -> dict[str, Any]:
        """Padding goes on the left before generating, and on the right for scoring."""

        def padded(values: list[torch.Tensor], padding: int = 0) -> torch.Tensor:
            """From [..., tokens] for each row, to [..., rows, tokens]."""
            batch = pad_sequence([each.movedim(-1, 0) for each in values], padding_value=padding, padding_side=side)
            return batch.movedim(0, -1).movedim(0, -2)

        layouts = list(map(self.architecture.layout_inputs, rows))
        inputs = {name: padded([each[name][0] for each in layouts]) for name in layouts[0] if "token_type" in name}
        inputs["input_ids"] = padded([torch.tensor(self.architecture.ids(row)) for row in rows], self.end_of_turn)
        inputs["attention_mask"] = padded([torch.ones(len(row), dtype=torch.long) for row in rows])
        inputs["position_ids"] = padded([self.architecture.positions(row, 0) for row in rows])
        images = [image for row in rows for image in images_in(row)]
        return self._on_device(inputs) | self._image_inputs(images, self.vision.features(images))

    def run(self, network: Any, inputs: dict[str, Any], rows: list[int], columns: list[int]) -> Any:
        """The model's output, whose logits [1, places, vocabulary] are worked out only at these places."""
        places = torch.tensor([rows, columns], dtype=torch.long, device=self.device).unbind()
        with self._head.register_forward_pre_hook(lambda _, hidden: hidden[0][places][None]):
            return network(**{"use_cache": False, **inputs})

    @contextmanager
    def reducing_logits(self, reduce: Callable[[torch.Tensor], torch.Tensor]) -> Iterator[None]:
        """Within this, a pass gives `reduce(logits)`, before a trainer's wrapper could copy them all to float32."""
        forward = self._base.forward

        def reduced(*args: Any, **kwargs: Any) -> Any:
            output = forward(*args, **kwargs)
            output.logits = reduce(output.logits.squeeze(0))[None]  # the gradient of [0] would be a copy
            return output

        self._base.forward = reduced  # not a hook, which some of PEFT's wrappers would pass by
        try:
            yield
        finally:
            self._base.forward = forward

    def _image_inputs(self, images: list[Image], features: list[torch.Tensor]) -> dict[str, Any]:
        outputs = {}
        for kind in dict.fromkeys(image.kind for image in images):
            first, *later = torch.cat([y for x, y in zip(images, features, strict=True) if x.kind == kind], dim=1)
            pooled = self.architecture.pooled(first)
            outputs[kind] = ImageOutput(pooler_output=pooled, deepstack_features=[[x] for x in later])
        return {"mm_encoder_outputs": outputs} if outputs else {}

    def _on_device(self, inputs: dict[str, torch.Tensor]) -> dict[str, Any]:
        return {name: value.contiguous().to(self.device) for name, value in inputs.items()}
