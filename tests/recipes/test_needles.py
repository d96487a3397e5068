import runpy

import pytest
from stand_ins import MODELS
from support import ROOT

import vsrl
from vsrl.support import read_json, read_yaml

RECIPE = runpy.run_path(str(ROOT / "recipes" / "needles.py"))
PLAN = read_yaml(ROOT / "recipes" / "needles.yaml")


def test_the_shipped_plan_runs_whole_with_a_tiny_model_and_resumes(smolvlm, stand_ins, tmp_path):
    drawn = vsrl.generate(output=tmp_path / "drawn", families=["steady"], train=3, validation=0, test=0, size=128)
    plan = PLAN | {"model": smolvlm, "output": tmp_path, "videos": drawn / "videos"}
    plan["env"] = PLAN["env"] | {"perception": MODELS, "max_turn_tokens": 4, "max_steps": 3}
    plan["needles"] = PLAN["needles"] | {"size": 128}
    plan["short_videos"] = PLAN["short_videos"] | {"train": 8, "validation": 2, "durations": [44]}
    plan["long_videos"] = PLAN["long_videos"] | {"test": 3, "durations": [120]}
    grpo = PLAN["learn"]["grpo"] | {"max_steps": 1, "gradient_accumulation_steps": 1}
    plan["learn"] = PLAN["learn"] | {"search": {"rounds": 1, "looks": 1}, "sft": {"max_steps": 2}, "grpo": grpo}
    RECIPE["needles"](plan)
    summary = read_json(tmp_path / "summary.json")
    assert {row: summary[row]["total"] for row in ("sft", "grpo", "fixed")} == {"sft": 3, "grpo": 3, "fixed": 3}
    assert summary["fixed"]["mean_frames"] == 1
    backgrounds = [
        {x.background for x in vsrl.read_tasks(tmp_path / f"learn/data/{split}.jsonl")}
        for split in ("validation", "test")
    ]
    assert backgrounds[1] == {"train-00002.mp4"} and backgrounds[0] < {"train-00000.mp4", "train-00001.mp4"}
    adapters = [tmp_path / name / "adapter_model.safetensors" for name in ("learn/grpo", "fixed/sft")]
    trained = [path.stat().st_mtime_ns for path in adapters]
    RECIPE["needles"](plan)
    assert [path.stat().st_mtime_ns for path in adapters] == trained


def test_it_asks_for_footage(tmp_path):
    with pytest.raises(SystemExit, match="needs at least three videos"):
        RECIPE["needles"](PLAN | {"output": tmp_path, "videos": tmp_path})
