"""Swap a model's layers for int8 graphs on ONNX Runtime.

The more of a model that one graph holds, the faster it runs: torch allocates every result afresh,
and its float products are slow on some CPUs.
"""

from typing import Any

import torch
from transformers.models.llama.modeling_llama import LlamaMLP

from capcheck.models.int8_graph import FUSED, Graph, gains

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

    With `last_only`, the encoder returns only its last position.
    """
    if encoder.config.hidden_act not in ACTIVATIONS:
        quantize(encoder)
        return
    for number, layer in enumerate(encoder.layers):
        narrow = last_only and number == len(encoder.layers) - 1
        encoder.layers[number] = _encoder_layer(layer, encoder.config.hidden_act, narrow)


def _encoder_layer(layer: Any, activation: str, last_only: bool) -> Compiled:
    graph, attention = Graph(), layer.self_attn

    def normalised(values: str, norm: torch.nn.LayerNorm) -> str:
        return graph.op("LayerNormalization", values, norm.weight, norm.bias, epsilon=norm.eps)

    stream = graph.input
    projections = attention.q_proj, attention.k_proj, attention.v_proj
    query, key, value = graph.linear(normalised(stream, layer.layer_norm1), *projections)
    if last_only:
        stream, query = (graph.op("Gather", values, [-1], axis=1) for values in (stream, query))
    heads = attention.num_heads
    mixed = graph.op("MultiHeadAttention", query, key, value, num_heads=heads, domain=FUSED)
    stream = graph.op("Add", stream, *graph.linear(mixed, attention.out_proj))
    (hidden,) = graph.linear(normalised(stream, layer.layer_norm2), layer.mlp.fc1)
    (change,) = graph.linear(_activated(graph, hidden, activation), layer.mlp.fc2)
    return Compiled(graph, graph.op("Add", stream, change))


def _gated_mlp(mlp: Any) -> Compiled:
    graph = Graph()
    gate, up = graph.linear(graph.input, mlp.gate_proj, mlp.up_proj)
    hidden = graph.op("Mul", _activated(graph, gate, mlp.config.hidden_act), up)
    return Compiled(graph, *graph.linear(hidden, mlp.down_proj))


def _activated(graph: Graph, values: str, activation: str) -> str:
    kind, attributes = ACTIVATIONS[activation]
    return graph.op(kind, values, domain=FUSED, **attributes)
