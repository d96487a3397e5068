import copy

import pytest
import torch
from peft import LoraConfig, get_peft_model

from vsrl.models.lora import InPlaceLora, add_adapters_in_place


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 0.03)])
def test_an_adapter_that_is_added_in_place_gives_the_outputs_and_gradients_of_peft(dtype, tolerance):
    torch.manual_seed(0)
    base = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.SiLU(), torch.nn.Linear(16, 4, bias=False)).to(dtype)
    theirs = get_peft_model(base, LoraConfig(r=2, lora_alpha=6, target_modules=["0", "2"], init_lora_weights=False))
    ours = copy.deepcopy(theirs)
    add_adapters_in_place(ours)
    assert sum(type(layer) is InPlaceLora for layer in ours.modules()) == 2
    inputs = torch.randn(2, 3, 8).to(dtype)

    def results(network):
        with torch.autocast("cpu", torch.bfloat16, enabled=dtype == torch.bfloat16):
            outputs = network(inputs)
            with network.disable_adapter():
                without = network(inputs)
        trained = [weight for weight in network.parameters() if weight.requires_grad]
        return outputs, without, torch.autograd.grad(outputs.square().mean(), trained)

    torch.testing.assert_close(results(ours), results(theirs), atol=tolerance, rtol=0)
