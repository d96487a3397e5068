"""Chooses between the packed engine and the general one, when a model is loaded."""

import logging
import os

import numpy as np
import torch

from vsrl.models.packing import ATTENTION
from vsrl.models.scoring import score_plainly, score_with_own_layers
from vsrl.models.tokens import Trace
from vsrl.models.vlm import VLM
from vsrl.support import InputError

# Of the mean difference in log-probability, by the bytes of a weight. Two orders of summing differ in 16 bits.
MOST_DIFFERENCE = {4: 1e-3, 2: 0.25}

log = logging.getLogger(__name__)


def choose_engine(vlm: VLM) -> VLM:
    forced = os.environ.get("VSRL_ENGINE", "")
    if forced not in ("", "general"):
        raise InputError(f"VSRL_ENGINE: can be `general` or unset, and not {forced!r}")
    reason = "VSRL_ENGINE asks for it" if forced else vlm.architecture.why_not_packed() or _try_packing(vlm)
    name = vlm.architecture.config.model_type
    if os.environ.get("RANK", "0") == "0":
        why = reason or "all its layers have full attention, and a check against its own forward pass agrees"
        log.info(f"The {name} model runs on the {'general' if reason else 'packed'} engine, since {why}.")
    return vlm


@torch.no_grad()
def _try_packing(vlm: VLM) -> str | None:
    """Two episodes that branch after a picture, packed and then one by one. Returns why packing fails, if it does."""
    picture = (np.arange(64 * 128 * 3).reshape(64, 128, 3) % 251).astype(np.uint8)
    opening = vlm.chat.opening([picture, "What?"] if vlm.architecture.vision_modules else ["What?"])
    traces = [Trace(list(opening)), Trace(list(opening))]
    for trace, turn in zip(traces, ("Action: seek(3)", "Answer: a cup"), strict=True):
        trace.add_targets(vlm.chat.reply(turn))
    expected = score_plainly(vlm, vlm.network, traces).logprobs

    config = vlm.text_model.config
    attention = config._attn_implementation
    config._attn_implementation = ATTENTION
    vlm.is_packed = True
    try:
        difference = (score_with_own_layers(vlm, vlm.network, traces).logprobs - expected).abs().mean().item()
        if difference <= MOST_DIFFERENCE[vlm.text_model.get_input_embeddings().weight.itemsize]:
            return None
        reason = f"its packed log-probabilities are off by {difference:.2g}"
    except (TypeError, KeyError, ValueError, RuntimeError) as error:  # its layers take their inputs in another way
        reason = f"a packed pass fails ({str(error).splitlines()[0]})"
    config._attn_implementation = attention
    vlm.is_packed = False
    return reason
