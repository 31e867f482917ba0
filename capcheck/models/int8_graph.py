"""Graphs whose linear layers are int8. ONNX Runtime runs them, but for what `avx2` does faster."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
import torch
from onnx import TensorProto, helper, numpy_helper

from capcheck.models import avx2, avx2_code
from capcheck.models.int8_levels import (
    BLOCK,
    CENTRE,
    ROTATION,
    TINY,
    VALUE_LIMIT,
    weight_levels,
    widened,
)

# Below this width, turning the values into int8 costs more than it saves.
MIN_WIDTH = 256
FUSED = "com.microsoft"  # the domain of the runtime's own operators

# One arena for all graphs. With none, the page faults of fresh memory take as long as the
# products, and an arena for each graph would hold gigabytes.
onnxruntime.create_and_register_allocator(
    onnxruntime.OrtMemoryInfo(
        "Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
    ),
    onnxruntime.OrtArenaCfg({}),
)


def gains(layer: torch.nn.Linear) -> bool:
    return layer.in_features % BLOCK == 0 and min(layer.weight.shape) >= MIN_WIDTH


class _Stage(NamedTuple):
    """A part of a graph that is ready to run. Its first fields are named as a node's are."""

    input: Sequence[str]
    output: Sequence[str]
    run: Callable[..., Sequence[np.ndarray]]


class Graph:
    """A function of a float32 tensor, built an operator at a time. Strings name its values.

    It may also take tensors of indices, which go by the names given here.
    """

    input = "x"

    def __init__(self, *indices: str) -> None:
        self._indices = indices
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Add an operator. An input that is not a value's name becomes a constant."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"{kind}{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [output], name=output, **attributes))
        return output

    def _constant(self, value: Any) -> str:
        name = f"constant{len(self._constants)}"
        array = widened(value).numpy() if torch.is_tensor(value) else np.asarray(value)
        self._constants.append(numpy_helper.from_array(array, name))
        return name

    def linear(self, values: str, *layers: torch.nn.Linear) -> list[str]:
        """What each layer makes of the same values. A layer is int8 if it gains from that."""
        op, int8 = self.op, all(map(gains, layers))
        if int8 and avx2_code.suits_this_cpu() and all(map(avx2.takes, layers)):
            outputs = [f"Linear{len(self._nodes)}_{number}" for number in range(len(layers))]
            self._nodes.append(_Stage([values], outputs, avx2.Linears(layers)))
            return outputs
        if int8:
            products = self._int8_products(values, layers)
        else:
            products = [op("MatMul", values, layer.weight.T) for layer in layers]
        return [
            product if layer.bias is None else op("Add", product, layer.bias)
            for product, layer in zip(products, layers, strict=True)
        ]

    def _int8_products(self, values: str, layers: Sequence[torch.nn.Linear]) -> list[str]:
        op, centre = self.op, np.uint8(CENTRE)
        rotated = op("MatMul", op("Reshape", values, [-1, BLOCK]), ROTATION)
        rows = op("Reshape", rotated, [-1, layers[0].in_features])
        reach = op("Max", op("ReduceMax", rows, [1]), op("Neg", op("ReduceMin", rows, [1])))
        steps = op("Div", op("Max", reach, np.float32(TINY)), np.float32(VALUE_LIMIT))
        step = op("Reshape", steps, [-1])
        levels = op("QuantizeLinear", rows, step, op("Expand", centre, op("Shape", step)), axis=0)
        shape = op("Concat", op("Shape", values, end=-1), [-1], axis=0)
        products = []
        for layer in layers:
            weight, scale = weight_levels(layer)
            operands = levels, weight.T.contiguous(), np.float32(1), scale, centre
            product = op("MatMulIntegerToFloat", *operands, domain=FUSED)
            products.append(op("Reshape", op("Mul", product, steps), shape))
        return products

    def compile(self, output: str) -> Callable[..., torch.Tensor]:
        stages: list[_Stage] = []
        for ready, group in groupby(self._nodes, lambda node: isinstance(node, _Stage)):
            nodes = list(group)
            stages += nodes if ready else [self._session(nodes, output)]
        names = Graph.input, *self._indices
        last_reader = {name: stage for stage in stages for name in stage.input}

        def run(*tensors: torch.Tensor) -> torch.Tensor:
            known = {name: tensor.numpy() for name, tensor in zip(names, tensors, strict=True)}
            for stage in stages:
                inputs = [known[name] for name in stage.input]
                known.update(zip(stage.output, stage.run(*inputs), strict=True))
                for name in stage.input:  # its memory is used again while the CPU still holds it
                    if last_reader[name] is stage:
                        del known[name]
            return torch.from_numpy(known[output])

        return run

    def _session(self, nodes: list[Any], result: str) -> _Stage:
        own = set(map(id, nodes))
        read = {name for node in nodes for name in node.input}
        made = {name for node in nodes for name in node.output}
        wanted = {name for node in self._nodes if id(node) not in own for name in node.input}
        constants = [constant for constant in self._constants if constant.name in read]
        inputs = sorted(read - made - {constant.name for constant in constants})
        outputs = sorted(made & (wanted | {result}))
        types = dict.fromkeys(self._indices, TensorProto.INT64)
        ends = [
            [
                helper.make_tensor_value_info(name, types.get(name, TensorProto.FLOAT), None)
                for name in names
            ]
            for names in (inputs, outputs)
        ]
        graph = helper.make_graph(nodes, "int8", *ends, constants)
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid(FUSED, 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # callers run one batch on each core
        options.add_session_config_entry("session.use_env_allocators", "1")
        options.enable_mem_pattern = False
        options.log_severity_level = 3
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )
        return _Stage(
            inputs,
            outputs,
            lambda *arrays: session.run(outputs, dict(zip(inputs, arrays, strict=True))),
        )
