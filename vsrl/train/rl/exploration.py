"""Keeps every tool in play. Left alone, a policy drops a tool before it has learnt to aim it, or to read what it shows.

Some episodes of each group are nudged: one of their calls is made for the policy, which plays the rest.
"""

import itertools
import random

from vsrl.agent.rollout import Nudge, WriteCall
from vsrl.envs import EnvSetup


def nudges_for(group: str, size: int, share: float, setup: EnvSetup, write: WriteCall) -> dict[int, Nudge]:
    """By their place in a group, whose name is the seed. No pair of turn and tool comes twice before all have come."""
    pairs = list(itertools.product(range(setup.settings.max_steps), setup.tools))
    random.Random(group).shuffle(pairs)
    places = range(size - min(round(share * size), size - 1), size)
    return {place: Nudge(f"{group} {place}", *pair, write) for place, pair in zip(places, itertools.cycle(pairs))}
