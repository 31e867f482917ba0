"""ONNX Runtime graphs whose linear layers are int8.

Plain int8 ruins image towers, because a few channels hold huge values. Rotating blocks of
channels by a Hadamard matrix spreads those values out and needs no calibration data. Each token
gets a scale of its own, so a result never depends on the rest of its batch.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnxruntime
import torch
from onnx import TensorProto, helper, numpy_helper
from scipy.linalg import hadamard

BLOCK = 32
# CPUs without VNNI add pairs of products in 16 bits, which overflow on larger weights.
WEIGHT_LIMIT = 63
# Below this width, turning the values into int8 costs more than it saves.
MIN_WIDTH = 256
CENTRE = np.uint8(128)  # the level that stands for zero
TINY = 1e-12  # keeps a row of zeros from dividing by zero
FUSED = "com.microsoft"  # the domain of the runtime's own operators

_ROTATION = (hadamard(BLOCK) / np.sqrt(BLOCK)).astype(np.float32)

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


class Graph:
    """A function of one float32 tensor, built an operator at a time. Strings name its values."""

    input = "x"

    def __init__(self) -> None:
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
        array = _widened(value).numpy() if torch.is_tensor(value) else np.asarray(value)
        self._constants.append(numpy_helper.from_array(array, name))
        return name

    def linear(self, values: str, *layers: torch.nn.Linear) -> list[str]:
        """What each layer makes of the same values. A layer is int8 if it gains from that."""
        op = self.op
        if all(map(gains, layers)):
            products = self._int8_products(values, layers)
        else:
            products = [op("MatMul", values, layer.weight.T) for layer in layers]
        return [
            product if layer.bias is None else op("Add", product, layer.bias)
            for product, layer in zip(products, layers, strict=True)
        ]

    def _int8_products(self, values: str, layers: Sequence[torch.nn.Linear]) -> list[str]:
        op = self.op
        rotated = op("MatMul", op("Reshape", values, [-1, BLOCK]), _ROTATION)
        rows = op("Reshape", rotated, [-1, layers[0].in_features])
        reach = op("Max", op("ReduceMax", rows, [1]), op("Neg", op("ReduceMin", rows, [1])))
        steps = op("Div", op("Max", reach, np.float32(TINY)), np.float32(127))
        step = op("Reshape", steps, [-1])
        levels = op("QuantizeLinear", rows, step, op("Expand", CENTRE, op("Shape", step)), axis=0)
        shape = op("Concat", op("Shape", values, end=-1), [-1], axis=0)
        products = []
        for layer in layers:
            weight, scale = _quantized(_widened(layer.weight))
            operands = levels, weight, np.float32(1), scale, CENTRE
            product = op("MatMulIntegerToFloat", *operands, domain=FUSED)
            products.append(op("Reshape", op("Mul", product, steps), shape))
        return products

    def compile(self, output: str) -> Callable[[torch.Tensor], torch.Tensor]:
        ends = [
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None)]
            for name in (self.input, output)
        ]
        graph = helper.make_graph(self._nodes, "int8", *ends, self._constants)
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
        return lambda values: torch.from_numpy(session.run(None, {Graph.input: values.numpy()})[0])


def _widened(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().float() if tensor.is_floating_point() else tensor


def _quantized(weight: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    weight = (weight.reshape(-1, BLOCK) @ torch.from_numpy(_ROTATION)).reshape(weight.shape)
    # No step copies the weights again, which would double the time that a model takes to load.
    scale = torch.maximum(weight.amax(1), -weight.amin(1)).clamp_min(TINY) / WEIGHT_LIMIT
    return weight.div_(scale[:, None]).round_().to(torch.int8).T.contiguous(), scale
