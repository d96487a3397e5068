import random

import pytest
import torch

from vsrl.models import cpu_attention
from vsrl.models.cpu_attention import BlockAttention
from vsrl.models.packing import attend_to_history


@pytest.mark.parametrize("seed", range(20))
def test_blocks_of_a_random_tree_attend_as_each_path_does_alone(seed, monkeypatch):
    rng = random.Random(seed)
    torch.manual_seed(seed)
    monkeypatch.setattr(cpu_attention, "BLOCK_QUERIES", rng.choice([1, 7, 96]))
    paths, counts = [], [rng.randint(1, 40) for _ in range(rng.randint(1, 6))]
    for number, count in enumerate(counts):
        earlier, start = rng.choice([[], *paths]), sum(counts[:number])
        paths.append([*earlier[: rng.randint(0, len(earlier))], *range(start, start + count)])
    queries, keys, values = (torch.randn(1, heads, sum(counts), 8) for heads in (rng.choice([2, 6]), 2, 2))

    blocks = BlockAttention(paths, counts)
    alone = [
        attend_to_history(own, keys[:, :, path], values[:, :, path], 0.3)
        for own, path in zip(queries.split(counts, 2), paths, strict=True)
    ]
    together = blocks(queries, keys[0][:, blocks.keys], values[0][:, blocks.keys], 0.3)
    torch.testing.assert_close(together, torch.cat(alone, 2))
