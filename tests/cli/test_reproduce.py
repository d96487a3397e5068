import functools
import json

from support import ROOT, read_rows, scripted

from vsrl.agent import player, roll_out
from vsrl.cli.reproduce.experiment import reproduce
from vsrl.cli.reproduce.plan import Plan
from vsrl.config import read_yaml


def test_the_shipped_plan_runs_whole_with_a_tiny_model(smolvlm, tmp_path, monkeypatch):
    sampler = scripted(lambda row: [f"Answer: {row % 4 + 1}"])  # a random model would give nothing to keep
    monkeypatch.setattr(player, "roll_out", functools.partial(roll_out, sampler_class=sampler))
    plan = read_yaml(ROOT / "recipes" / "reproduce.yaml") | {"model": smolvlm, "output": tmp_path}
    plan["env"] |= {"system_prompt": "Look.", "max_turn_tokens": 12, "max_steps": 1}
    plan["generate"] |= {"families": ["count"], "train": 9, "validation": 3, "test": 6}
    plan["demonstrated"] = {"families": ["read"], "train": 4}
    for cycle in plan["sft"]:
        cycle |= {"num_train_epochs": 2, "save_steps": 1, "validation_steps": 1}
    plan["rft"] |= {"tasks_per_round": 6, "top_k": None}
    plan["fresh"] |= {"count": 4, "max_steps": 1}
    for section in (plan["grpo"], *plan["ablations"].values()):
        section |= {"max_steps": 1, "gradient_accumulation_steps": 1}
    reproduce(Plan(**plan, controls=True))

    summary = json.loads((tmp_path / "summary.json").read_text())
    assert list(summary) == ["uniform", "sft", "rft", "grpo", "fresh_demonstrations", *plan["ablations"]]
    assert summary["uniform"]["mean_frames"] >= summary["grpo"]["mean_frames"] and (tmp_path / "summary.png").exists()
    practice, test = (read_rows(tmp_path / "data" / f"{name}.jsonl") for name in ("answers_only", "test"))
    assert not any("evidence" in row for row in practice)
    demonstrations = read_rows(tmp_path / "data" / "demonstrated" / "demonstrations.jsonl")
    assert [row["task"]["family"] for row in demonstrations] == ["read"] * 4
    seen, unseen = ({(tmp_path / "data" / row["video"]).read_bytes() for row in rows} for rows in (practice, test))
    assert not seen & unseen
