"""Runs a graph in numpy, on devices for which onnxruntime has no build."""

import struct
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeaq.errors import UserError
from edgeaq.models.graph import DATA_TYPES, read_graph

Array = NDArray[Any]

OPSET = 18  # the operators below follow this version of the ONNX standard, which is the one that we export


def _gemm(a: Array, b: Array, c: Array) -> Array:
    return a @ b + c


def _slice(data: Array, starts: Array, ends: Array, axes: Array, steps: Array) -> Array:
    index = [slice(None)] * data.ndim
    for axis, *bounds in zip(axes.tolist(), starts.tolist(), ends.tolist(), steps.tolist(), strict=True):
        index[axis] = slice(*bounds)
    return data[tuple(index)]


def _softmax(data: Array, axis: int = -1) -> Array:
    powers = np.exp(data - data.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def _hardmax(data: Array, axis: int = -1) -> Array:
    marks = np.zeros_like(data)
    np.put_along_axis(marks, data.argmax(axis, keepdims=True), 1, axis)
    return marks


def _reduction(function: Callable[..., Array]) -> Callable[..., Array]:
    return lambda data, axes, keepdims=1: function(data, tuple(axes.tolist()), keepdims=bool(keepdims))


# Inputs are passed by position and attributes by name, so an attribute that is not listed raises TypeError.
# Indices are cast, as a 32-bit numpy does not take them as int64.
OPERATORS: dict[str, Callable[..., Array]] = {
    "Abs": np.abs,
    "Add": np.add,
    "Cast": lambda data, to: data.astype(DATA_TYPES[to][0]),
    "Clip": lambda data, low, high: np.minimum(np.maximum(data, low), high),
    "Concat": lambda *parts, axis: np.concatenate(parts, axis),
    "Div": np.divide,
    "Exp": np.exp,
    "Gather": lambda data, indices, axis=0: data.take(indices.astype(np.intp), axis),
    "Gemm": _gemm,
    "Greater": np.greater,
    "Hardmax": _hardmax,
    "Identity": lambda data: data,
    "IsNaN": np.isnan,
    "Less": np.less,
    "Log": np.log,
    "Max": lambda *parts: reduce(np.maximum, parts),
    "Min": lambda *parts: reduce(np.minimum, parts),
    "Mul": np.multiply,
    "ReduceSum": _reduction(np.sum),
    "Relu": lambda data: np.maximum(data, 0),
    "Sigmoid": lambda data: 1 / (1 + np.exp(-data)),
    "Slice": _slice,
    "Softmax": _softmax,
    "Sqrt": np.sqrt,
    "Sub": np.subtract,
    "Tanh": np.tanh,
    "Tile": lambda data, repeats: np.tile(data, repeats.tolist()),
    "Where": np.where,
}


class NumpyRunner:
    def __init__(self, content: bytes) -> None:
        try:
            graph = self._graph = read_graph(content)
        except (ValueError, LookupError, OverflowError, struct.error) as error:
            raise UserError(f"it is not a whole, self-contained ONNX file ({error})") from None
        unknown = sorted({node.operator for node in graph.nodes} - OPERATORS.keys())
        if unknown or graph.opset > OPSET:
            raise UserError(f"it needs onnxruntime, for {', '.join(unknown) or f'opset {graph.opset}'}")
        self.metadata = graph.metadata
        self._steps = [
            (partial(OPERATORS[node.operator], **node.attributes), node.inputs, node.output)
            for node in graph.nodes
        ]

    def run(self, rows: NDArray[np.float32]) -> NDArray[np.float32]:
        values = {**self._graph.constants, self._graph.input: rows}
        with np.errstate(all="ignore"):  # as in onnxruntime, an overflow gives infinity and no warning
            for operator, inputs, output in self._steps:
                values[output] = operator(*[values[name] for name in inputs])
        return np.asarray(values[self._graph.output], np.float32)
