"""Hundreds of frames as video, at the size of Qwen3-VL-2B. These have never been run."""

import os

import pytest
import torch
from gpu.test_first_run import needs_gpu
from gpu.test_real_size import any_score
from models.test_video_input import check_against_its_own_processor, with_a_mark

import vsrl
from vsrl.models import load_for_inference
from vsrl.models.loading import base_of

pytestmark = [pytest.mark.gpu, needs_gpu]


def test_video_is_read_as_by_the_models_own_processor(real_size, task):
    vlm = load_for_inference(base_of(real_size), "bfloat16")
    check_against_its_own_processor(vlm, with_a_mark(task), frames=64, size=160, most_difference=0.1)


@pytest.mark.skipif("VSRL_VLLM" not in os.environ, reason="VSRL_VLLM does not name vLLM's environment")
def test_a_real_server_samples_hundreds_of_frames_while_the_trainer_works(real_size, tasks_file, tmp_path, caplog):
    torch.cuda.empty_cache()
    env = {"tools": {}, "max_steps": 0, "max_turn_tokens": 16, "overview": {"frames": 256, "size": 160}}
    options = {"model": real_size, "tasks": tasks_file, "output": tmp_path, "rewards": [any_score], "max_steps": 3}
    options |= {"env": env | {"frames_as_video": True}, "activation_checkpointing": True}
    steps = vsrl.grpo(**options, vllm=f"'{os.environ['VSRL_VLLM']}' --enforce-eager", overlap=True).history
    assert steps[0]["sampling/sampling_logp_difference/mean"] < 0.1 and all(step["grad_norm"] > 0 for step in steps)
    assert "dropped frames" not in caplog.text
