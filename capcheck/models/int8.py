"""Run a model's large linear layers in int8 on ONNX Runtime.

Plain int8 ruins image towers, because a few channels hold huge values. Rotating blocks of
channels by a Hadamard matrix spreads those values out and needs no calibration data. Each token
gets a scale of its own, so a result never depends on the rest of its batch.
"""

import numpy as np
import onnxruntime
import torch
from onnx import TensorProto, helper, numpy_helper
from scipy.linalg import hadamard
from transformers.activations import GELUTanh

BLOCK = 32
# CPUs without VNNI add pairs of products in 16 bits, which overflow on larger weights.
WEIGHT_LIMIT = 63
# Below this width the call into the runtime costs more than int8 saves.
MIN_WIDTH = 256

_ROTATION = torch.from_numpy((hadamard(BLOCK) / np.sqrt(BLOCK)).astype(np.float32))


def _rotate(values: torch.Tensor) -> torch.Tensor:
    return (values.reshape(-1, BLOCK) @ _ROTATION).reshape(-1, values.shape[-1])


def _session(
    weight: np.ndarray, scale: np.ndarray, bias: np.ndarray
) -> onnxruntime.InferenceSession:
    constants = {
        "weight": weight,
        "scale": scale,
        "bias": bias,
        "one": np.array(1, np.float32),
        "centre": np.array(128, np.uint8),
    }
    nodes = [
        helper.make_node("QuantizeLinear", ["x", "step", "centres"], ["levels"], axis=0),
        helper.make_node(
            "MatMulIntegerToFloat",
            ["levels", "weight", "one", "scale", "centre"],
            ["product"],
            domain="com.microsoft",
        ),
        helper.make_node("Mul", ["product", "steps"], ["scaled"]),
        helper.make_node("Add", ["scaled", "bias"], ["y"]),
    ]
    graph = helper.make_graph(
        nodes,
        "linear",
        [
            helper.make_tensor_value_info("x", TensorProto.FLOAT, [None, len(weight)]),
            helper.make_tensor_value_info("step", TensorProto.FLOAT, [None]),
            helper.make_tensor_value_info("steps", TensorProto.FLOAT, [None, 1]),
            helper.make_tensor_value_info("centres", TensorProto.UINT8, [None]),
        ],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # callers run one batch on each core
    options.enable_cpu_mem_arena = False  # an arena for each layer would hold gigabytes
    options.enable_mem_pattern = False
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )


class Int8Linear(torch.nn.Module):
    """A stand-in for `torch.nn.Linear` on float32 CPU tensors."""

    def __init__(self, layer: torch.nn.Linear) -> None:
        super().__init__()
        weight = _rotate(layer.weight.detach())
        scale = weight.abs().amax(1).clamp_min(1e-12) / WEIGHT_LIMIT
        levels = (weight / scale[:, None]).round().to(torch.int8).T.contiguous()
        bias = torch.zeros_like(scale) if layer.bias is None else layer.bias.detach()
        self._session = _session(levels.numpy(), scale.numpy(), bias.numpy())

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        rows = _rotate(values)
        step = (torch.maximum(rows.amax(1), -rows.amin(1)).clamp_min(1e-12) / 127).numpy()
        feed = {
            "x": rows.numpy(),
            "step": step,
            "steps": step[:, None],
            "centres": np.full(len(step), 128, np.uint8),
        }
        (result,) = self._session.run(None, feed)
        return torch.from_numpy(result).reshape(*values.shape[:-1], -1)


class _Gelu(torch.nn.Module):
    """The tanh form of GELU written with a sigmoid, which torch computes much faster."""

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        gain = 2 * (2 / np.pi) ** 0.5
        return values.square().mul_(0.044715 * gain).add_(gain).mul_(values).sigmoid_().mul_(values)


def quantize(module: torch.nn.Module) -> None:
    """Replace, in place, each linear layer of `module` that gains from int8."""
    for name, child in list(module.named_children()):
        if isinstance(child, GELUTanh):
            setattr(module, name, _Gelu())
        elif type(child) is not torch.nn.Linear:
            quantize(child)
        elif child.in_features % BLOCK == 0 and min(child.weight.shape) >= MIN_WIDTH:
            setattr(module, name, Int8Linear(child))
