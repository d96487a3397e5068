import runpy

from stand_ins import MODELS
from support import ROOT

from vsrl import read_episodes
from vsrl.support import read_json, read_yaml


def test_the_shipped_plan_runs_whole_with_a_tiny_model_and_resumes(smolvlm, stand_ins, tmp_path):
    recipe = runpy.run_path(str(ROOT / "recipes" / "needles.py"))
    plan = read_yaml(ROOT / "recipes" / "needles.yaml") | {"model": smolvlm, "output": tmp_path, "windows": [30]}
    plan["env"] |= {"perception": MODELS, "max_turn_tokens": 4, "max_steps": 3}
    plan["short_videos"] |= {"train": 16, "validation": 2, "size": 128}
    plan["long_videos"] |= {"test": 3, "durations": [120], "size": 128}
    plan["grpo"] |= {"max_steps": 1, "gradient_accumulation_steps": 1}
    plan["even_frames"] = 2
    recipe["needles"](plan)
    summary = read_json(tmp_path / "summary.json")
    assert all(summary[row]["breakdowns"]["family"].keys() == {"30 s", "120 s"} for row in recipe["ROWS"])
    assert summary["uniform"]["mean_frames"] == 2 and (tmp_path / "by_length.png").exists()
    assert {episode.duration for episode in read_episodes(tmp_path / "eval/sft/episodes.jsonl")} == {30, 120}
    trained = (tmp_path / "grpo" / "adapter_model.safetensors").stat().st_mtime_ns
    recipe["needles"](plan)
    assert (tmp_path / "grpo" / "adapter_model.safetensors").stat().st_mtime_ns == trained
