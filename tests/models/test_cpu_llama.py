import pytest
import torch
from transformers import LlamaConfig
from transformers.models.llama.modeling_llama import LlamaDecoderLayer, LlamaRotaryEmbedding

from vsrl.models.cpu_llama import lean_forward
from vsrl.models.packing import ATTENTION, attend_to_history


def layer_and_products(dtype, **changes):
    torch.manual_seed(0)
    shape = {"hidden_size": 48, "intermediate_size": 64, "num_attention_heads": 6, "num_key_value_heads": 2}
    layer = LlamaDecoderLayer(LlamaConfig(**shape, **changes, attn_implementation=ATTENTION), 0).to(dtype)
    for norm in (layer.input_layernorm, layer.post_attention_layernorm):
        torch.nn.init.uniform_(norm.weight, 1, 3)
    attention, mlp = layer.self_attn, layer.mlp
    groups = [(attention.q_proj, attention.k_proj, attention.v_proj), (attention.o_proj,)]
    groups += [(mlp.gate_proj, mlp.up_proj), (mlp.down_proj,)]
    return layer, {group: lambda rows, group=group: torch.cat([x(rows) for x in group], -1) for group in groups}


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 0.04)])
@torch.no_grad()
def test_it_gives_what_the_layer_does_and_leaves_its_input_alone(dtype, tolerance):
    layer, products = layer_and_products(dtype, attention_bias=True)
    hidden = torch.randn(1, 7, 48).to(dtype)
    before = hidden.clone()
    inputs = {
        "position_embeddings": LlamaRotaryEmbedding(layer.mlp.config)(hidden, torch.tensor([[0, 1, 2, 3, 2, 3, 9]])),
        "attend": lambda _, *parts: attend_to_history(*parts),
    }
    with torch.autocast("cpu", torch.bfloat16, enabled=dtype == torch.bfloat16):
        lean = lean_forward(layer, products)(hidden, **inputs)
        torch.testing.assert_close(lean, layer(before, **inputs), atol=tolerance, rtol=0)
    assert torch.equal(hidden, before)


def test_other_layers_keep_their_own_code():
    assert lean_forward(*layer_and_products(torch.float32, hidden_act="gelu")) is None
    assert lean_forward(layer_and_products(torch.float32)[0], {}) is None
