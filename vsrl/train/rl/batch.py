"""Examples as the tensors that TRL's loss takes, with a row for each episode and a column for each of its targets."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from vsrl.train.rl.advantages import Example


def as_batch(examples: list[Example], device: torch.device) -> dict[str, Any]:
    """The ids are only for their shape, since the pass is made from the examples' traces."""
    width = max(len(example.advantages) for example in examples)

    def table(row_of: Callable[[Example], Sequence[float]], dtype: torch.dtype) -> torch.Tensor:
        rows = [[*row, *[0] * (width - len(row))] for row in map(row_of, examples)]
        return torch.tensor(rows, dtype=dtype, device=device)

    mask = table(lambda x: [x.counts] * len(x.advantages), torch.long)
    return {
        "advantages": table(lambda x: x.advantages, torch.float32),
        "sampling_per_token_logps": table(lambda x: x.trace.logprobs, torch.float32),
        "completion_mask": mask,
        "completion_ids": mask,
        "prompt_mask": mask[:, :0],
        "prompt_ids": mask[:, :0],
        "examples": examples,
    }
