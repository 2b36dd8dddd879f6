"""Reads an ONNX file without the onnx package, which is too heavy for a small device.

The file is a protocol buffer. The field numbers below are those of onnx.proto.
"""

import struct
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# By TensorProto.DataType: the numpy type, and the field that holds a tensor's values if raw_data does not.
DATA_TYPES: dict[int, tuple[str, int]] = {
    1: ("<f4", 4),
    6: ("<i4", 5),
    7: ("<i8", 7),
    9: ("?", 5),
    11: ("<f8", 10),
}

_VARINT, _BYTES = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}  # by wire type


class Node(NamedTuple):
    operator: str  # with its domain in front, unless that is the standard one
    inputs: list[str]  # an empty name stands for an optional input that is left out
    output: str
    attributes: dict[str, int | float]


class Graph(NamedTuple):
    """A graph with one input and one output, whose nodes are in the order in which they can be run."""

    input: str
    output: str
    nodes: list[Node]
    constants: dict[str, NDArray[np.generic]]
    opset: int
    metadata: dict[str, str]


class Fields:
    """The fields of one message, by number. Each occurrence is kept as its bytes."""

    def __init__(self, content: bytes) -> None:
        self._found: defaultdict[int, list[bytes]] = defaultdict(list)
        position = 0
        while position < len(content):
            key, position = _varint(content, position)
            if key & 7 == _VARINT:
                _, end = _varint(content, position)
            elif key & 7 == _BYTES:
                size, position = _varint(content, position)
                end = position + size
            else:
                end = position + _FIXED_SIZES[key & 7]
            if not position <= end <= len(content):
                raise ValueError("it ends too soon")
            self._found[key >> 3].append(content[position:end])
            position = end

    def __contains__(self, number: int) -> bool:
        return number in self._found

    def joined(self, number: int) -> bytes:
        """Return the bytes of all occurrences, which for numbers are the same whether packed or not."""
        return b"".join(self._found.get(number, ()))

    def texts(self, number: int) -> list[str]:
        return [each.decode() for each in self._found.get(number, ())]

    def text(self, number: int) -> str:
        return self.joined(number).decode()

    def messages(self, number: int) -> list["Fields"]:
        return [Fields(each) for each in self._found.get(number, ())]

    def integers(self, number: int) -> Iterator[int]:
        content, position = self.joined(number), 0
        while position < len(content):
            value, position = _varint(content, position)
            yield value


def read_graph(content: bytes) -> Graph:
    """Return the graph of an ONNX file. A damaged file raises ValueError, LookupError or struct.error."""
    model = Fields(content)
    graph = Fields(model.joined(7))
    return Graph(
        input=graph.messages(11)[0].text(1),
        output=graph.messages(12)[0].text(1),
        nodes=[_node(node) for node in graph.messages(1)],
        constants={tensor.text(8): _array(tensor) for tensor in graph.messages(5)},
        opset=max(max(opset.integers(2)) for opset in model.messages(8) if not opset.text(1)),
        metadata={entry.text(1): entry.text(2) for entry in model.messages(14)},
    )


def _node(node: Fields) -> Node:
    attributes = {
        each.text(1): struct.unpack("<f", each.joined(2))[0] if 2 in each else next(each.integers(3), 0)
        for each in node.messages(5)
    }
    operator = ".".join(filter(None, [node.text(7), node.text(4)]))
    return Node(operator, node.texts(1), node.texts(2)[0], attributes)


def _array(tensor: Fields) -> NDArray[np.generic]:
    if 13 in tensor:
        raise ValueError("it takes weights from another file")
    kind, number = DATA_TYPES[next(tensor.integers(2), 0)]
    if 9 in tensor or np.dtype(kind).kind == "f":
        values = np.frombuffer(tensor.joined(9) or tensor.joined(number), kind)
    else:
        values = np.array(list(tensor.integers(number)), kind)
    return values.reshape(list(tensor.integers(1)))


def _varint(content: bytes, position: int) -> tuple[int, int]:
    """Return the signed 64-bit number that starts at `position`, and the position after it."""
    value = 0
    for index, byte in enumerate(content[position : position + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value - (value >> 63 << 64), position + index + 1
    raise ValueError("it holds a broken number")
