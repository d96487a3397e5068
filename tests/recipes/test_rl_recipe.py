import runpy

from support import ROOT

from vsrl.support import read_json, read_yaml

RUN = runpy.run_path(str(ROOT / "recipes" / "rl.py"))["run"]
RECIPE = read_yaml(ROOT / "recipes" / "rl.yaml")


def test_the_shipped_recipe_runs_with_a_tiny_model_and_another_run_shares_its_cold_start(smolvlm, tmp_path):
    recipe = RECIPE | {"model": smolvlm, "output": tmp_path}
    recipe["generate"] = RECIPE["generate"] | {"train": 8, "validation": 0, "test": 4, "size": 128}
    recipe["sft"] = RECIPE["sft"] | {"max_steps": 1}
    recipe["grpo"] = RECIPE["grpo"] | {"max_steps": 2, "max_completion_length": 4}
    recipe["grpo"] |= {"warmup_steps": 0, "lr_scheduler_kwargs": {"num_decay_steps": 1}}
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
