import pytest
import torch
from support import read_rows, weights, write_rows
from train.one_step import ONE_STEP, one_step

from vsrl.train.grpo import grpo
from vsrl.train.options import GRPOOptions


@pytest.fixture(scope="module", params=["smolvlm", "qwen3_vl"])
def options(request, adapters, tasks_file):
    return {**ONE_STEP, "model": adapters[request.param], "tasks": tasks_file}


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


@pytest.mark.parametrize(("tokens", "joined"), [(1, 1), (100_000, 4)])
def test_micro_batches_are_joined_while_they_fit(options, plain_update, tmp_path, tokens, joined):
    assert one_step({**options, "micro_batch_tokens": tokens, "output": tmp_path}, "fast")._joined == joined
    torch.testing.assert_close(weights(tmp_path), plain_update, atol=2e-6, rtol=1e-4)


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
