"""The third step of reinforcement learning: turn weighted tokens into a loss, with one pass of the model."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence

from vsrl.models import TokenScores, Trace
from vsrl.support import InputError
from vsrl.train.rl.advantages import Example

Score = Callable[[list[Trace]], TokenScores]
Surrogate = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]  # of log-probabilities and entropies, [rows, tokens]


def batch_loss(examples: list[Example], score: Score, surrogate: Surrogate, skip_idle: bool) -> torch.Tensor:
    """With `skip_idle`, an episode is read only as far as its last token with an advantage."""
    traces = [_up_to_last_advantage(example) if skip_idle else example.trace for example in examples]
    scores = score([trace for trace in traces if trace.targets])
    sizes = [len(trace.targets) for trace in traces]
    link = 0 * scores.logprobs.sum()  # a rank with nothing to learn still makes its backward pass
    parts = scores.logprobs[: sum(sizes)].split(sizes)
    logprobs = _filled_in(parts, [example.trace.logprobs for example in examples])
    if scores.entropies is None:  # they are only logged, and sampling worked them out
        entropy_parts: Sequence[torch.Tensor] = [logprobs.new_zeros(0)] * len(examples)
    else:
        entropy_parts = scores.entropies[: sum(sizes)].split(sizes)
    entropies = _filled_in(entropy_parts, [example.trace.entropies for example in examples])
    return surrogate(logprobs + link, entropies)


def users_loss(
    function: Callable[..., Any], logprobs: torch.Tensor, old: torch.Tensor, advantages: torch.Tensor
) -> torch.Tensor:
    """Of each token."""
    losses = function(logprobs, old, advantages)
    if not (isinstance(losses, torch.Tensor) and losses.shape == logprobs.shape and losses.requires_grad):
        raise InputError("loss: the function must return a tensor of the shape of `logprobs`, worked out from them")
    return losses


def _up_to_last_advantage(example: Example) -> Trace:
    count = max((index + 1 for index, advantage in enumerate(example.advantages) if advantage), default=0)
    return Trace(example.trace.tokens, example.trace.targets[:count])


def _filled_in(scored: Sequence[torch.Tensor], sampled: list[list[float]]) -> torch.Tensor:
    """[rows, tokens]. A token that was not read cannot change the update, and keeps its value from sampling."""
    rows = [
        torch.cat([part, part.new_tensor(values[len(part) :]).nan_to_num()])
        for part, values in zip(scored, sampled, strict=True)
    ]
    return pad_sequence(rows, batch_first=True)
