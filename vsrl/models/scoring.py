"""Log-probabilities of the policy's own tokens, for a loss."""

from typing import Any, NamedTuple

import numpy as np
import torch

from vsrl.models.packing import Pack, attend_to_history
from vsrl.models.tokens import Image, Trace, images_in
from vsrl.models.vlm import VLM

_BLANK = Image.of(np.zeros((64, 64, 3), np.uint8), 1, 1)


class TokenScores(NamedTuple):
    """One value for each target, trace after trace."""

    logprobs: torch.Tensor
    entropies: torch.Tensor | None


def score(vlm: VLM, network: Any, traces: list[Trace], temperature: float = 1, entropy: bool = False) -> TokenScores:
    """One pass, in which a shared prefix is computed once and logits only where there is loss."""
    pack = Pack(vlm.architecture)
    branches = [pack.add(trace.tokens[: trace.targets[-1]]) for trace in traces]
    paths = [(each.own, torch.tensor(each.indices, device=vlm.device)) for each in branches if each.has_own]

    def attend(_: int, queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, scale: float) -> torch.Tensor:
        parts = [
            attend_to_history(queries[:, :, own], keys.index_select(2, path), values.index_select(2, path), scale)
            for own, path in paths
        ]
        return torch.cat(parts, dim=2)

    before = [
        each.indices[target - 1] for each, trace in zip(branches, traces, strict=True) for target in trace.targets
    ]
    indices, rows = torch.tensor(before).unique(return_inverse=True)
    # Every rank must give a trained tower a gradient, even one that has no picture, or the others would wait for it.
    link = 0 if vlm.vision.is_frozen or images_in(pack.tokens) else 0 * vlm.vision.encode([_BLANK])[0].sum()
    logits = vlm.packed_logits(network, pack, attend, indices.tolist())
    logprobs, entropies = _pick(vlm, vlm.logprobs(logits, temperature), rows.to(vlm.device), traces, entropy)
    return TokenScores(logprobs + link, entropies)


def score_plainly(
    vlm: VLM, network: Any, traces: list[Trace], temperature: float = 1, entropy: bool = False
) -> TokenScores:
    """The reference for `score`: one whole pass for each trace."""
    logits = torch.cat([vlm.plain_logits(network, each.tokens, [at - 1 for at in each.targets]) for each in traces])
    return _pick(vlm, vlm.logprobs(logits, temperature), torch.arange(len(logits), device=vlm.device), traces, entropy)


def _pick(vlm: VLM, logprobs: torch.Tensor, rows: torch.Tensor, traces: list[Trace], entropy: bool) -> TokenScores:
    ids = torch.tensor([trace.tokens[target] for trace in traces for target in trace.targets], device=vlm.device)
    entropies = -(logprobs.exp() * logprobs).sum(-1)[rows] if entropy else None
    return TokenScores(logprobs[rows, torch.searchsorted(vlm.vocabulary, ids)], entropies)
