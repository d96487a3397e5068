import runpy

from support import ROOT

from vsrl.data_gen import GenerateOptions, generate
from vsrl.records import read_tasks
from vsrl.support import read_json, read_yaml


def test_the_shipped_plan_runs_whole_with_a_tiny_model(smolvlm, tmp_path):
    plan = read_yaml(ROOT / "recipes" / "reproduce.yaml") | {"model": smolvlm, "output": tmp_path, "seeds": [0, 1]}
    plan["generate"] |= {"families": ["read"], "train": 3, "validation": 3, "test": 3, "size": 128}
    plan["learn"]["grpo"] |= {"max_steps": 1, "gradient_accumulation_steps": 1}
    plan["learn"] |= {"search": {"looks": 1, "calls": 2}}
    plan["learn"]["env"] |= {"max_turn_tokens": 4}
    runpy.run_path(str(ROOT / "recipes" / "reproduce.py"))["reproduce"](plan | {"controls": True})

    summary = read_json(tmp_path / "summary.json")
    assert set(summary["seed-0"]) - set(summary["seed-1"]) == set(plan["ablations"]) and "grpo" in summary["seed-1"]
    assert read_json(tmp_path / "seed-0/explore/grpo/options.json")["explore"] == 0.5
    first, second = ({path.read_bytes() for path in tmp_path.glob(f"seed-{n}/planted/videos/*")} for n in (0, 1))
    assert len(first) == len(second) == 3 and not first & second


def test_every_family_of_the_shipped_plan_can_be_planted_in_its_shortest_video(tmp_path):
    plan = read_yaml(ROOT / "recipes" / "reproduce.yaml")
    shortest = {"durations": [min(plan["generate"]["durations"])], "train": 15, "validation": 0, "test": 0, "size": 128}
    generate(GenerateOptions(**plan["generate"] | shortest, env=plan["learn"]["env"], output=tmp_path))
    assert {task.family for task in read_tasks(tmp_path / "train.jsonl")} == set(plan["generate"]["families"])
