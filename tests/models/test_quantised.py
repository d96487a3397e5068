import json
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

import vsrl
from vsrl.models import Lora, Trace, load_for_inference, load_for_training, score

BLOCK = 8
FP8 = {"quant_method": "fp8", "activation_scheme": "dynamic", "weight_block_size": [BLOCK, BLOCK]}


def in_fp8(model, folder, config):
    """As makers publish them: the text layers' matrices in 8 bits, with a scale for each block."""
    shutil.copytree(model, folder)
    weights = load_file(folder / "model.safetensors")
    for name in [name for name in weights if "language_model.layers" in name and name.endswith("proj.weight")]:
        blocks = weights[name].float().unflatten(1, (-1, BLOCK)).unflatten(0, (-1, BLOCK))
        scales = blocks.abs().amax((1, 3), keepdim=True) / 448
        weights[name] = (blocks / scales).reshape(weights[name].shape).to(torch.float8_e4m3fn)
        weights[f"{name}_scale_inv"] = scales[:, 0, :, 0].contiguous()
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    values = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(values | ({"quantization_config": config} if config else {})))
    return str(folder)


@pytest.fixture
def qwen(tiny_models):
    return str(tiny_models / "qwen3_vl")


def test_fp8_weights_get_their_scales_where_a_gpu_could_keep_them_packed(qwen, tmp_path, monkeypatch):
    from transformers.quantizers import quantizer_finegrained_fp8 as fp8

    monkeypatch.setattr(fp8.FineGrainedFP8HfQuantizer, "validate_environment", lambda *_, **__: None)  # as on an H100
    packed = in_fp8(qwen, tmp_path / "fp8", FP8)
    vsrl.export(model=packed, output=tmp_path / "export")
    expected = load_for_inference(qwen, "float32").network.state_dict()
    for name in (packed, str(tmp_path / "export")):
        found = load_for_inference(name, "float32").network.state_dict()
        torch.testing.assert_close(found, expected, rtol=0.08, atol=1e-4)


@pytest.mark.parametrize("config", [None, {"quant_method": "awq"}, {"quant_method": "new"}, {"bits": 4}], ids=str)
def test_any_other_quantised_checkpoint_is_refused(qwen, tmp_path, config):
    with pytest.raises(vsrl.InputError, match=r"is quantised .*use the model that it was made from"):
        load_for_inference(in_fp8(qwen, tmp_path / "packed", config))


def test_a_missing_weight_is_not_left_random(qwen, tmp_path):
    file = shutil.copytree(qwen, tmp_path / "cut") / "model.safetensors"
    save_file({name: each for name, each in load_file(file).items() if "up_proj" not in name}, file, {"format": "pt"})
    with pytest.raises(vsrl.InputError, match=r"has no weights for .*up_proj"):
        load_for_inference(str(file.parent))


def test_no_family_is_refused_for_its_own_weights(tiny_models):
    folders = sorted(tiny_models.iterdir())
    assert len([load_for_inference(str(folder)) for folder in folders]) == len(folders) > 5


def test_the_gradient_goes_through_weights_in_4_bits(tiny_models):
    pytest.importorskip("bitsandbytes")

    def gradient(in_4_bits):
        vlm = load_for_training(
            str(tiny_models / "qwen3_vl"), torch.float32, torch.device("cpu"), Lora(), in_4_bits=in_4_bits
        )
        trace = Trace(list(range(5, 25)))
        trace.add_targets([7, 8, 9])
        attention = vlm.text_model.layers[0].self_attn  # whose values reach the loss only through frozen weights
        torch.manual_seed(0)
        torch.nn.init.normal_(attention.v_proj.lora_A["default"].weight)
        score(vlm, vlm.network, [trace]).logprobs.sum().backward()
        return attention.v_proj.lora_B["default"].weight.grad.flatten()

    assert torch.cosine_similarity(gradient(True), gradient(False), 0) > 0.8
