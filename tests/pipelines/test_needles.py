from stand_ins import MODELS
from support import ROOT

from vsrl import read_tasks
from vsrl.pipelines.needles.experiment import ROWS, needles
from vsrl.pipelines.needles.plan import Plan
from vsrl.support import read_json, read_yaml


def test_the_shipped_plan_runs_whole_with_a_tiny_model_and_resumes(smolvlm, stand_ins, tmp_path):
    plan = read_yaml(ROOT / "recipes" / "needles.yaml") | {"model": smolvlm, "output": tmp_path, "windows": [30]}
    plan["env"] |= {"perception": MODELS, "max_turn_tokens": 4, "max_steps": 3}
    plan["short_videos"] |= {"train": 16, "validation": 2, "size": 128}
    plan["long_videos"] |= {"test": 3, "durations": [120], "size": 128}
    plan["grpo"] |= {"max_steps": 1, "gradient_accumulation_steps": 1}
    plan["even_frames"] = 2
    needles(Plan(**plan))
    summary = read_json(tmp_path / "summary.json")
    assert all(summary[row]["breakdowns"]["family"].keys() == {"30 s", "2 min"} for row in ROWS)
    assert summary["uniform"]["mean_frames"] == 2 and (tmp_path / "by_length.png").exists()
    for task in read_tasks(tmp_path / "data" / "test.jsonl"):
        assert 0 <= task.evidence[0].start < task.evidence[0].end <= task.end - task.start
    trained = (tmp_path / "grpo" / "adapter_model.safetensors").stat().st_mtime_ns
    needles(Plan(**plan))
    assert (tmp_path / "grpo" / "adapter_model.safetensors").stat().st_mtime_ns == trained
