"""Writes skl2onnx converters as arithmetic, so that each reads like the `predict` that it mirrors.

    @converter(Gated)
    def _convert(model: Gated, rows: Tensor) -> Tensor:
        return rows.affine(model.coef_, model.intercept_) * rows[:, :1].apply("Exp")

Each operation is one node, and the daemon pays for every node on every reading.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from onnx import helper
from skl2onnx import update_registered_converter
from skl2onnx.common.data_types import FloatTensorType

OPSET = 18

Estimator = TypeVar("Estimator")


@dataclass(frozen=True)
class Tensor:
    """A value in the graph that is being written. Operands may be tensors, arrays or numbers."""

    name: str
    scope: Any  # skl2onnx's source of unique names
    container: Any  # and its list of nodes
    precision: type[np.floating] = np.float32  # of the constants that it is combined with

    __array_ufunc__ = None  # makes `array * tensor` come here

    def apply(self, operator: str, *operands: "Operand", **attributes: Any) -> "Tensor":
        """Any ONNX operator, with this as its first input. Integer arrays stay integers, as indices need."""
        return self._node(operator, [self, *operands], **attributes)

    def affine(self, matrix: ArrayLike, offset: "Operand" = 0.0) -> "Tensor":
        """`self @ matrix + offset`. A vector stands for a matrix of one column."""
        matrix = np.asarray(matrix, float)
        return self.apply("Gemm", matrix.reshape(len(matrix), -1), _real(offset))

    def cast(self, precision: type[np.floating]) -> "Tensor":
        """Change precision. A graph must end in float32."""
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(precision))
        return replace(self.apply("Cast", to=kind), precision=precision)

    def sum(self) -> "Tensor":
        """Return each row's total, as one column."""
        return self.apply("ReduceSum", [1])

    def clip(self, low: ArrayLike, high: ArrayLike) -> "Tensor":
        if np.ndim(low) == np.ndim(high) == 0:
            return self.apply("Clip", _real(low), _real(high))
        return self.apply("Max", _real(low)).apply("Min", _real(high))

    def where(self, then: "Operand", otherwise: "Operand") -> "Tensor":
        """Choose by this tensor of booleans."""
        return self.apply("Where", _real(then), _real(otherwise))

    def beside(self, *others: "Tensor") -> "Tensor":
        """Return this tensor's columns, then those of the others."""
        return self.apply("Concat", *others, axis=1)

    def __getitem__(self, key: tuple[slice, slice | Sequence[int] | np.ndarray]) -> "Tensor":
        """Columns, as `tensor[:, 2:5]` or `tensor[:, [0, 3]]`."""
        _, columns = key
        if not isinstance(columns, slice):
            return self.apply("Gather", np.asarray(columns, int), axis=1)
        stop = np.iinfo(np.int64).max if columns.stop is None else columns.stop
        return self.apply("Slice", [columns.start or 0], [stop], [1], [columns.step or 1])

    def __add__(self, other: "Operand") -> "Tensor":
        return self.apply("Add", _real(other))

    def __sub__(self, other: "Operand") -> "Tensor":
        return self.apply("Sub", _real(other))

    def __rsub__(self, other: "Operand") -> "Tensor":
        return self._node("Sub", [_real(other), self])

    def __mul__(self, other: "Operand") -> "Tensor":
        return self.apply("Mul", _real(other))

    def __truediv__(self, other: "Operand") -> "Tensor":
        return self.apply("Div", _real(other))

    __radd__, __rmul__ = __add__, __mul__

    def _node(self, operator: str, operands: Sequence["Operand"], **attributes: Any) -> "Tensor":
        inputs = [each.name if isinstance(each, Tensor) else self._constant(each) for each in operands]
        output = self.scope.get_unique_variable_name(operator.lower())
        name = self.scope.get_unique_operator_name(operator)
        self.container.add_node(operator, inputs, output, op_version=OPSET, name=name, **attributes)
        return replace(self, name=output)

    def _constant(self, values: ArrayLike) -> str:
        array = np.asarray(values)
        array = array.astype({"f": self.precision, "b": np.bool_}.get(array.dtype.kind, np.int64))
        name = self.scope.get_unique_variable_name("constant")
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        self.container.add_initializer(name, kind, list(array.shape), array.ravel())
        return name


Operand = Tensor | ArrayLike
Converter = Callable[[Estimator, Tensor], Tensor]


def converter(estimator_type: type[Estimator]) -> Callable[[Converter[Estimator]], Converter[Estimator]]:
    """Register with skl2onnx a function from a fitted estimator and its input rows to one float table.

    The function stays callable, so that the converter of an estimator made of others can call theirs.
    """

    def register(write: Converter[Estimator]) -> Converter[Estimator]:
        def parse(scope: Any, estimator: Estimator, inputs: list[Any], custom_parsers: Any = None) -> Any:
            operator = scope.declare_local_operator(alias, estimator)
            operator.inputs = inputs
            operator.outputs.append(scope.declare_local_variable("table", FloatTensorType()))
            return operator.outputs

        def shape(operator: Any) -> None:
            operator.outputs[0].type = FloatTensorType([None, None])

        def convert(scope: Any, operator: Any, container: Any) -> None:
            table = write(operator.raw_operator, Tensor(operator.inputs[0].full_name, scope, container))
            name = scope.get_unique_operator_name("Identity")
            container.add_node("Identity", table.name, operator.outputs[0].full_name, name=name)

        alias = f"Edgeaq{estimator_type.__name__}"
        update_registered_converter(estimator_type, alias, shape, convert, parser=parse)
        return write

    return register


def _real(operand: Operand) -> Operand:
    return operand if isinstance(operand, Tensor) else np.asarray(operand, float)
