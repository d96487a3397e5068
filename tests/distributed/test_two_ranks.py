"""Two real processes on the CPU, launched by accelerate with the shipped configurations."""

import functools
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from distributed.jobs import JOBS, PROBE
from support import ROOT, read_rows, weights, write_rows, write_video
from train.killable import REWARD
from train.one_step import ONE_STEP, one_step

from vsrl.models import load_for_inference
from vsrl.records import read_episodes, read_tasks, write_episodes

pytestmark = pytest.mark.distributed

FAMILIES = ["smolvlm", "qwen3_vl", "qwen3_5"]
DESCENT = {"use_cpu": True, "bf16": False, "optim": "sgd", "learning_rate": 0.1, "max_grad_norm": 0}


def launch(strategy, *jobs):
    if strategy != "ddp":
        pytest.importorskip("deepspeed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [
        *(sys.executable, "-m", "accelerate.commands.launch", "--num_processes=2", f"--main_process_port={port}"),
        *("--config_file", ROOT / "recipes" / "accelerate" / f"{strategy}.yaml"),
        *(Path(__file__).with_name("jobs.py"), json.dumps(jobs, default=str)),
    ]
    env = {**os.environ, "PYTHONPATH": str(ROOT / "tests"), "CUDA_VISIBLE_DEVICES": "", "GLOO_SOCKET_IFNAME": "lo"}
    return subprocess.run(command, env=env, timeout=1200).returncode


@pytest.fixture(scope="module")
def jobs(adapters, smolvlm, data, tasks_file, tmp_path_factory):
    """Each job's options for one rank. Its `gradient_accumulation_steps` is halved for two."""
    folder = tmp_path_factory.mktemp("mixed")
    seeing, *_ = episodes = read_episodes(data / "demonstrations.jsonl")
    blind = seeing.model_copy(update={"opening": seeing.opening.model_copy(update={"frames": ()})})
    blind = blind.model_copy(update={"steps": seeing.steps[-1:]})
    write_episodes(folder / "some_blind.jsonl", [blind, *episodes[:2], blind, blind, blind])
    sft = {
        **{"model": smolvlm, "demonstrations": folder / "some_blind.jsonl", **DESCENT},
        **{"per_device_train_batch_size": 1, "gradient_accumulation_steps": 2, "save_steps": 2},
    }
    # If all answers were the same, no look could be evidence, and the reader would never be asked.
    rows = [
        {"video": x.video, "question": x.question, "answer": "7771"[n]} for n, x in enumerate(read_tasks(tasks_file))
    ]
    varied = write_rows(folder / "varied.jsonl", rows)
    rft = {"model": smolvlm, "tasks": tasks_file, "env": ONE_STEP["env"], "samples": 2, "top_k": None, "rounds": 2}
    return {
        **{family: ("step", {**ONE_STEP, "model": adapters[family], "tasks": tasks_file}) for family in FAMILIES},
        "nudged": ("step", {**ONE_STEP, "model": adapters["smolvlm"], "tasks": varied, "explore": 0.5}),
        "joined": ("step", {**ONE_STEP, "model": adapters["smolvlm"], "tasks": tasks_file, "micro_batch_tokens": 9999}),
        "sft": ("sft", sft | {"validation": tasks_file, "env": ONE_STEP["env"] | {"max_steps": 0}}),
        "projector": ("sft", sft | {"train_projector": True}),
        "rft": (
            "rft",
            rft
            | DESCENT
            | {"sampling_batch_size": 2, "per_device_train_batch_size": 1, "gradient_accumulation_steps": 2},
        ),
        "eval": (
            "eval",
            {
                "model": smolvlm,
                "tasks": data / "test.jsonl",
                "env": {"max_turn_tokens": 4, "max_steps": 1},
                "dtype": "float32",
            },
        ),
    }


@pytest.fixture(scope="module")
def alone(jobs, tmp_path_factory):
    @functools.cache
    def run(name):
        (kind, options), output = jobs[name], tmp_path_factory.mktemp(name)
        work = functools.partial(one_step, path="plain") if kind == "step" else JOBS[kind]
        work({**options, "output": output})
        return output

    return run


@pytest.fixture(scope="module", params=["ddp", "zero2", "zero3"])
def together(request, jobs, tmp_path_factory):
    folder, planned = tmp_path_factory.mktemp(request.param), []
    for name, (kind, options) in jobs.items():
        options = {**options, "output": folder / name}
        if "gradient_accumulation_steps" in options:
            options["gradient_accumulation_steps"] //= 2
        if kind == "step":
            options["curriculum"] = {"seconds": [99], "success": 0.5}
        if (name, request.param) != ("projector", "zero3"):
            planned.append((kind, options))
    assert launch(request.param, *planned) == 0
    return folder


