"""Joins small micro-batches, so that the episodes of a group share their prefix in one pass."""

from vsrl.models import VLM, Trace
from vsrl.models.packing import Pack
from vsrl.train.rl.advantages import Example

# The others take a mean within each micro-batch, so joining would change the update.
LOSSES_OVER_ALL_TOKENS = ("dapo", "cispo", "vespo")


def joins_that_fit(vlm: VLM, examples: list[Example], size: int, most: int, tokens: int) -> set[int]:
    """The divisors of `most`, such that so many micro-batches of this size never have more tokens together."""

    def fit(count: int) -> bool:
        parts = (examples[start : start + count * size] for start in range(0, len(examples), count * size))
        return all(_tokens_of_pass(vlm, [each.trace for each in part]) <= tokens for part in parts)

    return {1} | {count for count in range(2, most + 1) if most % count == 0 and fit(count)}


def _tokens_of_pass(vlm: VLM, traces: list[Trace]) -> int:
    if not vlm.is_packed:
        return len(traces) * max(len(trace.tokens) for trace in traces)
    pack = Pack(vlm.architecture)
    for trace in traces:
        pack.add(trace.tokens)
    return len(pack.tokens)
