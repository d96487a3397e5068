"""Runs that end by the clock, keep their best checkpoint, or were begun by an earlier release."""

import itertools
import json
import shutil
import types

import pytest
import torch
from support import read_rows, weights

from vsrl import InputError
from vsrl.train import budget
from vsrl.train.base import PolicyTrainer
from vsrl.train.grpo import grpo
from vsrl.train.options import GRPOOptions, SFTOptions
from vsrl.train.sft import sft


@pytest.fixture
def imitation(smolvlm, data, tmp_path):
    return {
        "model": smolvlm,
        "demonstrations": data / "demonstrations.jsonl",
        "output": tmp_path,
        "learning_rate": 0.01,
    }


@pytest.fixture
def practice(smolvlm, tasks_file, tmp_path):
    env = {"system_prompt": "", "max_turn_tokens": 2, "max_steps": 0, "overview": {"frames": 0}}
    return {"model": smolvlm, "tasks": tasks_file, "output": tmp_path, "env": env, "learning_rate": 0.01}


def test_the_clock_ends_a_run_and_its_schedule_keeps_pace(imitation, tmp_path, monkeypatch):
    monkeypatch.setattr(budget, "time", types.SimpleNamespace(monotonic=itertools.count(0, 60).__next__))
    sft(SFTOptions(**imitation, max_steps=1000, minutes=4))
    steps = read_rows(tmp_path / "log.jsonl")[:-1]
    assert [entry["minutes"] for entry in steps] == [1, 2, 3, 4] and (tmp_path / "checkpoint-4").exists()
    rates = [entry["learning_rate"] for entry in steps]
    assert rates == sorted(rates, reverse=True) and 0 < rates[-1] <= 0.005


def test_the_best_checkpoint_outlasts_the_limit_and_is_the_result(imitation, tasks_file, tmp_path, monkeypatch):
    names = ("validation/accuracy", "validation/tool_calls")
    results = iter([(0.91, 2), (0.9, 1), (0.5, 0), (0.4, 1)])
    monkeypatch.setattr(PolicyTrainer, "_validate", lambda _: dict(zip(names, next(results), strict=True)))
    sft(SFTOptions(**imitation, validation=tasks_file, validation_steps=1, keep_best=True, save_total_limit=1))
    assert sorted(path.name for path in tmp_path.glob("checkpoint-*")) == ["checkpoint-2", "checkpoint-4"]
    torch.testing.assert_close(weights(tmp_path), weights(tmp_path / "checkpoint-2"), atol=0, rtol=0)


def test_no_update_of_grpo_has_a_learning_rate_of_zero(practice, tmp_path):
    grpo(GRPOOptions(**practice, max_steps=4, warmup_steps=2))
    rates = [entry["learning_rate"] for entry in read_rows(tmp_path / "log.jsonl")[:-1]]
    assert rates == pytest.approx([0.005, 0.01, 0.01, 0.005])


def test_a_run_from_before_the_newer_options_resumes(practice, tmp_path):
    options = GRPOOptions(**practice, max_steps=1)
    grpo(options)
    (tmp_path / "vsrl.json").unlink()
    newer = {"keep_best", "resample", "pass_rates"}
    for file, kept in [(tmp_path / "options.json", {"pass_rates"}), (tmp_path / "checkpoint-1/curriculum.json", set())]:
        file.write_text(json.dumps({x: y for x, y in json.loads(file.read_text()).items() if x not in newer - kept}))
    shutil.rmtree(tmp_path / ".vsrl")
    with pytest.raises(InputError, match="resample = 0"):
        grpo(options.model_copy(update={"resample": 1}))
    grpo(options)
    assert (tmp_path / "vsrl.json").exists()
