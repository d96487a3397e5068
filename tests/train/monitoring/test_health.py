from types import SimpleNamespace

import pytest
from support import read_rows
from train.one_step import one_step

from vsrl.records import read_episodes
from vsrl.train.monitoring.health import Alarms


@pytest.fixture
def options(smolvlm, tasks_file, tmp_path):
    return {
        **{"model": smolvlm, "tasks": tasks_file, "output": tmp_path, "max_steps": 1},
        **{"env": {"system_prompt": "Look.", "max_turn_tokens": 30, "max_steps": 3}, "num_generations": 2},
        **{"per_device_train_batch_size": 8},
    }


def test_a_run_logs_its_health_here_and_to_wandb(options, tasks_file, tmp_path, monkeypatch, capsys):
    wandb = pytest.importorskip("wandb")
    for name in ("DIR", "CACHE_DIR", "CONFIG_DIR", "DATA_DIR"):
        monkeypatch.setenv(f"WANDB_{name}", str(tmp_path))
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    more = {"report_to": "wandb", "validation": tasks_file, "curriculum": {"seconds": [99], "steps": 1}, "beta": 0.1}
    one_step(options | more | {"allow_shared_footage": True}, "fast")
    wandb.teardown()
    entry = read_rows(tmp_path / "log.jsonl")[0]
    expected = {  # of the eight scripts in one_step.py
        **{"accuracy": 5 / 8, "accuracy/length/up to 16s": 5 / 8, "groups/no_signal": 1 / 4, "stage": 1},
        **{"calls/seek": 7 / 8, "calls/zoom": 2 / 8, "calls/play": 0, "episodes/used_tools": 7 / 8},
        **{"episodes/invalid_turns": 1 / 20, "episodes/truncated": 0, "rewards/accuracy/mean": 5 / 8},
        **{"rewards/evidence/mean": None, "validation/accuracy": 0, "kl": 0},
    }
    assert {name: entry[name] for name in expected} == pytest.approx(expected, abs=1e-3) and entry["entropy"] > 0
    assert "right 62%" in capsys.readouterr().err
    assert [episode.answer for episode in read_episodes(tmp_path / "samples" / "step-1.jsonl")] == ["7", "1"]
    assert (tmp_path / "curves.png").exists() and len(list(tmp_path.glob("wandb/offline*/files/**/*.png"))) == 2
    assert b"groups/no_signal" in next(tmp_path.glob("wandb/offline*/*.wandb")).read_bytes()


@pytest.mark.parametrize("is_masked", [False, True])
def test_episodes_that_hit_the_turn_limit_can_be_masked(options, tmp_path, monkeypatch, is_masked):
    # No episode answers, and they differ in their rewards.
    monkeypatch.setattr("train.one_step.ROWS", [["Action: seek(3)"] * 4, ["Action: seek(99)"] * 4] * 4)
    one_step({**options, "mask_truncated_completions": is_masked}, "fast")
    entry = read_rows(tmp_path / "log.jsonl")[0]
    assert entry["episodes/truncated"] == 1 and (entry["grad_norm"] == 0) == is_masked


def warnings(tool_use, idle, has_tools=True):
    alarms = Alarms(has_tools)
    batches = zip(tool_use, idle, strict=True)
    return [
        x for a, b in batches for x in alarms.check({"accuracy": 0, "episodes/used_tools": a, "groups/no_signal": b})
    ]


def test_a_warning_is_given_once_when_things_go_wrong():
    assert warnings([0.9] * 20, [0.3, 0.3, 0.9, 0.3, 0.3] * 4) == warnings([0] * 9, [0] * 9, has_tools=False) == []
    [collapse] = warnings([0.9] * 5 + [0.1] * 15, [0] * 20)
    assert "Tool use has collapsed" in collapse
    first, second = warnings([1] * 24, ([0.75] * 6 + [0] * 6) * 2)
    assert "no signal" in first and "no signal" in second


@pytest.mark.parametrize(("mean", "batches"), [(0.3, 20), (0.1, 5)])
def test_a_tool_that_dies_out_is_named_once_and_one_that_suits_few_questions_is_not(mean, batches):
    alarms, usual = Alarms(has_tools=True), {"accuracy": 0.5, "episodes/used_tools": 1, "groups/no_signal": 0}
    calls = [{"calls/zoom": mean * (x < batches), "calls/scan": 0.5 * (x % 8 == 0), "calls/play": 0} for x in range(80)]
    [warning] = [said for each in calls for said in alarms.check(usual | each)]
    assert "The tool zoom has died out" in warning


def test_a_reward_that_never_varies_is_named_once():
    alarms = Alarms(has_tools=True)

    def batch(step):
        same = {"strict_format": 0.0, "overlap": None, "look_overlap": None, "by_batch": float(step)}
        return [[SimpleNamespace(scores=same | {"accuracy": right}) for right in (0.0, 1.0)]]

    said = [alarms.check_rewards(batch(step)) for step in range(12)]
    assert [len(each) for each in said] == [0, 0, 0, 0, 2, *[0] * 7]
    assert "strict_format has been 0" in said[4][0] and "look_overlap has not applied" in said[4][1]


def test_each_group_has_an_overview_of_its_own_length(options, monkeypatch):
    played = []
    monkeypatch.setattr("vsrl.train.rl.trainer.EpisodeTrainer._keep_samples", lambda _, groups: played.extend(groups))
    env = options["env"] | {"overview": {"min_frames": 0, "frames": 9, "size": 32}}
    one_step(options | {"env": env}, "fast")
    lengths = [{len(each.episode.opening.frames) for each in group.rollouts} for group in played]
    assert [len(each) for each in lengths] == [1] * 4 and len(set.union(*lengths)) > 1
