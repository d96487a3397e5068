"""Log-probabilities of the policy's own tokens, for a loss."""

from typing import Any, NamedTuple

import torch

from vsrl.models.packing import Pack, attend_to_history
from vsrl.models.tokens import Token, Trace, images_in
from vsrl.models.vlm import VLM


class TokenScores(NamedTuple):
    """One value for each target, trace after trace."""

    logprobs: torch.Tensor
    entropies: torch.Tensor | None


def score(vlm: VLM, network: Any, traces: list[Trace], temperature: float = 1, entropy: bool = False) -> TokenScores:
    """One pass, with logits only where there is loss."""
    link = _link_to_the_tower(vlm, traces)
    logits, rows = (_packed_logits if vlm.is_packed else _padded_logits)(vlm, network, traces)
    logprobs, entropies = _pick(vlm, vlm.logprobs(logits, temperature), rows.to(vlm.device), traces, entropy)
    return TokenScores(logprobs + link, entropies)


def _link_to_the_tower(vlm: VLM, traces: list[Trace]) -> torch.Tensor | float:
    """A zero, through which a rank with no picture still gives a trained tower a gradient.

    It must be made before the pass. ZeRO-2 adds up the ranks' gradients in the order in which they come.
    """
    if vlm.vision.is_frozen or any(images_in(trace.tokens[: trace.targets[-1]]) for trace in traces):
        return 0.0
    return 0 * vlm.vision.encode([vlm.blank_image()])[0].sum()


def _packed_logits(vlm: VLM, network: Any, traces: list[Trace]) -> tuple[torch.Tensor, torch.Tensor]:
    """With the row of them that each target takes. A shared prefix is computed once."""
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
    return vlm.packed_logits(network, pack, attend, indices.tolist()), rows


def _padded_logits(vlm: VLM, network: Any, traces: list[Trace]) -> tuple[torch.Tensor, torch.Tensor]:
    """Equal episodes share a row of the batch."""
    sequences: dict[tuple[Token, ...], int] = {}
    places = []
    for trace in traces:
        row = sequences.setdefault(tuple(trace.tokens[: trace.targets[-1]]), len(sequences))
        places += [(row, target - 1) for target in trace.targets]
    inputs = vlm.padded_inputs(list(map(list, sequences)), "right")
    rows, columns = map(list, zip(*places, strict=True))
    return vlm.run(network, inputs, rows, columns).logits[0], torch.arange(len(places))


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
