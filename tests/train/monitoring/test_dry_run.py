import re
import shutil

import pytest
from pipelines.test_choices import configured
from support import ROOT, read_rows, vsrl, write_rows

from vsrl.agent import Prompter
from vsrl.envs import EnvSettings, EnvSetup
from vsrl.models.loading import load_architecture
from vsrl.records import read_episodes
from vsrl.train.hardware import Hardware
from vsrl.train.monitoring import dry_run
from vsrl.video import frames


@pytest.fixture
def weightless(tiny_models, tmp_path):
    return shutil.copytree(tiny_models / "qwen3_vl", tmp_path / "model", ignore=shutil.ignore_patterns("*.safetensors"))


@pytest.mark.parametrize("recipe", sorted((ROOT / "recipes" / "qwen3_vl").iterdir()), ids=lambda path: path.stem)
def test_each_gpu_recipe_passes_with_no_weights(recipe, weightless, data, tmp_path, capsys):
    command, _, where = recipe.stem.partition("_")
    inputs = (
        ["--demonstrations", data / "demonstrations.jsonl"] if command == "sft" else ["--tasks", data / "train.jsonl"]
    )
    flags = ["--model", weightless, "--validation", data / "test.jsonl", "--output", tmp_path / "run", "--dry-run"]
    processes = {"one_gpu": 1, "many_nodes": 32}.get(where, 8)
    vsrl(command, "--config", recipe, *inputs, *flags, "--dry-run-processes", processes)
    printed = capsys.readouterr().out
    assert f"x {processes} process" in printed and "GB at the peak" in printed and not (tmp_path / "run").exists()
    if groups := re.search(r"A step has (\d+) groups", recipe.read_text()):
        assert f"A step has {8 * int(groups[1])} episodes" in printed


def test_it_counts_the_tokens_that_training_would_see(weightless, data, tmp_path, capsys):
    vsrl(
        "sft",
        "--model",
        weightless,
        "--demonstrations",
        data / "demonstrations.jsonl",
        "--output",
        tmp_path / "run",
        "--dry-run",
    )
    episodes = read_episodes(data / "demonstrations.jsonl")
    settings = EnvSettings(**episodes[0].environment, frames_as_video=True)
    prompter = Prompter(load_architecture(str(weightless)), EnvSetup(settings))
    assert f"{max(len(prompter.replay(each).tokens) for each in episodes)} at most" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("flags", "other", "message"),
    [
        (
            ["--num_generations=8", "--per_device_train_batch_size=3", "--dry-run-processes=4"],
            None,
            r"\(12\).*divisible",
        ),
        (["--num_generation=8"], None, "did you mean 'num_generations'"),
        ([], "none.mp4", "1 of the 2 videos cannot be read: .*none.mp4"),
        (["--env", "{max_context_tokens: 100}"], None, "the context holds 100"),
    ],
)
def test_it_finds_mistakes(weightless, tasks_file, tmp_path, flags, other, message):
    first, second, *_ = ({**row, "video": str(tasks_file.with_name(row["video"]))} for row in read_rows(tasks_file))
    tasks = write_rows(tmp_path / "tasks.jsonl", [first, {**second, "video": other or second["video"]}])
    with pytest.raises(SystemExit, match=message):
        vsrl("grpo", "--model", weightless, "--tasks", tasks, "--output", tmp_path / "run", "--dry-run", *flags)


def test_on_a_login_node_it_is_for_gpus_that_vllm_shares(tiny_models, tasks_file, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("torch.cpu._is_avx512_bf16_supported", lambda: False)
    monkeypatch.setattr("vsrl.train.hardware.own_gpu", lambda: 1)  # the login node's says nothing of the job's
    flags = ["--model", configured(8, tiny_models, tmp_path / "model"), "--tasks", tasks_file, "--vllm", "env"]
    vsrl("grpo", *flags, "--output", tmp_path / "run", "--dry-run", "--dry-run-processes", 8, "--dry-run-gpu-gb", 80)
    printed = capsys.readouterr().out
    parts = {name: float(size) for size, name in re.findall(r"([\d.]+) GB  (.+),", printed)}
    assert "8 x 80 GB of GPU, in bfloat16" in printed and "the program itself" not in parts
    assert parts["weights"] == pytest.approx(17.5, abs=0.5)
    assert parts["vLLM asleep"] + parts["the rest of vLLM"] == pytest.approx(38, abs=1)


def test_several_processes_have_gpus_unless_they_are_told_to_use_the_cpu():
    assert Hardware.of(8).gpu_bytes and not Hardware.of(8, use_cpu=True).gpu_bytes


def test_it_decodes_one_frame_of_a_long_overview(weightless, tasks_file, tmp_path, capsys, monkeypatch):
    def tokens():
        flags = ["--model", weightless, "--tasks", tasks_file, "--env", "{overview: {frames: 64, size: 96}}"]
        vsrl("grpo", *flags, "--output", tmp_path / "run", "--dry-run")
        return re.search("Tokens of the prompt.*", capsys.readouterr().out)[0]

    decoded, render = [], frames.render
    monkeypatch.setattr(frames, "render", lambda frame: decoded.append(frame) or render(frame))
    counted = tokens()
    assert len(set(decoded)) == 1
    monkeypatch.setattr(dry_run, "_of_the_same_shapes", frames.render_all)
    assert tokens() == counted and len(set(decoded)) == 64
