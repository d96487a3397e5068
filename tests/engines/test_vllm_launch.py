"""What vLLM is started with, and when it sleeps. tests/gpu/test_first_run.py has a real server."""
# ruff: noqa: F811

import json
from types import SimpleNamespace

import pytest
import torch
from engines.test_vllm_server import family, options, program, server, steps  # noqa: F401
from fastapi import FastAPI
from fastapi.testclient import TestClient
from gpu.test_first_run import grpo_beside_a_server
from pipelines.test_choices import configured

from vsrl import InputError, evaluate, sft
from vsrl.engines import vllm_launch
from vsrl.engines.in_vllm.vsrl_key import RequireKey
from vsrl.models.loading import load_architecture


@pytest.fixture
def placed(monkeypatch):
    """The flags and the GPU of the second of two ranks."""

    def place(model, weights, gpus=2, beside_trainer=True):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6,7"[: 2 * gpus - 1])
        monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
        monkeypatch.setattr(vllm_launch, "best_device", lambda: torch.device("cuda", 1))
        monkeypatch.setattr(vllm_launch, "count_weights", lambda _: weights)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
        monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: SimpleNamespace(total_memory=80e9))
        flags, variables = vllm_launch._placement(load_architecture(str(model)), torch.bfloat16, beside_trainer)
        return dict(zip(flags[::2], [*flags[1::2], True], strict=False)), variables["CUDA_VISIBLE_DEVICES"]

    return place


@pytest.mark.parametrize(
    ("gpus", "beside_trainer", "gpu", "share", "sleeps"),
    [(2, True, "5", "0.44", True), (4, True, "7", "0.80", False), (2, False, "5", "0.80", False)],
)
def test_each_rank_gets_a_gpu_and_a_share_of_it(placed, tiny_models, gpus, beside_trainer, gpu, share, sleeps):
    flags = {"--gpu-memory-utilization": share, "--max-num-seqs": "256"} | (
        {"--enable-sleep-mode": True} if sleeps else {}
    )
    assert placed(tiny_models / "qwen3_vl", 8e9, gpus, beside_trainer) == (flags, gpu)


@pytest.mark.parametrize("weights", [9.4e9, 15e9])
def test_qwen3_5_has_a_block_for_each_sequence_even_if_half_its_cache_goes_to_passes(
    placed, tiny_models, tmp_path, weights
):
    flags, _ = placed(configured(4, tiny_models, tmp_path), weights)  # whose states are as large as the 9B model's
    cache = float(flags["--gpu-memory-utilization"]) * 80e9 - 2 * weights
    block = 8 * (32 * 128 * 128 * 4 + 3 * 8192 * 2)  # eight layers' recurrent states, and those of their convolutions
    assert 64 < int(flags["--max-num-seqs"]) <= cache / 2 / block


def test_memory_is_set_aside_for_the_runs_largest_frame_and_the_log_stays_with_the_run(options, program):
    environment, started = program
    assert load_architecture(options["model"]).processor.image_processor.size["longest_edge"] == 16_384 * 32**2
    evaluate(**options | {"env": options["env"] | {"tools": {"seek": {"size": 630}}}}, vllm=environment, limit=1)
    assert json.loads(started()["flags"]["--mm-processor-kwargs"])["images_kwargs"] == {"max_pixels": 640**2}
    assert "VLLM_SERVER_DEV_MODE" not in started()["variables"]
    [log] = (options["output"] / "vllm").iterdir()
    assert "--max-lora-rank" in log.read_text()


@pytest.fixture
def sleepy(server, program):
    """vLLM's program with the flag that it gets on a shared GPU. The server notes what it is asked in its sleep."""
    server.is_asleep, server.naps, server.asked_asleep = False, 0, []

    def sleep(_):
        server.is_asleep, server.naps = True, server.naps + 1

    setattr(server, "sleep?level=1", sleep)
    server.wake_up = lambda _: setattr(server, "is_asleep", False)
    server.before_reply = lambda request: server.asked_asleep.extend([request] if request and server.is_asleep else [])
    return f"'{program[0]}' --enable-sleep-mode"


def test_the_server_sleeps_through_each_loss_and_is_woken_for_each_request(steps, server, program, sleepy):
    validated = steps | {"validation": steps["tasks"], "allow_shared_footage": True, "validation_steps": 1}
    assert grpo_beside_a_server(validated, sleepy, lambda: server.is_asleep) == [True, True]
    assert server.naps == 2 and not server.asked_asleep and "VLLM_SERVER_DEV_MODE" in program[1]()["variables"]


def test_it_sleeps_through_a_stage_that_does_not_use_it(options, data, server, sleepy):
    """As `learn` holds one server for all of its stages."""
    given = {"model": options["model"], "output": options["output"], "max_steps": 2, "bf16": False}
    with vllm_launch.serving(options["model"], sleepy):
        sft(**given, demonstrations=data / "demonstrations.jsonl", per_device_train_batch_size=1)
        assert server.is_asleep and server.naps == 1


def test_a_server_that_does_not_wake_is_an_error(steps, server, sleepy):
    del server.wake_up
    with pytest.raises(InputError, match="/wake_up"):
        grpo_beside_a_server(steps, sleepy, lambda: None)


def test_every_path_but_that_of_health_needs_the_key(monkeypatch):
    monkeypatch.setenv("VLLM_API_KEY", "key")
    app = FastAPI()
    app.add_middleware(RequireKey)  # as vLLM's --middleware does
    for path in ("/health", "/sleep"):
        app.post(path)(lambda: None)
    with TestClient(app) as client:
        keys = [{}, {"Authorization": "Bearer other"}, {"Authorization": "Bearer key"}]
        assert [client.post("/sleep", headers=key).status_code for key in keys] == [401, 401, 200]
        assert client.post("/health").status_code == 200
