import json
import subprocess
import sys

import pytest
import torch
from peft import PeftModel
from safetensors.torch import load_file
from support import ROOT, read_rows, vsrl
from transformers import AutoModelForImageTextToText, AutoProcessor

from vsrl.cli import COMMANDS
from vsrl.cli.flags import parse_options
from vsrl.importers import IMPORTERS
from vsrl.support.release import VERSION


def parse(name, *arguments):
    command = COMMANDS[name]
    return parse_options(name, "", command.options_class, command.positional, list(map(str, arguments)))


def test_each_family_goes_from_demonstrations_to_an_export(model, data, tmp_path, capsys):
    sft, grpo, export = (tmp_path / name for name in ("sft", "grpo", "export"))
    vsrl("sft", "--model", model, "--demonstrations", data / "demonstrations.jsonl", "--output", sft)
    vsrl("grpo", "--model", sft, "--tasks", data / "train.jsonl", "--output_dir", grpo, "--max_steps", 1)
    vsrl("export", "--model", grpo, "--output", export)

    assert load_file(export / "model.safetensors").keys() == load_file(f"{model}/model.safetensors").keys()
    inputs = AutoProcessor.from_pretrained(export)(text="Hello", return_tensors="pt")
    base = AutoModelForImageTextToText.from_pretrained(model)
    untrained, merged = base(**inputs).logits, AutoModelForImageTextToText.from_pretrained(export)(**inputs).logits
    torch.testing.assert_close(merged, PeftModel.from_pretrained(base, grpo)(**inputs).logits, atol=1e-4, rtol=0)
    assert (merged - untrained).abs().max() > 1e-2

    exactly = ["--dtype", "float32"]  # in 16 bits, a merged adapter is rounded and an unmerged one is not
    for folder in (grpo, export):
        tasks = ["--tasks", data / "test.jsonl", "--limit", 2]
        vsrl("eval", "--model", folder, *tasks, *exactly, "--output", folder / "eval")
    episodes = read_rows(export / "eval" / "episodes.jsonl")
    assert episodes == read_rows(grpo / "eval" / "episodes.jsonl")
    assert episodes[0]["environment"]["system_prompt"] == "Look."

    capsys.readouterr()
    task = episodes[0]["task"]
    vsrl("ask", export / "eval" / task["video"], task["question"], "--model", export, *exactly)
    *steps, last = capsys.readouterr().out.strip().split("\n\n")
    assert len(steps) == len(episodes[0]["steps"]) and last.startswith(("Answer: ", "No answer."))


def test_the_quickstart_skips_what_is_finished(tmp_path, capsys):
    vsrl("quickstart", "--smoke", "--output", tmp_path)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert {name: report["total"] for name, report in summary.items()} == dict.fromkeys(
        ["base", "uniform", "no_tools", "blank_frames", "sft", "grpo"], 6
    )
    assert "planted instances" in capsys.readouterr().out and (tmp_path / "episode.png").exists()
    told = {key for row in read_rows(tmp_path / "data" / "train.jsonl") for key in row}
    assert told == {"id", "video", "question", "answer", "vsrl_format"}
    (tmp_path / "eval" / "sft" / "report.json").unlink()
    vsrl("quickstart", "--smoke", "--output", tmp_path)
    said = capsys.readouterr().err.splitlines()
    assert [line.partition(" (")[0] for line in said if line[:2] == "==" and "finished" not in line] == [
        "== Evaluate: sft"
    ]
    with pytest.raises(SystemExit, match="holds work with train = 24"):
        vsrl("quickstart", "--output", tmp_path, "--model", tmp_path / "tiny")


@pytest.mark.parametrize(
    ("command", "recipe"),
    [
        ("generate", "data_gen/planted.yaml"),
        ("sft", "recipes/smolvlm2_sft.yaml"),
        ("rft", "recipes/smolvlm2_rft.yaml"),
        ("grpo", "recipes/smolvlm2_grpo.yaml"),
        *(("eval", f"eval/{name}.yaml") for name in ["planted", *IMPORTERS] if name != "longvt"),
    ],
)
def test_flags_override_a_shipped_recipe(command, recipe):
    flags = ["--model" if command == "eval" else "--env", "x", "--output", "elsewhere"]
    assert str(parse(command, "--config", ROOT / recipe, *flags).output) == "elsewhere"