@pytest.mark.parametrize("name", [*FAMILIES, "nudged", "joined", "sft", "rft", "projector"])
def test_two_ranks_make_the_update_of_one(alone, together, name):
    """Turns are unequal, and in some passes a rank has no frame or nothing to learn from."""
    if name == "projector" and "zero3" in together.name:
        pytest.skip("ZeRO-3 refuses to train the projector")
    assert all(weight.any() for weight in weights(alone(name)).values())
    torch.testing.assert_close(weights(together / name), weights(alone(name)), atol=2e-6, rtol=1e-4)


def test_the_strategy_is_in_use(together):
    shards = [path.name for path in (together / "sft").glob("checkpoint-2/global_step*/*")]
    expected = {"ddp0": (0, 0), "zero20": (2, 1), "zero30": (2, 2)}[together.name]
    assert tuple(sum(kind in name for name in shards) for kind in ("optim_states", "model_states")) == expected


@pytest.mark.parametrize("family", FAMILIES)
def test_the_saved_adapter_has_the_logits_of_each_rank(together, family):
    vlm = load_for_inference(str(together / family), "float32")
    reloaded = vlm.plain_logits(vlm.network, PROBE, list(range(len(PROBE))))
    for rank in range(2):
        torch.testing.assert_close(torch.load(together / family / f"logits-{rank}.pt"), reloaded, atol=1e-4, rtol=0)


def test_the_ranks_agree_on_the_curriculum(together):
    first, second = (json.loads((together / "smolvlm" / f"curriculum-{rank}.json").read_text()) for rank in range(2))
    assert first == second and first["recent"] == [True, True, False, True, False, True, True, False]


def test_two_ranks_evaluate_as_one(alone, together):
    assert read_episodes(together / "eval" / "episodes.jsonl") == read_episodes(alone("eval") / "episodes.jsonl")
    assert json.loads((together / "eval" / "report.json").read_text())["total"] == 8


@pytest.mark.parametrize(("kind", "strategy"), [("sft", "zero2"), ("grpo", "zero3")])
def test_a_dead_rank_ends_the_job_which_resumes_to_the_same_weights(kind, strategy, smolvlm, data, tmp_path):
    options = {"model": smolvlm, "use_cpu": True, "max_steps": 4, "save_steps": 1, "learning_rate": 1e-2}
    if kind == "sft":
        options["demonstrations"] = data / "demonstrations.jsonl"
    else:
        (tmp_path / "mine.py").write_text(REWARD)
        rows = [{**row, "video": str(data / row["video"])} for row in read_rows(data / "test.jsonl")]
        options |= {
            "tasks": write_rows(tmp_path / "tasks.jsonl", rows),
            **{"rewards": {f"{tmp_path}/mine.py:judged_answer": 1}, "num_generations": 4, "beta": 0.1},
            "env": {"system_prompt": "Look.", "max_turn_tokens": 5, "max_steps": 1},
        }
    whole, killed = ({**options, "output": tmp_path / name} for name in ("whole", "killed"))
    assert launch(strategy, (kind, whole), (kind, killed, "training_step", 2)) != 0
    assert (tmp_path / "killed" / "checkpoint-2").exists() and not (tmp_path / "killed" / "vsrl.json").exists()
    assert launch(strategy, (kind, killed)) == 0
    torch.testing.assert_close(weights(tmp_path / "killed"), weights(tmp_path / "whole"), atol=0, rtol=0)
    assert all(entry["grad_norm"] > 0 for entry in read_rows(tmp_path / "killed" / "log.jsonl")[:-1])


def test_learn_finds_the_demonstrations_of_one_rank_and_survives_a_killed_one(tiny_models, tmp_path):
    videos = [write_video(tmp_path / f"{number}.mp4", first=160 * number) for number in range(4)]
    rows = [{"video": str(x), "question": f"What is at {n}s?", "answer": str(n % 3)} for x in videos for n in (1, 2, 5)]
    options = {"model": str(tiny_models / "qwen3_vl"), "tasks": write_rows(tmp_path / "tasks.jsonl", rows)}
    options["env"] = {"tools": {"seek": {"size": 64}}, "overview": {"frames": 0}, "system_prompt": "Look."}
    options["env"] |= {"max_steps": 1, "max_turn_tokens": 8}
    steps = {"max_steps": 2, "save_steps": 1, "use_cpu": True}
    options |= {"search": {"rounds": 2}, "sft": steps, "uniform": steps, "grpo": steps | {"batch": 8}}
    alone, ddp, zero2 = ({**options, "output": tmp_path / name} for name in ("alone", "ddp", "zero2"))
    JOBS["learn"](alone)
    assert launch("ddp", ("learn", ddp, "training_step", 1)) != 0 and not (ddp["output"] / "summary.json").exists()
    assert launch("ddp", ("learn", ddp)) == launch("zero2", ("learn", zero2)) == 0
    for name in ("round-1.jsonl", "cold_start.jsonl"):
        first, *others = (read_episodes(each["output"] / "data" / name) for each in (alone, ddp, zero2))
        assert others == [first, first] and all(episode.tool_calls for episode in first)
    for each in (ddp, zero2):
        assert (each["output"] / "export" / "vsrl.json").exists()
        assert json.loads((each["output"] / "summary.json").read_text())["uniform"]["total"] == 3
