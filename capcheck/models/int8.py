"""Swap a model's layers for int8 graphs on ONNX Runtime.

The more of a model that one graph holds, the faster it runs: torch allocates every result afresh,
and its float products are slow on some CPUs.
"""

from collections.abc import Callable
from typing import Any

import torch
from transformers.models.llama.modeling_llama import LlamaMLP

from capcheck.models.int8_graph import FUSED, Graph, gains
from capcheck.models.merging import MergingLayers

# By their names in a transformers config.
ACTIVATIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "gelu": ("Gelu", {}),
    "gelu_pytorch_tanh": ("FastGelu", {}),
    "quick_gelu": ("QuickGelu", {"alpha": 1.702}),
    "silu": ("QuickGelu", {"alpha": 1.0}),
}


class Compiled(torch.nn.Module):
    """A stand-in for a module on float32 CPU tensors. It reads only its first argument."""

    def __init__(self, graph: Graph, output: str) -> None:
        super().__init__()
        self._run = graph.compile(output)

    def forward(self, values: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
        return self._run(values)


def quantize(module: torch.nn.Module) -> None:
    """Replace, in place, each linear layer of `module` that gains from int8."""
    for name, child in list(module.named_children()):
        if type(child) is LlamaMLP and child.config.hidden_act in ACTIVATIONS:
            setattr(module, name, _gated_mlp(child))
        elif type(child) is not torch.nn.Linear:
            quantize(child)
        elif gains(child):
            graph = Graph()
            setattr(module, name, Compiled(graph, *graph.linear(graph.input, child)))


def fuse(encoder: Any, last_only: bool = False) -> None:
    """Replace, in place, each whole layer of a CLIP-style encoder that is never given a mask.

    With `last_only`, the encoder returns only its last position, and its layers become one
    `MergingLayers`.
    """
    if (activation := encoder.config.hidden_act) not in ACTIVATIONS:
        quantize(encoder)
    elif last_only:
        last = encoder.layers[-1]
        layers = [_merging_layer(layer, activation, layer is last) for layer in encoder.layers]
        encoder.layers = torch.nn.ModuleList([MergingLayers(layers)])
    else:
        for number, layer in enumerate(encoder.layers):
            graph = Graph()
            mixed = _attended(graph, layer, *_projected(graph, layer))
            output = _rest_of_layer(graph, layer, activation, graph.input, mixed)
            encoder.layers[number] = Compiled(graph, output)


def _merging_layer(layer: Any, activation: str, last_only: bool) -> Callable[..., torch.Tensor]:
    """Attention is cheap, so it sees every position. The linear layers see each row once."""
    graph = Graph("rows", "firsts")
    query, key, value = (graph.op("Gather", part, "rows") for part in _projected(graph, layer))
    if last_only:
        whole = graph.op("Gather", graph.input, "rows")
        stream, query = (graph.op("Gather", values, [-1], axis=1) for values in (whole, query))
        mixed = _attended(graph, layer, query, key, value)
    else:
        flat = graph.op("Flatten", _attended(graph, layer, query, key, value), axis=2)
        stream, mixed = graph.input, graph.op("Gather", flat, "firsts")
    return graph.compile(_rest_of_layer(graph, layer, activation, stream, mixed))


def _normalised(graph: Graph, values: str, norm: torch.nn.LayerNorm) -> str:
    return graph.op("LayerNormalization", values, norm.weight, norm.bias, epsilon=norm.eps)


def _projected(graph: Graph, layer: Any) -> list[str]:
    attention, values = layer.self_attn, _normalised(graph, graph.input, layer.layer_norm1)
    return graph.linear(values, attention.q_proj, attention.k_proj, attention.v_proj)


def _attended(graph: Graph, layer: Any, *projected: str) -> str:
    heads = layer.self_attn.num_heads
    return graph.op("MultiHeadAttention", *projected, num_heads=heads, domain=FUSED)


def _rest_of_layer(graph: Graph, layer: Any, activation: str, stream: str, mixed: str) -> str:
    stream = graph.op("Add", stream, *graph.linear(mixed, layer.self_attn.out_proj))
    (hidden,) = graph.linear(_normalised(graph, stream, layer.layer_norm2), layer.mlp.fc1)
    (change,) = graph.linear(_activated(graph, hidden, activation), layer.mlp.fc2)
    return graph.op("Add", stream, change)


def _gated_mlp(mlp: Any) -> Compiled:
    graph = Graph()
    gate, up = graph.linear(graph.input, mlp.gate_proj, mlp.up_proj)
    hidden = graph.op("Mul", _activated(graph, gate, mlp.config.hidden_act), up)
    return Compiled(graph, *graph.linear(hidden, mlp.down_proj))


def _activated(graph: Graph, values: str, activation: str) -> str:
    kind, attributes = ACTIVATIONS[activation]
    return graph.op(kind, values, domain=FUSED, **attributes)
