"""The int8 graphs against the float modules that they stand in for."""

import copy

import pytest
import torch
import transformers
from transformers.models.llama.modeling_llama import LlamaMLP
from transformers.models.siglip.modeling_siglip import (
    SiglipEncoder,
    SiglipMultiheadAttentionPoolingHead,
)

from capcheck.models import avx2, avx2_code
from capcheck.models.int8 import fuse, quantize
from capcheck.models.int8_levels import BLOCK, ROTATION
from capcheck.models.merging import MergingLayers
from capcheck.models.regions import RegionHead

needs_avx2 = pytest.mark.skipif(not avx2_code.runs_here(), reason="the CPU has no AVX2")


@pytest.fixture(params=[False, pytest.param(True, marks=needs_avx2)], ids=["onnxruntime", "avx2"])
def either_product(request, monkeypatch):
    monkeypatch.setattr(avx2_code, "suits_this_cpu", lambda: request.param)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def encoders(width, inner, activation, merges=False, **options):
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
    fused.layers[0].merges = merges
    return [lambda values, one=one: one(values).last_hidden_state for one in (exact, fused)]


def test_int8_survives_outliers_and_ignores_the_rest_of_the_batch(either_product):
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
def test_a_fused_encoder_is_close_to_float_whatever_the_batch(inner, last_only, either_product):
    exact, fused = encoders(256, inner, "gelu_pytorch_tanh", last_only=last_only)
    values = torch.randn(3, 20, 256)
    expected = exact(values)[:, -1:] if last_only else exact(values)
    assert fused(values).shape == expected.shape
    assert 1e-4 < (fused(values) - expected).norm() / expected.norm() < 0.02
    assert torch.equal(fused(values)[1:2], fused(values[1:2]))


def test_a_gated_mlp_is_close_to_float(either_product):
    config = transformers.LlamaConfig(hidden_size=256, intermediate_size=512)
    model, values = torch.nn.Sequential(LlamaMLP(config)), torch.randn(1, 9, 256) * 3
    exact = model(values)
    quantize(model)
    assert 1e-4 < (model(values) - exact).norm() / exact.norm() < 0.04


@needs_avx2
@pytest.mark.parametrize("rows", [0, 1, 6, 31])
def test_the_avx2_sums_are_exact_where_16_bits_would_overflow(rows):
    """Whole levels at a scale of 1, from small ones to the largest, with like signs and unlike."""

    def levels(count, limit):
        sizes = torch.linspace(1, limit, count)[:, None]
        whole = (torch.randn(count, 256) * sizes * 2).clamp(-sizes, sizes).round()
        whole[:, -2 * BLOCK : -BLOCK], whole[:, -BLOCK:] = sizes.round(), -sizes.round()
        whole[:, 0] = limit
        return whole

    def unrotated(whole):
        return (whole.reshape(-1, BLOCK) @ torch.from_numpy(ROTATION)).reshape(whole.shape)

    layer, values, weights = (
        torch.nn.Linear(256, 512, bias=False),
        levels(rows, 127),
        levels(512, 63),
    )
    layer.weight.copy_(unrotated(weights))
    (result,) = avx2.Linears([layer])(unrotated(values).numpy())
    torch.testing.assert_close(torch.from_numpy(result), values @ weights.T, atol=0.01, rtol=2e-6)


@needs_avx2
def test_avx2_passes_on_a_nan_and_refuses_another_width():
    linears, values = avx2.Linears([torch.nn.Linear(256, 256)]), torch.randn(2, 256)
    values[0, 7] = torch.nan
    result = torch.from_numpy(linears(values.numpy())[0])
    assert result[0].isnan().all()
    assert result[1].isfinite().all()
    with pytest.raises(ValueError, match="256 channels"):
        linears(values[:, :128].numpy())


def test_alike_tokens_share_a_row_and_keep_their_weight(either_product):
    exact, fused = encoders(256, 512, "gelu", merges=True, last_only=True)
    values = torch.randn(3, 20, 256)
    values[0, 2:15] = values[0, 1] + torch.randn(13, 256) / 50
    values[1, :4] = values[1, -1]
    values[2, 0] = values[0, 1]
    assert (fused(values) - exact(values)[:, -1:]).norm() / fused(values).norm() < 0.02
    assert torch.equal(fused(values)[1:], torch.cat([fused(one[None]) for one in values[1:]]))


def test_only_tokens_of_one_text_merge_and_never_its_last():
    seen = []

    def layer(values, rows, firsts):
        seen.append(rows.tolist())
        return values

    layers, (a, b, c) = MergingLayers([layer, layer]), torch.eye(3)
    layers.merges = True
    merged = layers(torch.stack([a, b, 3 * a, a, a, b, c, c]).reshape(2, 4, 3))
    assert seen[1] == [[0, 1, 0, 2], [3, 4, 5, 6]]
    assert torch.equal(merged[0], 2 * a)


def test_a_regions_vector_is_the_stock_heads_on_its_patches_alone():
    config = transformers.SiglipVisionConfig(hidden_size=32, num_attention_heads=4)
    head, patches = SiglipMultiheadAttentionPoolingHead(config).eval(), torch.randn(2, 8, 8, 32)
    head.attention.in_proj_bias.normal_()
    views = RegionHead(head)(patches.flatten(1, 2))
    assert views.shape == (2, 17, 32)
    torch.testing.assert_close(views[:, 0], head(patches.flatten(1, 2)))
    torch.testing.assert_close(views[:, 7], head(patches[:, 2:4, 4:6].flatten(1, 2)))
