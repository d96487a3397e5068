"""Keeps every tool in play. Left alone, a policy drops a tool before it has learnt to aim it, or to read what it shows.

Some episodes of each group are nudged: one of their turns is begun with a tool's name, and the policy writes the rest.
"""

import itertools
import random
from collections.abc import Iterable

import torch

from vsrl.agent.rollout import Nudge

FLOOR = 0.05  # the probability below which a nudge's token is pushed down ever less


def nudges_for(group: str, size: int, share: float, tools: Iterable[str], turns: int) -> dict[int, Nudge]:
    """By their place in a group, whose name is the seed. No pair of turn and tool comes twice before all have come."""
    pairs = list(itertools.product(range(turns), tools))
    random.Random(group).shuffle(pairs)
    places = range(size - min(round(share * size), size - 1), size)
    return {place: Nudge(f"{group} {place}", *pair) for place, pair in zip(places, itertools.cycle(pairs))}


def with_floor(advantages: torch.Tensor, logprobs: torch.Tensor, is_nudged: torch.Tensor) -> torch.Tensor:
    """A nudge comes however unlikely it is, so a tool that does not pay would be pushed down without end."""
    weights = (logprobs.detach().exp() / FLOOR).clamp(max=1)
    return torch.where(is_nudged & (advantages < 0), advantages * weights, advantages)
