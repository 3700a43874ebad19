import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import Dinov2Config, Dinov2Model

from mmfwsrg.models.backbones.dinov2 import Dinov2, is_dinov2
from mmfwsrg.models.hardware import seeded

CPU, LAYERS = torch.device('cpu'), [0, 1, 3]


@pytest.fixture(scope='module')
def stock():
    sizes = dict(hidden_size=24, num_hidden_layers=3, num_attention_heads=3)
    with seeded(0):
        network = Dinov2Model(Dinov2Config(**sizes, patch_size=4, image_size=20)).eval()
        for parameter in network.requires_grad_(False).parameters():
            parameter.add_(0.1 * torch.randn_like(parameter))
    return network


@given(height=st.integers(1, 7), width=st.integers(1, 7), amp=st.booleans())
def test_it_equals_the_forward_pass_of_transformers(stock, height, width, amp):
    with seeded(height):
        pixels = torch.randn(2, 3, 4 * height, 4 * width)
    config, dtype = stock.config.to_dict(), torch.bfloat16 if amp else torch.float32
    expected = stock(pixels, output_hidden_states=True).hidden_states
    assert is_dinov2(config) and not is_dinov2(config | {'use_swiglu_ffn': True})
    for layer, state in zip(LAYERS, Dinov2(config, stock.state_dict(), CPU, dtype)(pixels, LAYERS)):
        torch.testing.assert_close(state, expected[layer], atol=0.06 if amp else 1e-4, rtol=0)


def test_it_takes_the_weights_under_their_older_names(stock):
    older = {
        name.replace('q_proj', 'attention.query')
        .replace('k_proj', 'attention.key')
        .replace('v_proj', 'attention.value')
        .replace('o_proj', 'output.dense'): weight
        for name, weight in stock.state_dict().items()
    }
    new, old = (
        Dinov2(stock.config.to_dict(), weights, CPU, torch.float32)(torch.ones(1, 3, 8, 8), [3])
        for weights in (stock.state_dict(), older)
    )
    assert torch.equal(*new, *old)
