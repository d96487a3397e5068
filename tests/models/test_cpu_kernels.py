import pytest
import torch

from vsrl.models.cpu_kernels import _was_saved_in_16_bits, has_kernel, lay_out

pytestmark = pytest.mark.skipif(not has_kernel(torch.nn.Linear(1, 1).requires_grad_(False)), reason="needs x86")


@pytest.mark.parametrize(
    ("saved_as", "scale", "is_halved"),
    [(torch.bfloat16, 1, True), (torch.float16, 1, True), (torch.float32, 1, False), (torch.bfloat16, 2**20, False)],
)
@pytest.mark.parametrize("shape", [(1,), (2, 131)])
def test_the_product_has_the_precision_of_float32_however_the_weights_were_saved(saved_as, scale, is_halved, shape):
    torch.manual_seed(0)
    layers = [torch.nn.Linear(37, 21).requires_grad_(False), torch.nn.Linear(37, 5, bias=False).requires_grad_(False)]
    for layer in layers:
        layer.weight.copy_(layer.weight.to(saved_as).float() * scale)
    inputs = torch.randn(*shape, 37)
    expected = torch.cat([layer(inputs) for layer in layers], -1)
    assert _was_saved_in_16_bits(layers[0].weight) == is_halved
    torch.testing.assert_close(lay_out(layers)(inputs), expected, atol=2e-6 * scale, rtol=0)


@pytest.mark.parametrize("shape", [(3,), (2, 131)])
def test_the_gradient_is_that_of_the_layers(shape):
    torch.manual_seed(0)
    layers = [torch.nn.Linear(37, width).requires_grad_(False) for width in (21, 5, 5)]
    inputs, outputs = torch.randn(*shape, 37, requires_grad=True), torch.randn(*shape, 31)
    expected = torch.autograd.grad(torch.cat([layer(inputs) for layer in layers], -1), inputs, outputs)
    torch.testing.assert_close(torch.autograd.grad(lay_out(layers)(inputs), inputs, outputs), expected)


def test_a_layer_whose_bias_is_trained_keeps_its_own_product():
    layer = torch.nn.Linear(2, 2)
    layer.weight.requires_grad_(False)
    assert not has_kernel(layer)
