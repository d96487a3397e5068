import runpy

import pytest
from stand_ins import MODELS, write_scene
from support import ROOT

import vsrl
from vsrl.support import read_json

RECIPE = runpy.run_path(str(ROOT / "recipes" / "agents.py"))


@pytest.mark.parametrize("agent", ["videoagent", "videoseeker"])
def test_an_agent_is_trained_and_set_beside_its_control(agent, smolvlm, stand_ins, tmp_path):
    for place, split in enumerate(RECIPE["SPLITS"], start=1):
        shown = {"green": (place / 4, 0.2), "red": (place / 4, 0.7)}
        write_scene(tmp_path / f"{split}.mp4", 30, 5 * place, lambda time, shown=shown: shown)
        rows = [f"{split}.mp4,What is at {n}s?,{answer}" for n, answer in enumerate(["red", "green", "1s to 2s"] * 4)]
        (tmp_path / f"{split}.csv").write_text("\n".join(["video,question,answer", *rows]))
    quick = {"search": {"looks": 1, "calls": 2}, "sft": {"max_steps": 1}, "grpo": {"max_steps": 1, "batch": 4}}
    RECIPE["train"](agent, tmp_path, tmp_path / "run", model=smolvlm, perception=MODELS, **quick)
    tasks, summary = vsrl.read_tasks(tmp_path / "run" / "test.jsonl"), read_json(tmp_path / "run" / "summary.json")
    assert {task.answer for task in tasks} == ({"red", "green"} if agent == "videoagent" else {"car", "person"})
    assert summary["sft"]["total"] == summary["no_tools"]["total"] == len(tasks)
    assert "An example" not in (tmp_path / "run" / "learn" / "export" / "vsrl.json").read_text()
