import functools
import json

import pytest
import torch
from safetensors.torch import load_file
from support import read_rows, scripted, write_rows

from vsrl import InputError
from vsrl.agent import actor, roll_out, seen_by
from vsrl.records import read_episodes, read_tasks, write_tasks
from vsrl.train.options import RFTOptions
from vsrl.train.pass_rates import without_settled
from vsrl.train.rft import rft

SAMPLES = [
    ["Action: seek(5)", "Answer: 7"],
    ["Thought: Hm.\nAction: seek(5)", "Answer: 7"],  # a duplicate
    ["Action: seek(5.2)", "Answer: 7"],
    ["Action: seek(5.4)", "Answer: 7"],  # one too many
    ["Action: seek(1)", "Action: seek(5)", "Answer: 7"],  # wasteful
    ["Action: seek(99)", "Action: seek(5)", "Answer: 7"],  # invalid
    ["Answer: 7"],  # lucky
    ["Action: seek(5)", "Answer: 1"],
]


@pytest.fixture
def options(smolvlm, video, tmp_path, monkeypatch):
    engine = scripted(lambda row: SAMPLES[row % len(SAMPLES)])
    monkeypatch.setattr(actor, "roll_out", functools.partial(roll_out, engine_class=engine))
    row = {"video": str(video), "question": "What?", "evidence": [{"start": 4.5, "end": 5.5}]}
    rows = [{**row, "id": "some", "answer": "7"}, {**row, "id": "never", "answer": "3"}]
    tasks = write_rows(tmp_path / "tasks.jsonl", [*rows, {**row, "id": "broken", "answer": "7", "video": "none.mp4"}])
    env = {"system_prompt": "Look.", "max_turn_tokens": 32}
    return {
        "model": smolvlm,
        "tasks": tasks,
        "env": env,
        "keep": 2,
        "top_k": None,
        "sampling_batch_size": 8,
        "bf16": False,
    }


def test_it_keeps_the_right_valid_and_economical_episodes_once(options, tmp_path):
    rft(RFTOptions(**options, output=tmp_path / "run"))
    [report] = json.loads((tmp_path / "run" / "report.json").read_text())["rounds"]
    assert (report["pass@1"], report["pass@k"], report["yield"]) == (7 / 16, 1 / 2, 2 / 24)
    assert report["dropped"] == dict.fromkeys(["duplicate", "surplus", "wasteful", "invalid", "lucky"], 1) | {
        "wrong": 9,
        "failed": 8,
    }
    kept = read_episodes(tmp_path / "run" / "round-1" / "kept.jsonl")
    assert [episode.steps[0].arguments["time"] for episode in kept] == [5, 5.2]
    weights = load_file(tmp_path / "run" / "adapter_model.safetensors")
    assert all(weight.any() for name, weight in weights.items() if "lora_B" in name)
    left = without_settled(read_tasks(options["tasks"]), tmp_path / "run" / "pass_rates.jsonl")
    assert [task.id for task in left] == ["some", "broken"]
    with pytest.raises(InputError, match="pass --overwrite"):
        rft(RFTOptions(**options, output=tmp_path / "run"))


def test_the_adapter_knows_its_footage_and_has_seen_none_of_the_test(options, data, task, tmp_path):
    shown = [episode.task for episode in read_episodes(data / "demonstrations.jsonl")]
    held_out = [each for each in shown if each.video == shown[0].video]
    write_tasks(tmp_path / "test.jsonl", held_out)  # beside the tasks, and not beside the demonstrations
    rft(RFTOptions(**options, demonstrations=data / "demonstrations.jsonl", output=tmp_path / "run", max_steps=1))
    seen = [task, *(each for each in shown if each not in held_out)]
    assert len(seen) > 1 and seen_by(str(tmp_path / "run"), [*seen, *held_out]) == seen


def test_it_repeats_and_resumes(options, tmp_path, monkeypatch):
    rft(RFTOptions(**options, rounds=2, output=tmp_path / "whole"))
    rollout, batches = actor.LocalActor.rollout, []

    def counted(self, tasks, *rest):
        batches.append(tasks[0].id)
        if len(batches) == 5:
            raise KeyboardInterrupt
        return rollout(self, tasks, *rest)

    monkeypatch.setattr(actor.LocalActor, "rollout", counted)
    with pytest.raises(KeyboardInterrupt):
        rft(RFTOptions(**options, rounds=2, output=tmp_path / "stopped"))
    with pytest.raises(InputError, match="keep = 2"):
        rft(RFTOptions(**{**options, "keep": 1}, rounds=2, output=tmp_path / "stopped"))
    rft(RFTOptions(**options, rounds=2, output=tmp_path / "stopped"))
    assert len(batches) == 8  # three a round, the one that was stopped, and the failed one again
    first, whole, resumed = (
        load_file(tmp_path / folder / "adapter_model.safetensors")
        for folder in ("whole/round-1/adapter", "whole", "stopped")
    )
    torch.testing.assert_close(resumed, whole, atol=0, rtol=0)
    assert not any(torch.equal(first[name], whole[name]) for name in whole)


def test_nothing_to_keep_is_explained(options, tmp_path):
    tasks = write_rows(tmp_path / "hard.jsonl", read_rows(options["tasks"])[1:2])
    with pytest.raises(InputError, match="no sampled episode is right"):
        rft(RFTOptions(**{**options, "tasks": tasks}, output=tmp_path / "run"))


def test_tasks_that_are_all_solved_are_not_called_wrong(options, tmp_path, monkeypatch):
    monkeypatch.setattr(actor, "roll_out", functools.partial(roll_out, engine_class=scripted(lambda row: SAMPLES[0])))
    with pytest.raises(InputError, match="always solved"):
        rft(RFTOptions(**options, skip_solved=True, output=tmp_path / "run"))
