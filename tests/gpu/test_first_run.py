"""What a first run on a GPU depends on, small on a CPU and at the size of Qwen3-VL-2B on a GPU.

The cases for a GPU have never been run.
"""

import os
from types import SimpleNamespace

import pytest
import torch
import transformers
from gpu.test_real_size import any_score
from pipelines.test_choices import configured
from support import weights
from train.one_step import ONE_STEP, one_step
from transformers.models.qwen3_5.modeling_qwen3_5 import Qwen3_5DecoderLayer

import vsrl
from vsrl.engines import vllm_launch
from vsrl.models.cache_budget import SLEEPING_SERVER_BYTES
from vsrl.models.loading import load_architecture
from vsrl.train.monitoring.memory_estimate import Lengths, _learning

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
CUDA = pytest.param("cuda", marks=[pytest.mark.gpu, needs_gpu])


@pytest.mark.parametrize("device", ["cpu", CUDA])
@pytest.mark.parametrize("trainer", ["sft", "grpo"])
def test_small_updates_reach_an_adapter_beside_4_bit_weights(
    trainer, device, adapters, data, tasks_file, tmp_path, request
):
    pytest.importorskip("bitsandbytes")
    model = adapters["qwen3_vl"] if device == "cpu" else request.getfixturevalue("real_size")
    options = {"model": model, "output": tmp_path, "load_in_4bit": True, "bf16": True, "use_cpu": device == "cpu"}
    options |= {"optim": "adamw_torch", "learning_rate": 5e-6, "max_steps": 1}
    if trainer == "sft":
        vsrl.sft(**options, demonstrations=data / "demonstrations.jsonl", per_device_train_batch_size=1)
    else:
        one_step(ONE_STEP | options | {"tasks": tasks_file}, "fast")
    before, after = weights(model), weights(tmp_path)
    moves = torch.cat([(after[name] - before[name]).abs().flatten() for name in before if "lora_A" in name])
    assert {each.dtype for each in after.values()} == {torch.float32}
    assert (moves > 0).float().mean() > 0.9 and moves.max() < 1e-5  # rounding to bfloat16 would move some further


@pytest.mark.parametrize("device", ["meta", CUDA])
def test_the_estimate_of_a_layer_of_linear_attention_is_what_autograd_keeps(device, tiny_models, tmp_path):
    architecture, tokens = load_architecture(configured(4, tiny_models, tmp_path)), 512
    text = architecture.config.get_text_config()
    text.num_hidden_layers, text.layer_types = 1, ["linear_attention"]
    with torch.device(device):
        layer = Qwen3_5DecoderLayer(text, 0).to(torch.bfloat16)
        hidden = torch.randn(1, tokens, text.hidden_size, dtype=torch.bfloat16, requires_grad=True)
    kept = {}

    def note(tensor):
        kept[tensor.untyped_storage()._cdata] = tensor.untyped_storage()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        layer(hidden, position_embeddings=None)
    own = {weight.untyped_storage()._cdata for weight in layer.parameters()}
    measured = sum(storage.nbytes() for name, storage in kept.items() if name not in own)
    args = SimpleNamespace(per_device_train_batch_size=1, bf16=True, activation_checkpointing=True)
    parts = _learning(None, args, architecture, Lengths(tokens, 0, 0, 0), "other" if device == "cuda" else "cpu")
    assert parts["activations"] == pytest.approx(measured, rel=0.15)


def grpo_beside_a_server(options, vllm, observe):
    """What `observe` gives at the end of each step's loss."""
    seen = []

    class Observer(transformers.TrainerCallback):
        def on_pre_optimizer_step(self, *_, **__):
            seen.append(observe())

    steps = vsrl.grpo(**options, vllm=vllm, callbacks=[Observer]).history
    assert all(step["sampling/sampling_logp_difference/mean"] < 0.1 for step in steps)  # it woke with its weights
    return seen


@pytest.mark.gpu
@needs_gpu
@pytest.mark.skipif("VSRL_VLLM" not in os.environ, reason="VSRL_VLLM does not name vLLM's environment")
def test_a_real_server_gives_its_memory_to_the_loss(real_size, tasks_file, tmp_path, monkeypatch):
    def held_by_others():
        free, total = torch.cuda.mem_get_info()
        return total - free - torch.cuda.memory_reserved()

    monkeypatch.setattr(vllm_launch, "own_gpu", lambda: None)
    torch.cuda.empty_cache()
    before = held_by_others()
    env = {"tools": {}, "max_steps": 0, "max_turn_tokens": 16, "overview": {"frames": 8, "size": 448}}
    options = {"model": real_size, "tasks": tasks_file, "output": tmp_path, "env": env, "rewards": [any_score]}
    vllm = f"'{os.environ['VSRL_VLLM']}' --enforce-eager"  # compiling would take minutes
    held = grpo_beside_a_server(options | {"max_steps": 2}, vllm, held_by_others)
    assert max(held) - before < SLEEPING_SERVER_BYTES
