"""What a release stored still opens, and what its manual told users to write still works. write.py made the files."""

import json
import re
import runpy
import shutil
from pathlib import Path
from pkgutil import resolve_name

import gymnasium
import pytest
import torch
from stand_ins import calls
from support import read_rows, replayed, weights
from support import vsrl as command

import vsrl
from vsrl.agent import seen_by
from vsrl.cli import COMMANDS
from vsrl.data_gen.planted.families import FAMILIES
from vsrl.envs import load_settings
from vsrl.importers import IMPORTERS
from vsrl.tools.tool import BUILT_IN
from vsrl.train.trl_config import trl_config

HERE = Path(__file__).parent
RELEASES = sorted(path.parent for path in HERE.glob("*/surface.json"))
TRUST = "--trust-remote-code"
# CHANGELOG.md has the upgrade steps.
IMPORTS_GIVEN_UP = {"from vsrl.cli import REPRODUCE, run", "from vsrl.cli import NEEDLES, run"}
OPTIONS_GIVEN_UP = {"grpo": {"imitation", "detours", "analogies", "replays", "focus", "demonstrations", "likelihood"}}
OPTIONS_GIVEN_UP["grpo"] |= {"branching"}
OPTIONS_GIVEN_UP["export"] = {"share_constants"}
EXPERIMENTS = {"recipes/reproduce.yaml", "recipes/needles.yaml"}  # which only a release's own code runs


def upgraded(code):
    return re.sub(r"vsrl\.data_gen\.(families|scene)\b", r"vsrl.data_gen.planted.\1", code)


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def surface(request, smolvlm, tmp_path, monkeypatch):
    """With the release's files in the working directory."""
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)
    for path in [*tmp_path.rglob("*.json"), *tmp_path.rglob("*.jsonl")]:
        path.write_text(path.read_text().replace("@FOLDER@", str(tmp_path)))
    shutil.copytree(smolvlm, tmp_path / "base")
    shutil.copy(tmp_path / "base" / "model.safetensors", tmp_path / "merged-export")
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("surface.json").read_text())


def released_command(output):
    [line] = [line for line in runpy.run_path(str(HERE / "write.py"))["COMMAND_LINES"] if f"--output {output} " in line]
    return line.split()


def test_its_imports_work(surface, monkeypatch):
    for line in set(surface["imports"]) - IMPORTS_GIVEN_UP:
        exec(upgraded(line), {})
    assert all(resolve_name(f"{module}:{name}") for module, names in surface["names"].items() for name in names)
    monkeypatch.setitem(FAMILIES, "size", None)  # so that it is removed again
    exec(upgraded(surface["family_example"]), {})
    assert {task.family for task in vsrl.read_tasks("runs/sizes/train.jsonl")} == {"size"}


def test_its_commands_and_keys_are_known(surface):
    for name, options in surface["options"].items():
        assert set(options) - OPTIONS_GIVEN_UP.get(name, set()) <= set(COMMANDS[name].options_class.model_fields)
        assert list(COMMANDS[name].positional) in (surface["positional"][name], [*surface["positional"][name], "more"])
    assert load_settings(surface["env"]) == load_settings(None)
    assert all(options.items() <= BUILT_IN[name][1].items() for name, options in surface["tools"].items())
    assert set(surface["importers"]) <= set(IMPORTERS) and set(surface["families"]) <= set(FAMILIES)


def test_its_yaml_files_are_accepted(surface):
    required = {"generate": {"videos": "."}, "eval": {"model": "m"}}
    for file, values in surface["configs"].items():
        top = file.partition("/")[0]
        if top == "envs":
            assert load_settings(values).tools
        elif top != "recipes":
            name = "generate" if top == "data_gen" else "eval"
            assert COMMANDS[name].options_class(**required[name] | values).output
        elif file not in EXPERIMENTS:
            name = next((name for name in ("rft", "grpo") if name in file), "sft")
            values = {key: value for key, value in values.items() if key not in OPTIONS_GIVEN_UP.get(name, ())}
            options = COMMANDS[name].options_class(**values | {"use_cpu": True, "bf16": False, "dry_run": True})
            config = resolve_name("trl:GRPOConfig" if name == "grpo" else "trl:SFTConfig")
            assert trl_config(config, options.model_copy(update={"dry_run_processes": 8}), {}).output_dir


def test_its_tasks_and_episodes_open_whole(surface):
    tasks, episodes = vsrl.read_tasks("data/train.jsonl"), vsrl.read_episodes("data/demonstrations.jsonl")
    assert len(tasks) == 3 and all(task.evidence and task.background == "drawn" for task in tasks)
    assert sorted(episode.task.id for episode in episodes) == sorted(task.id for task in tasks)
    assert all(replayed(episode) == episode for episode in episodes)


def test_its_index_is_read_and_not_made_again(surface, stand_ins):
    command("index", "data/test.jsonl", "--env", "memory.yaml")
    env = gymnasium.make("vsrl/VideoQA-v0", tasks="data/test.jsonl", config="memory.yaml")
    env.reset()
    assert "nothing" in env.step("Action: captions(0, 8)")[0]["text"] and not calls["observe"] and not calls["detect"]


def test_its_evaluation_is_scored_compared_and_viewed(surface, capsys):
    before = json.loads(Path("eval/report.json").read_text())
    after = vsrl.score(predictions="eval/episodes.jsonl", output="again")
    assert all(after[key] == before[key] for key in ("total", "correct", "stops", "mean_frames", "mean_tokens"))
    command("compare", "eval", "again")
    assert "+0.0 points" in capsys.readouterr().out and "test-00000" in vsrl.view(".").read_text()


@pytest.mark.parametrize("model", ["sft", "sft/checkpoint-1", "adapter-export", "merged-export"])
def test_its_models_play_in_their_own_environment(surface, model):
    episode = vsrl.Agent(model, trust_remote_code=True).ask("data/videos/test-00000.mp4", "What?")
    assert seen_by(model, vsrl.read_tasks("data/test.jsonl")) == []
    assert episode.steps and list(episode.environment["tools"])[-1].endswith("mine.py:level")


@pytest.mark.parametrize("run", ["sft", "grpo"])
def test_its_checkpoints_resume(surface, run, capsys):
    finished = weights(run)
    Path(run, "vsrl.json").unlink()
    command(*released_command(run), TRUST)
    assert f"Resuming from {run}/checkpoint-1" in capsys.readouterr().err
    assert [row["step"] for row in read_rows(Path(run, "log.jsonl"))] == [1, 2, 2]
    torch.testing.assert_close(weights(run), finished, atol=1e-3, rtol=0)


def test_its_evaluation_is_kept_but_not_given_as_todays(surface):
    before, line = Path("eval/report.json").read_text(), [*released_command("eval"), TRUST]
    with pytest.raises(SystemExit, match="--overwrite"):
        command(*line)
    assert Path("eval/report.json").read_text() == before
    command(*line, "--overwrite")


@pytest.mark.parametrize("surface", [path for path in RELEASES if (path / "half-data").exists()], indirect=True)
def test_its_unfinished_data_is_finished(surface):
    made = {path: path.stat().st_mtime_ns for path in Path("half-data/videos").iterdir()}
    command(*released_command("half-data"), "--shard", 1)
    assert len(vsrl.read_tasks("half-data/train.jsonl")) == 6
    assert made and all(path.stat().st_mtime_ns == time for path, time in made.items())
