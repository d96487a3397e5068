import pytest
import torch
from support import ROOT, SCRIPTS, read_rows, scripted, trainable, vsrl

from vsrl.agent import Policy, roll_out
from vsrl.envs import EnvSettings, EnvSetup
from vsrl.models import Trace, score, score_plainly

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")]


def test_the_fast_path_is_the_plain_one(model, task):
    vlm = trainable(model, device="cuda")
    policy = Policy(vlm, EnvSetup(EnvSettings(system_prompt="Look.", max_turn_tokens=30, max_steps=3)))
    traces = [each.trace for each in roll_out(policy, [task] * 5, 1, engine_class=scripted(SCRIPTS.__getitem__))]
    sampled = torch.tensor([logprob for trace in traces for logprob in trace.logprobs], device="cuda")
    gradients = []
    for scorer in (score, score_plainly):
        vlm.network.zero_grad()
        logprobs = scorer(vlm, vlm.network, traces).logprobs
        torch.testing.assert_close(logprobs, sampled, atol=5e-3, rtol=0)
        logprobs.mean().backward()
        gradients.append([weight.grad for weight in vlm.network.parameters() if weight.requires_grad])
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-2)


def test_an_episode_of_36000_tokens_fits_in_less_than_its_mask_would(tiny_models):
    vlm = trainable(str(tiny_models / "qwen3_vl"), device="cuda")
    traces = [Trace([1, 2, 3], targets=[2]), Trace([1, 2] + [4] * 36_000, targets=[36_001])]
    torch.cuda.reset_peak_memory_stats()
    with torch.autocast("cuda", torch.bfloat16):
        score(vlm, vlm.network, traces).logprobs.sum().backward()
    assert torch.cuda.max_memory_allocated() < 36_000**2


@pytest.mark.parametrize("flags", [[], ["--load-in-4bit"], ["--train-projector"]], ids=str)
def test_the_recipes_for_one_gpu_run_to_an_export(model, data, tmp_path, flags):
    if "--load-in-4bit" in flags:
        pytest.importorskip("bitsandbytes")
    recipes, tasks, flags = ROOT / "recipes" / "qwen3_vl", data / "test.jsonl", [*flags, "--max_steps=2"]
    demonstration = ["--model", model, "--demonstrations", data / "demonstrations.jsonl", "--output", tmp_path / "sft"]
    vsrl("sft", "--config", recipes / "sft_one_gpu.yaml", *demonstration, *flags)
    practice = ["--model", tmp_path / "sft", "--tasks", tasks, "--validation", tasks, "--output", tmp_path / "grpo"]
    vsrl("grpo", "--config", recipes / "grpo_one_gpu.yaml", *practice, *flags, "--allow-shared-footage", "--vllm=null")
    assert read_rows(tmp_path / "grpo" / "log.jsonl")[0]["peak_gpu_memory_gb"] > 0
    vsrl("export", "--model", tmp_path / "grpo", "--output", tmp_path / "export")
    vsrl("eval", "--model", tmp_path / "export", "--tasks", tasks, "--output", tmp_path / "eval")
    assert len(read_rows(tmp_path / "eval" / "episodes.jsonl")) == 8
