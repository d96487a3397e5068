import numpy as np
import pytest
import torch
from support import trainable

from vsrl import InputError
from vsrl.engines.packed import PackedEngine
from vsrl.models import Lora, Trace, choose_dtype, cpu_linear, load_for_training, score, score_plainly


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("smolvlm", torch.float16),
        ("qwen3_vl", torch.float16),
        ("qwen2_5_vl", torch.float32),
        ("qwen3_5", torch.float32),
    ],
)
def test_a_gpu_with_no_bfloat16_gets_float16_where_it_is_sound(adapters, monkeypatch, name, dtype):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: False)
    assert choose_dtype("auto", torch.device("cuda"), adapters[name]) == dtype


def test_a_mac_gets_bfloat16(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_macos_or_newer", lambda *version: version <= (14, 2))
    assert choose_dtype("auto", torch.device("mps")) == torch.bfloat16


@pytest.mark.parametrize(("dtype", "gap"), [(torch.float32, 1e-4), (torch.bfloat16, 0.1), (torch.float16, 0.02)])
@pytest.mark.parametrize("name", ["smolvlm", "qwen3_vl"])
def test_the_layers_that_a_gpu_samples_with_are_those_of_training(adapters, monkeypatch, name, dtype, gap):
    monkeypatch.setattr(cpu_linear, "MAX_COPY_BYTES", 0)
    vlm = load_for_training(adapters[name], dtype, torch.device("cpu"), Lora())
    trace = Trace(vlm.chat.opening([np.zeros((64, 64, 3), np.uint8), "What?"]))
    trace.rng.seed(0)
    with torch.autocast("cpu", dtype, enabled=dtype != torch.float32), torch.no_grad():
        PackedEngine(vlm, vlm.network, 1, 8).generate([trace])
        expected = score_plainly(vlm, vlm.network, [trace]).logprobs
    assert (expected - torch.tensor(trace.logprobs)).abs().mean() < gap


@pytest.mark.parametrize("words", [1, 100], ids=["few rows", "many"])
def test_the_gradient_in_bfloat16_is_near_that_in_float32(adapters, words):
    def gradient(dtype, scorer):
        vlm = load_for_training(adapters["smolvlm"], dtype, torch.device("cpu"), Lora())
        trace = Trace(list(range(5, 5 + words)))
        trace.add_targets([7, 8, 9])
        with torch.autocast("cpu", dtype, enabled=dtype != torch.float32):
            logprobs = scorer(vlm, vlm.network, [trace]).logprobs
        logprobs.sum().backward()
        return torch.cat([weight.grad.flatten() for weight in vlm.network.parameters() if weight.requires_grad])

    expected = gradient(torch.float32, score_plainly)
    assert (gradient(torch.bfloat16, score) - expected).norm() < 0.05 * expected.norm()


def test_an_overflow_is_an_error_and_not_an_answer(smolvlm):
    vlm = trainable(smolvlm)
    vlm.text_model.norm.weight.data.fill_(torch.inf)
    with pytest.raises(InputError, match="overflowed"):
        PackedEngine(vlm, vlm.network, 0, 2).generate([Trace(vlm.chat.opening(["What?"]))])
