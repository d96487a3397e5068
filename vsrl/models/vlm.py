"""A loaded model, and the two ways to run it: packed, and plainly as its authors do."""

from typing import Any

import torch
from transformers.models.qwen3_vl.modeling_qwen3_vl import BaseModelOutputWithDeepstackFeatures as ImageOutput

from vsrl.models.architectures.base import Architecture
from vsrl.models.chat import Chat, special_tokens
from vsrl.models.cpu_linear import CPULinears
from vsrl.models.packing import ATTENTION, Attend, Pack
from vsrl.models.tokens import Token, Trace, images_in
from vsrl.models.vision import VisionEncoder


class VLM:
    """A trainer wraps `network`, so the methods that run it are handed the wrapper to call."""

    def __init__(self, network: Any, architecture: Architecture) -> None:
        self.network, self.architecture = network, architecture
        base = network.get_base_model() if hasattr(network, "peft_config") else network
        self.body = base.model
        self.device: torch.device = network.device
        self.vision = VisionEncoder(architecture, self.body)
        text_model = self.body.get_submodule(architecture.text_model)
        self.cpu_linears = CPULinears([text_model, base.lm_head])
        text_config = text_model.config
        text_config._attn_implementation = ATTENTION

        # A sampled image placeholder would break the episode, so the policy's vocabulary has no special token.
        tokenizer = architecture.tokenizer
        self.end_of_turn = Chat(architecture, "", []).end_of_turn
        self.banned = sorted(special_tokens(tokenizer).keys() - {self.end_of_turn})
        allowed = torch.arange(text_config.vocab_size) < len(tokenizer)
        allowed[self.banned] = False
        self.vocabulary = allowed.nonzero()[:, 0].to(self.device)

    def placeholder(self) -> Trace:
        """For a rank with nothing to learn from. It still makes a pass, or the others would wait for it."""
        return Trace([self.end_of_turn] * 2, targets=[1], logprobs=[0.0], entropies=[0.0])

    def logprobs(self, logits: torch.Tensor, temperature: float) -> torch.Tensor:
        """The distribution over `vocabulary` that sampling and loss both use."""
        logits = logits.index_select(-1, self.vocabulary)
        return (logits if temperature in (0, 1) else logits.float() / temperature).log_softmax(-1, dtype=torch.float32)

    def packed_logits(self, network: Any, pack: Pack, attend: Attend, indices: list[int]) -> torch.Tensor:
        return self._logits(
            network,
            pack.tokens,
            self.vision.features(images_in(pack.tokens)),
            indices,
            position_ids=pack.positions.to(self.device),
            attention_mask=torch.ones(1, 1, 1, 1, dtype=torch.bool, device=self.device),  # so that none is built
            attend=attend,
        )

    def plain_logits(self, network: Any, tokens: list[Token], indices: list[int]) -> torch.Tensor:
        """With no cache and no sharing, and with the model's own mask and positions."""
        features = [self.vision.encode([image])[0] for image in images_in(tokens)]
        layout = {name: value.to(self.device) for name, value in self.architecture.layout_inputs(tokens).items()}
        return self._logits(network, tokens, features, indices, **layout)

    def _logits(
        self, network: Any, tokens: list[Token], features: list[torch.Tensor], indices: list[int], **inputs: Any
    ) -> torch.Tensor:
        if features:
            first, *later = torch.cat(features, dim=1)
            image = ImageOutput(pooler_output=[first], deepstack_features=[[level] for level in later])
            inputs["mm_encoder_outputs"] = {"image": image}
        ids, keep = (torch.tensor(each, device=self.device) for each in ([self.architecture.ids(tokens)], indices))
        return network(input_ids=ids, logits_to_keep=keep, use_cache=False, **inputs).logits[0]
