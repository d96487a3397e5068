import re
import runpy
from pathlib import Path

import pytest
import yaml
from support import ROOT, read_rows

from vsrl import InputError
from vsrl.support import read_json, read_yaml

RUN = runpy.run_path(str(ROOT / "recipes" / "rl.py"))["run"]
RECIPE = read_yaml(ROOT / "recipes" / "rl.yaml")


def small(smolvlm, tmp_path):
    recipe = RECIPE | {"model": smolvlm, "output": tmp_path}
    recipe["generate"] = RECIPE["generate"] | {"train": 8, "validation": 0, "test": 4, "size": 128}
    recipe["sft"] = RECIPE["sft"] | {"max_steps": 1}
    recipe["grpo"] = RECIPE["grpo"] | {"max_steps": 2, "max_completion_length": 4}
    recipe["grpo"] |= {"warmup_steps": 0, "lr_scheduler_kwargs": {"num_decay_steps": 1}}
    return recipe


def test_the_shipped_recipe_runs_with_a_tiny_model_and_another_run_shares_its_cold_start(smolvlm, tmp_path):
    recipe = small(smolvlm, tmp_path)
    RUN(recipe, "grpo")
    trained = (tmp_path / "sft" / "adapter_model.safetensors").stat().st_mtime_ns
    RUN(recipe | {"grpo": recipe["grpo"] | {"max_steps": 1}}, "short")
    summary = read_json(tmp_path / "summary.json")
    assert {row: each.get("episodes_trained") for row, each in summary.items()} == {
        "sft": None,
        "grpo": 64,
        "short": 32,
    }
    assert (tmp_path / "sft" / "adapter_model.safetensors").stat().st_mtime_ns == trained
    assert "evidence" not in (tmp_path / "data" / "sft.jsonl").read_text()


def test_the_manuals_reward_trains_and_an_edit_never_gets_the_old_result(smolvlm, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs" / "rl.md").read_text()
    code, rewards = re.search(r"# mine.py\n(.*?)```.*?(rewards: \{.*?\})", page, re.DOTALL).groups()
    Path("mine.py").write_text(code)
    recipe = small(smolvlm, tmp_path)
    recipe["grpo"] |= yaml.safe_load(rewards) | {"max_steps": 1}
    assert RUN(recipe, "mine") == RUN(recipe, "mine")

    Path("mine.py").write_text("def one_call(task, episode):\n    return 7\n")
    with pytest.raises(InputError, match="another version of the code of one_call"):
        RUN(recipe, "mine")
    RUN(recipe, "mine", overwrite=True)
    assert read_rows(tmp_path / "mine" / "log.jsonl")[0]["rewards/one_call/mean"] == 7
