import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from support import ROOT, read_rows, trainable, write_rows
from train.one_step import one_step

from vsrl.train.grpo import grpo
from vsrl.train.options import GRPOOptions

ENV = {"system_prompt": "Look.", "max_turn_tokens": 30, "max_steps": 3}
ZERO_3 = {
    "zero_optimization": {
        "stage": 3,
        "stage3_gather_16bit_weights_on_model_save": True,
        "param_persistence_threshold": 0,
    },
    "zero_allow_untested_optimizer": True,
    "train_micro_batch_size_per_gpu": "auto",
    "gradient_accumulation_steps": "auto",
    "gradient_clipping": "auto",
}


def weights(folder):
    return load_file(Path(folder) / "adapter_model.safetensors")


@pytest.fixture(scope="module")
def start(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("adapter")
    trainable(model).network.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def options(start, tasks_file):
    """Plain gradient descent, so that the update is the gradient."""
    return {
        **{"model": start, "tasks": str(tasks_file), "env": ENV, "use_cpu": True, "bf16": False, "max_steps": 1},
        **{"optim": "sgd", "learning_rate": 1.0, "max_grad_norm": 0, "activation_checkpointing": True},
        **{"num_generations": 2, "per_device_train_batch_size": 2, "gradient_accumulation_steps": 4},
        "rewards": {"accuracy": 1},
        "shuffle_dataset": False,
    }


@pytest.fixture(scope="module")
def plain_update(options, tmp_path_factory):
    output = tmp_path_factory.mktemp("plain")
    one_step({**options, "output": output}, "plain")
    before, after = weights(options["model"]), weights(output)
    assert all((after[name] - before[name]).abs().max() > 1e-4 for name in before)
    return after


@pytest.mark.parametrize("batch_size", [2, 8])
def test_the_fast_step_is_the_plain_one(options, plain_update, tmp_path, batch_size):
    sizes = {"per_device_train_batch_size": batch_size, "gradient_accumulation_steps": 8 // batch_size}
    one_step({**options, **sizes, "output": tmp_path}, "fast")
    torch.testing.assert_close(weights(tmp_path), plain_update, atol=2e-6, rtol=1e-4)
    entry = read_rows(tmp_path / "log.jsonl")[0]
    assert entry["reward"] == 5 / 8 and entry["peak_memory_gb"] > 0
    assert {f"seconds/{stage}" for stage in ("tools", "vision", "sampling", "loss")} <= entry.keys()


@pytest.mark.parametrize("strategy", ["ddp", "zero3"])
def test_two_ranks_make_the_plain_step_of_one(options, plain_update, tmp_path, strategy):
    options = {**options, "output": str(tmp_path), "gradient_accumulation_steps": 2}
    options["curriculum"] = {"seconds": [99], "success": 0.5}
    if strategy == "zero3":
        pytest.importorskip("deepspeed")
        options["deepspeed"] = ZERO_3
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    script = ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1", Path(__file__).with_name("one_step.py")]
    env = {**os.environ, "PYTHONPATH": str(ROOT / "tests")}
    subprocess.run([*launch, *script, json.dumps(options), "fast"], env=env, check=True, timeout=600)
    torch.testing.assert_close(weights(tmp_path), plain_update, atol=2e-6, rtol=1e-4)
    first, second = (json.loads((tmp_path / f"curriculum-{rank}.json").read_text()) for rank in range(2))
    assert first == second and first["recent"] == [True, True, False, True, False, True, True, False]


def test_the_kl_reference_is_the_starting_adapter(options, tmp_path):
    for path in ("fast", "plain"):
        one_step({**options, "output": tmp_path / path, "beta": 0.5, "num_iterations": 2, "max_steps": 2}, path)
    first, second, _ = read_rows(tmp_path / "fast" / "log.jsonl")
    assert first["kl"] < 1e-8 < 1e-4 < second["kl"]
    assert not (tmp_path / "fast" / "ref").exists()
    torch.testing.assert_close(weights(tmp_path / "fast"), weights(tmp_path / "plain"), atol=2e-5, rtol=1e-3)


def test_an_unreadable_video_is_named_and_counted(options, video, tmp_path, caplog):
    rows = [{"video": str(path), "question": "What?", "answer": "7"} for path in (video, "missing.mp4")]
    tasks = write_rows(tmp_path / "tasks.jsonl", rows)
    grpo(GRPOOptions(**{**options, "tasks": tasks, "max_completion_length": 4}, output=tmp_path / "run"))
    assert read_rows(tmp_path / "run" / "log.jsonl")[0]["episodes/failed"] == 0.5
    assert "missing.mp4" in caplog.text
