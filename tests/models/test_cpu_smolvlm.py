import pytest
import torch
from peft import LoraConfig, inject_adapter_in_model
from transformers import SmolVLMVisionConfig
from transformers.models.smolvlm.modeling_smolvlm import SmolVLMEncoderLayer

from vsrl.models.cpu_kernels import has_kernel
from vsrl.models.cpu_linear import CPULinears

pytestmark = pytest.mark.skipif(
    not has_kernel(torch.nn.Linear(1, 1, dtype=torch.bfloat16).requires_grad_(False)), reason="needs bf16 instructions"
)


def layer_of(dtype=torch.bfloat16, adapted=None, **changes):
    torch.manual_seed(0)
    shape = {"hidden_size": 48, "intermediate_size": 64, "num_attention_heads": 4}
    layer = SmolVLMEncoderLayer(SmolVLMVisionConfig(**shape, **changes, attn_implementation="sdpa"))
    layer.self_attn.q_proj.weight.data *= 8  # so that it matters which patch is attended to
    if adapted:
        inject_adapter_in_model(LoraConfig(target_modules=[adapted], init_lora_weights=False), layer)
    return layer.to(dtype).requires_grad_(False)


@pytest.mark.parametrize("mask", [None, (torch.arange(9) < 3).expand(2, 1, 9, 9)], ids=["whole", "masked"])
@pytest.mark.parametrize("adapted", [None, "q_proj", "fc1"])
def test_it_gives_what_the_layer_does_and_leaves_its_input_alone(mask, adapted):
    layer = layer_of(adapted=adapted)
    hidden = torch.randn(2, 9, 48).bfloat16()
    before = hidden.clone()
    with CPULinears([layer]).in_use():
        lean = layer(hidden, mask)
    torch.testing.assert_close(lean, layer(before, mask), atol=0.04, rtol=0)
    assert torch.equal(hidden, before)


@pytest.mark.parametrize(
    ("kind", "is_lean"), [({}, True), ({"dtype": torch.float32}, False), ({"hidden_act": "relu"}, False)]
)
def test_other_layers_keep_their_own_code(kind, is_lean):
    layer = layer_of(**kind)
    assert (layer in CPULinears([layer]).forwards()) == is_lean