def test_null_undoes_an_optional_setting_and_is_otherwise_text():
    recipe = ["generate", "--config", ROOT / "data_gen/footage.yaml", "--videos", "footage"]
    assert parse(*recipe).checker
    options = parse(*recipe, "--checker", "null", "--output", "null")
    assert (options.checker, str(options.output)) == (None, "null")


def test_accelerate_launches_the_recipes(smolvlm, data, tmp_path):
    for name, flags in [
        ("sft", ["--model", smolvlm, "--demonstrations", data / "demonstrations.jsonl"]),
        ("grpo", ["--model", tmp_path / "sft", "--tasks", data / "train.jsonl", "--gradient_accumulation_steps=1"]),
    ]:
        flags += ["--validation", data / "test.jsonl"]
        recipe = [ROOT / "recipes" / f"{name}.py", "--config", ROOT / "recipes" / f"smolvlm2_{name}.yaml"]
        launch = [sys.executable, "-m", "accelerate.commands.launch", "--num_processes=1"]
        subprocess.run([*launch, *recipe, *flags, "--output", tmp_path / name, "--max_steps=1"], check=True)
        assert read_rows(tmp_path / name / "log.jsonl")[0]["validation/failed"] == 0


def test_a_function_is_named_relative_to_its_yaml(tmp_path):
    (tmp_path / "grpo.yaml").write_text("tasks: t.jsonl\noutput: out\nrewards: {mine.py:brevity: 0.1}")
    assert parse("grpo", "--config", tmp_path / "grpo.yaml").rewards == {f"{tmp_path}/mine.py:brevity": 0.1}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["generate", "--output", "x", "--famlies", "read"], "did you mean '--families'"),
        (["generate", "--output", "x", "--families", "reed"], "did you mean 'read'"),
        (["generate", "--output", "x", "--train", "-1"], "train: .*greater than"),
        (["generate", "--config", "none.yaml"], "none.yaml: No such file"),
        (["eval", "--model", "m", "--output", "x"], "tasks: is required"),
        (["eval", "--model", "m", "--output", "x", "--tasks", "none.jsonl"], "none.jsonl: No such file"),
        (["export", "--model", "./none", "--output", "x"], "none: no such model folder"),
        (["ask", "none.mp4", "What?", "--model", "m"], "none.mp4: No such file"),
    ],
)
def test_a_mistake_gets_one_line(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match=message) as exit:
        vsrl(*arguments)
    assert "\n" not in exit.value.code


@pytest.mark.parametrize(
    "command", [[], ["learn"], ["quickstart"], ["grpo"], ["eval"], ["export"], ["import"], ["view"]]
)
def test_help_imports_no_torch(command):
    run = subprocess.run(
        [sys.executable, "-Ximporttime", "-m", "vsrl", *command, "--help"], capture_output=True, text=True
    )
    assert run.stdout.startswith("usage: vsrl") and " torch\n" not in run.stderr


def test_the_version_is_printed(capsys):
    with pytest.raises(SystemExit, match="0"):
        vsrl("--version")
    assert capsys.readouterr().out == f"vsrl {VERSION}\n"


def test_what_windows_lacks_is_not_needed_to_start():
    """This only takes the names away. No test has been run on Windows."""
    lines = (
        "import os, signal, sys, filelock, gymnasium, psutil, scipy.spatial, concurrent.futures.thread\n"
        "sys.modules.update(resource=None, fcntl=None, pwd=None, termios=None)\n"
        "del os.fork, os.register_at_fork, signal.SIGUSR1, signal.SIGKILL\n"
        "vars(os).pop('sched_getaffinity', None)\n"
        "import vsrl, vsrl.cli, vsrl.data_gen, vsrl.envs.adapters.gym\n"
        "vsrl.cli.main(['generate', '--help'])"
    )
    assert "usage:" in subprocess.check_output([sys.executable, "-c", lines], text=True)
