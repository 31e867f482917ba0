"""The int8 graphs against the float modules that they stand in for."""

import copy

import pytest
import torch
import transformers
from transformers.models.llama.modeling_llama import LlamaMLP
from transformers.models.siglip.modeling_siglip import SiglipEncoder

from capcheck.models.int8 import fuse, quantize


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def encoders(width, inner, activation, **options):
    config = transformers.SiglipVisionConfig(
        hidden_size=width,
        intermediate_size=inner,
        num_hidden_layers=2,
        num_attention_heads=4,
        hidden_act=activation,
    )
    exact = SiglipEncoder(config).eval()
    for name, weight in exact.named_parameters():
        if "norm" in name:
            weight += torch.randn_like(weight) / 4
    fused = copy.deepcopy(exact)
    fuse(fused, **options)
    return [lambda values, one=one: one(values).last_hidden_state for one in (exact, fused)]


def test_int8_survives_outliers_and_ignores_the_rest_of_the_batch():
    model, values = torch.nn.Sequential(torch.nn.Linear(256, 256)), torch.randn(9, 256)
    values[:, 3] *= 200
    values[0] *= 1000
    values[1] = 0
    exact = model(values)
    quantize(model)
    assert not torch.equal(model(values), exact)
    assert torch.cosine_similarity(model(values), exact).min() > 0.999
    assert torch.equal(model(values)[4:], model(values[4:]))


@pytest.mark.parametrize("activation", ["gelu", "gelu_pytorch_tanh", "quick_gelu", "relu"])
def test_layers_too_narrow_for_int8_give_the_float_result(activation):
    exact, fused = encoders(32, 48, activation)
    values = torch.randn(3, 7, 32)
    torch.testing.assert_close(fused(values), exact(values), atol=1e-5, rtol=0)


@pytest.mark.parametrize("last_only", [False, True])
@pytest.mark.parametrize("inner", [512, 272])  # as in SigLIP so400m, 272 is no multiple of 32
def test_a_fused_encoder_is_close_to_float_whatever_the_batch(inner, last_only):
    exact, fused = encoders(256, inner, "gelu_pytorch_tanh", last_only=last_only)
    values = torch.randn(3, 20, 256)
    expected = exact(values)[:, -1:] if last_only else exact(values)
    assert fused(values).shape == expected.shape
    assert 1e-4 < (fused(values) - expected).norm() / expected.norm() < 0.02
    assert torch.equal(fused(values)[1:2], fused(values[1:2]))


def test_a_gated_mlp_is_close_to_float():
    config = transformers.LlamaConfig(hidden_size=256, intermediate_size=512)
    model, values = torch.nn.Sequential(LlamaMLP(config)), torch.randn(1, 9, 256) * 3
    exact = model(values)
    quantize(model)
    assert 1e-4 < (model(values) - exact).norm() / exact.norm() < 0.04
