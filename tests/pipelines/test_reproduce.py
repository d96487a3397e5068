import functools
import json

from support import ROOT, scripted

from vsrl.agent import actor, roll_out
from vsrl.data_gen import GenerateOptions, generate
from vsrl.pipelines.reproduce.experiment import reproduce
from vsrl.pipelines.reproduce.plan import Plan
from vsrl.records import read_tasks
from vsrl.support.config import read_yaml


def test_the_shipped_plan_runs_whole_with_a_tiny_model(smolvlm, tmp_path, monkeypatch):
    engine = scripted(lambda row: [f"Answer: {row % 4 + 1}"])  # a random model would give nothing to keep
    monkeypatch.setattr(actor, "roll_out", functools.partial(roll_out, engine_class=engine))
    plan = read_yaml(ROOT / "recipes" / "reproduce.yaml") | {"model": smolvlm, "output": tmp_path, "seeds": [0, 1]}
    plan["generate"] |= {"families": ["count"], "train": 9, "validation": 3, "test": 6, "size": 128}
    plan["learn"]["grpo"] |= {"max_steps": 1, "per_device_train_batch_size": 4}
    plan["rft"] |= {"top_k": None}
    reproduce(Plan(**plan, controls=True))

    summary = json.loads((tmp_path / "summary.json").read_text())
    usual = {"vsrl_format", "sft", "grpo", "no_tools", "blank_frames"}
    assert set(summary["seed-1"]) == usual
    assert set(summary["seed-0"]) == {*usual, "uniform", "more_sft", "rft", *plan["ablations"]}
    assert summary["seed-0"]["uniform"]["mean_frames"] >= summary["seed-0"]["grpo"]["mean_frames"]
    assert (tmp_path / "seed-0" / "summary.png").exists()
    assert json.loads((tmp_path / "seed-0" / "no_exploration" / "options.json").read_text())["detours"] == 0
    first, second = ({path.read_bytes() for path in tmp_path.glob(f"seed-{n}/planted/videos/*")} for n in (0, 1))
    assert len(first) == len(second) == 6 and not first & second


def test_every_family_of_the_shipped_plan_can_be_planted_in_its_shortest_video(tmp_path):
    plan = read_yaml(ROOT / "recipes" / "reproduce.yaml")
    shortest = {"durations": [min(plan["generate"]["durations"])], "train": 15, "validation": 0, "test": 0, "size": 128}
    generate(GenerateOptions(**plan["generate"] | shortest, env=plan["learn"]["env"], output=tmp_path))
    assert {task.family for task in read_tasks(tmp_path / "train.jsonl")} == set(plan["generate"]["families"])
