"""Real processes, killed with SIGKILL in a step and in a save, in the first epoch and in the second."""

import multiprocessing
import signal

import pytest
import torch
from safetensors.torch import load_file
from support import read_rows, write_rows
from train.killable import REWARD, train

from vsrl.train.grpo import grpo
from vsrl.train.options import GRPOOptions, SFTOptions
from vsrl.train.sft import sft

processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["vsrl.train.grpo", "vsrl.train.sft"])  # imported once, for all the processes


def in_a_process(*arguments):
    process = processes.Process(target=train, args=arguments)
    process.start()
    process.join()
    return process.exitcode


@pytest.mark.parametrize("trainer", ["sft", "grpo", "grpo that trains twice on each episode"])
def test_a_killed_run_resumes_to_the_same_weights(trainer, smolvlm, data, tmp_path):
    options = {"model": smolvlm, "max_steps": 8, "save_steps": 1, "save_total_limit": 1, "learning_rate": 1e-2}
    if trainer == "sft":  # 16 demonstrations, so four steps an epoch
        command, options = sft, SFTOptions(**options, demonstrations=data / "demonstrations.jsonl", output=tmp_path)
    else:
        (tmp_path / "mine.py").write_text(REWARD)
        options |= {
            **{"tasks": data / "test.jsonl", "rewards": {f"{tmp_path}/mine.py:judged_answer": 1}},
            **{"env": {"system_prompt": "Look.", "max_turn_tokens": 5, "max_steps": 1}, "sample_steps": 0},
            **{"num_generations": 4, "per_device_train_batch_size": 8 if trainer == "grpo" else 16},
            **{"num_iterations": 1 if trainer == "grpo" else 2, "beta": 0.1},
            "curriculum": {"seconds": [8], "success": 0.3, "window": 20},
        }
        if trainer == "grpo":
            options |= {"explore": 0.5, "warmup_steps": 4}
        rows = [{**row, "video": str(data / row["video"])} for row in read_rows(options["tasks"])]
        options["tasks"] = tmp_path / "tasks.jsonl"
        write_rows(options["tasks"], [{**row, "end": 8 + number % 2} for number, row in enumerate(rows)])
        command, options = grpo, GRPOOptions(**options, output=tmp_path)
    whole, killed = (options.model_copy(update={"output": tmp_path / name}) for name in ("whole", "killed"))

    assert in_a_process(command, whole) == 0
    for place in [("training_step", 3), ("_save_rng_state", 6), ("training_step", 7)]:
        assert in_a_process(command, killed, *place) == -signal.SIGKILL
        [checkpoint] = killed.output.glob("checkpoint-*")
        assert {"optimizer.pt", "rng_state.pth", "trainer_state.json"} <= {file.name for file in checkpoint.iterdir()}
    assert in_a_process(command, killed) == 0

    weights, logs = (
        [read(each.output / name) for each in (whole, killed)]
        for read, name in [(load_file, "adapter_model.safetensors"), (read_rows, "log.jsonl")]
    )
    torch.testing.assert_close(*weights, atol=0, rtol=0)
    first, second = ([(x["step"], x["loss"], x.get("stage")) for x in log[:-1]] for log in logs)
    assert first == second and logs[0][-1]["epoch"] == 2 and all(entry["grad_norm"] > 0 for entry in logs[0][:-1])
    assert {stage for *_, stage in first if stage} == (set() if trainer == "sft" else {1, 2})
