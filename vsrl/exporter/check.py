"""An export, loaded again from its files, against the checkpoint that it was made from."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from vsrl.agent import CARD, Prompter
from vsrl.agent.card import located, read_card
from vsrl.envs import EnvSetup
from vsrl.models import VLM
from vsrl.models.loading import load_unmerged
from vsrl.support import InputError

# Merging rounds each weight once more, which shows in 16 bits and not in 32.
MOST_KL = {4: 1e-4, 2: 5e-2}


class Probe(NamedTuple):
    ids: list[int]
    logprobs: torch.Tensor  # [tokens of the reply, vocabulary]


@torch.no_grad()
def probe(vlm: VLM, setup: EnvSetup) -> Probe:
    """The model's predictions along one short episode."""
    chat = Prompter(vlm.architecture, setup).chat
    ramp = np.arange(128 * 128 * 3).reshape(128, 128, 3) % 251
    images = [ramp.astype(np.uint8)] if vlm.architecture.vision_modules else []
    opening = chat.opening(["2s:", *images, "\nWhat is on the sign at 3s?"])
    tokens = opening + chat.reply("Thought: Check 3s.\nAction: seek(3)")
    logits = vlm.plain_logits(vlm.network, tokens, list(range(len(opening) - 1, len(tokens) - 1)))
    return Probe(vlm.architecture.ids(tokens), vlm.logprobs(logits, 1))


def check_export(folder: Path, expected: Probe, original: EnvSetup) -> float:
    """The mean KL divergence from the checkpoint."""
    setup = EnvSetup(located(read_card(folder / CARD), str(folder)))
    vlm = VLM(*load_unmerged(str(folder)))
    found = probe(vlm, setup)
    if found.ids != expected.ids or setup.tool_schemas != original.tool_schemas:
        raise InputError("the export would be shown another prompt than its checkpoint, so it was not kept")
    drift = abs((expected.logprobs.exp() * (expected.logprobs - found.logprobs)).sum(-1).mean().item())
    if not drift <= MOST_KL[vlm.network.dtype.itemsize]:
        raise InputError(
            f"the export differs from its checkpoint (KL {drift:.2g}), so it was not kept; try --adapter-only"
        )
    return drift
