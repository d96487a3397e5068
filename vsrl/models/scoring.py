"""Log-probabilities of the policy's own tokens, for a loss."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import torch

from vsrl.models.cpu_attention import BlockAttention
from vsrl.models.cpu_linear import replacing_forwards
from vsrl.models.packing import Attend, Branch, Pack, attend_to_history
from vsrl.models.tokens import Token, Trace, images_in
from vsrl.models.vlm import VLM

CHUNK_LOGITS = {"cpu": 2**20, "other": 2**24}  # on a CPU, each larger tensor takes new pages from the system

Pass = Callable[[Any], torch.Tensor]  # from a network to its logits
Pick = Callable[[torch.Tensor, torch.Tensor, torch.Tensor], torch.Tensor]  # from logits, rows and ids to scores


class TokenScores(NamedTuple):
    """One value for each target, trace after trace."""

    logprobs: torch.Tensor
    entropies: torch.Tensor | None


def score(vlm: VLM, network: Any, traces: list[Trace], temperature: float = 1, entropy: bool = False) -> TokenScores:
    """One pass, with logits only where there is loss."""
    with replacing_forwards(vlm.scoring_forwards()):
        return score_with_own_layers(vlm, network, traces, temperature, entropy)


def score_with_own_layers(
    vlm: VLM, network: Any, traces: list[Trace], temperature: float = 1, entropy: bool = False
) -> TokenScores:
    link = _link_to_the_tower(vlm, traces)
    logits_of, rows = (_packed_pass if vlm.is_packed else _padded_pass)(vlm, traces)
    pick = partial(_pick, vlm, temperature=temperature, entropy=entropy)
    with vlm.reducing_logits(lambda logits: _InChunks.apply(logits, rows, _ids(traces), pick)):
        logprobs, entropies = logits_of(network).unbind(1)
    return TokenScores(logprobs + link, entropies if entropy else None)


def _link_to_the_tower(vlm: VLM, traces: list[Trace]) -> torch.Tensor | float:
    """A zero, through which a rank with no picture still gives a trained tower a gradient.

    It must be made before the pass. ZeRO-2 adds up the ranks' gradients in the order in which they come.
    """
    if vlm.vision.is_frozen or any(images_in(trace.tokens[: trace.targets[-1]]) for trace in traces):
        return 0.0
    return 0 * vlm.vision.encode([vlm.blank_image()])[0].sum()


def _packed_pass(vlm: VLM, traces: list[Trace]) -> tuple[Pass, torch.Tensor]:
    """With the row of its logits that each target takes. A shared prefix is computed once."""
    pack = Pack(vlm.architecture)
    branches = [pack.add(trace.tokens[: trace.targets[-1]]) for trace in traces]
    attend = _attention_over([each for each in branches if each.has_own], vlm.device)
    before = [
        each.indices[target - 1] for each, trace in zip(branches, traces, strict=True) for target in trace.targets
    ]
    indices, rows = torch.tensor(before).unique(return_inverse=True)
    return lambda network: vlm.packed_logits(network, pack, attend, indices.tolist()), rows


def _attention_over(branches: list[Branch], device: torch.device) -> Attend:
    paths = [each.indices for each in branches]
    own_sizes = [each.own.stop - each.own.start for each in branches]
    if BlockAttention.suits(device, paths):
        blocks = BlockAttention(paths, own_sizes)
        return lambda _, queries, keys, values, scale: blocks(
            queries, keys[0].index_select(1, blocks.keys), values[0].index_select(1, blocks.keys), scale
        )
    indices = torch.tensor([index for path in paths for index in path], device=device)
    path_sizes = list(map(len, paths))

    def attend(_: int, queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, scale: float) -> torch.Tensor:
        # Split and not sliced, since the gradient of each slice would be a whole row of mostly zeros.
        key_parts, value_parts = (each.index_select(2, indices).split(path_sizes, 2) for each in (keys, values))
        parts = list(map(partial(attend_to_history, scale=scale), queries.split(own_sizes, 2), key_parts, value_parts))
        return torch.cat(parts, dim=2)

    return attend


def _padded_pass(vlm: VLM, traces: list[Trace]) -> tuple[Pass, torch.Tensor]:
    """Equal episodes share a row of the batch."""
    sequences: dict[tuple[Token, ...], int] = {}
    places = []
    for trace in traces:
        row = sequences.setdefault(tuple(trace.tokens[: trace.targets[-1]]), len(sequences))
        places += [(row, target - 1) for target in trace.targets]
    inputs = vlm.padded_inputs(list(map(list, sequences)), "right")
    rows, columns = map(list, zip(*places, strict=True))
    return lambda network: vlm.run(network, inputs, rows, columns).logits[0], torch.arange(len(places))


def score_plainly(
    vlm: VLM, network: Any, traces: list[Trace], temperature: float = 1, entropy: bool = False
) -> TokenScores:
    """The reference for `score`: one whole pass for each trace."""
    logits = torch.cat([vlm.plain_logits(network, each.tokens, [at - 1 for at in each.targets]) for each in traces])
    rows = torch.arange(len(logits))
    logprobs, entropies = _pick(vlm, logits, rows, _ids(traces), temperature, entropy).unbind(1)
    return TokenScores(logprobs, entropies if entropy else None)


def _ids(traces: list[Trace]) -> torch.Tensor:
    return torch.tensor([trace.tokens[target] for trace in traces for target in trace.targets])


class _InChunks(torch.autograd.Function):
    """A chunk's float32 copies are dropped at once, and made again for the backward pass."""

    @staticmethod
    def forward(context: Any, logits: torch.Tensor, rows: torch.Tensor, ids: torch.Tensor, pick: Pick) -> torch.Tensor:
        context.save_for_backward(logits, rows, ids)
        context.pick = pick
        picked = logits.new_empty(len(rows), 2, dtype=torch.float32)
        for chunk, own, own_rows in _chunks(logits, rows):
            picked[own] = pick(chunk, own_rows, ids[own])
        return picked

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None, None, None]:
        """The logits are the largest tensor of a pass, so their gradient takes their place."""
        logits, rows, ids = (each.detach() for each in context.saved_tensors)
        for chunk, own, own_rows in _chunks(logits, rows):
            with torch.enable_grad():
                inputs = chunk.detach().requires_grad_()
                picked = context.pick(inputs, own_rows, ids[own])
            chunk.copy_(torch.autograd.grad(picked, inputs, gradient[own])[0])
        return logits, None, None, None


def _chunks(logits: torch.Tensor, rows: torch.Tensor) -> Iterator[tuple[torch.Tensor, torch.Tensor, torch.Tensor]]:
    """Each with the numbers of its targets, and their rows in it."""
    size = max(CHUNK_LOGITS["cpu" if logits.is_cpu else "other"] // logits.shape[1], 1)
    for number, chunk in enumerate(logits.split(size)):
        [own] = torch.where(rows // size == number)
        yield chunk, own, rows[own] % size


def _pick(
    vlm: VLM, logits: torch.Tensor, rows: torch.Tensor, ids: torch.Tensor, temperature: float, entropy: bool
) -> torch.Tensor:
    """[targets, 2]: the log-probability of each, and the entropy if it is asked for."""
    logprobs = vlm.logprobs(logits, temperature)
    picked = logprobs[rows, torch.searchsorted(vlm.vocabulary, ids.to(vlm.device))]
    entropies = -(logprobs.exp() * logprobs).sum(-1)[rows] if entropy else torch.zeros_like(picked)
    return torch.stack([picked, entropies], dim=1)
