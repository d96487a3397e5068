"""Counts the tensor operations of a sampled token. On a GPU, each is a call from Python, and they are most of its time.

The model is a narrow Qwen3-VL with the 36 layers of the 4B and 8B ones. The count does not depend on the width.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from unittest import mock

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from vsrl.engines.packed import PackedEngine
from vsrl.models import VLM, Lora, Trace, cpu_linear, load_for_inference, load_for_training

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import tiny_models

EPISODES = 8
TOKENS = 8


class Counting(TorchDispatchMode):
    """Of operations that compute or copy, and of all, which includes those that only give a view."""

    working = all = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        self.all += 1
        self.working += not operation.is_view or (
            operation.overloadpacket is torch.ops.aten.to and result is not args[0]
        )
        return result


class Undrafted(PackedEngine):
    """Each pass gives each episode one token, and no turn ends early."""

    def _drafts(self, turns):
        return {trace: [] for trace in turns}

    def _is_over(self, turn):
        return len(turn) == self._max_turn_tokens


def operations_a_token(vlm: VLM, is_prepared: bool = True) -> dict[str, int]:
    """The difference between a longer turn and a shorter one, which leaves out the prompt."""
    counts = []
    for tokens in (2, 2 + TOKENS):
        engine = Undrafted(vlm, vlm.network, 1, tokens)
        if not is_prepared:
            engine._forwards = {}
        traces = [Trace(vlm.chat.opening(["What is on the sign?"])) for _ in range(EPISODES)]
        for seed, trace in enumerate(traces):
            trace.rng.seed(seed)
        is_trained = hasattr(vlm.network, "peft_config")
        with torch.autocast(vlm.device.type, torch.bfloat16, enabled=is_trained), Counting() as counting:
            engine.generate(traces)
        counts.append(counting)
    short, long = counts
    return {"operations": (long.working - short.working) // TOKENS, "with views": (long.all - short.all) // TOKENS}


def count(layers: int) -> dict[str, dict[str, int]]:
    # The CPU's own kernels are left out, as they are on a GPU.
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(cpu_linear, "MAX_COPY_BYTES", 0):
        config, processor = tiny_models.BUILDERS["qwen3_vl"]()
        config.text_config.num_hidden_layers = layers
        tiny_models.save_random(Path(folder), config, processor)
        plain = load_for_inference(folder, "bfloat16")
        adapted = load_for_training(folder, torch.bfloat16, plain.device, Lora())
    return {
        "no adapter, the layers of transformers": operations_a_token(plain, is_prepared=False),
        "no adapter": operations_a_token(plain),
        "adapter under autocast, the layers of training": operations_a_token(adapted, is_prepared=False),
        "adapter under autocast": operations_a_token(adapted),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=36)
    print(json.dumps(count(parser.parse_args().layers), indent=2))
