"""An array that notes each NumPy call made on it as an ONNX operator. It knows nothing of arms."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

from reacharm.common.arrays import Array

OPSET = 18
_END = np.iinfo(np.int64).max
_OPERATORS = {
    "absolute": "Abs",
    "add": "Add",
    "divide": "Div",
    "exp": "Exp",
    "log": "Log",
    "matmul": "MatMul",
    "maximum": "Max",
    "minimum": "Min",
    "multiply": "Mul",
    "negative": "Neg",
    "power": "Pow",
    "rint": "Round",
    "sign": "Sign",
    "sin": "Sin",
    "sqrt": "Sqrt",
    "subtract": "Sub",
    "tanh": "Tanh",
}
_COMPOSED: dict[str, Callable[..., Any]] = {
    "cos": lambda angle: np.sin(angle + np.pi / 2),  # older onnxruntimes have a float64 Sin, but no Cos
    "hypot": lambda x, y: np.sqrt(x * x + y * y),
    "log1p": lambda value: np.log(1 + value),
    "square": lambda value: value * value,
    "vecdot": lambda first, second: (first * second).sum(-1),
}


class Traced(NDArrayOperatorsMixin):
    """A value in a graph. Every call is also made on its `sample`, which gives the shape and the type.

    A call that it doesn't know raises TypeError, so that no sample can end up in the graph as a constant.
    """

    def __init__(
        self, sample: Array, operator: str = "", operands: Sequence[Traced | Array] = (), **attributes: Any
    ) -> None:
        """With no operator, it is an input."""
        self.sample, self.operator, self.operands, self.attributes = sample, operator, operands, attributes

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        if ufunc.__name__ not in (*_OPERATORS, *_COMPOSED) or method != "__call__" or options:
            return NotImplemented
        if ufunc.__name__ in _COMPOSED:
            return _COMPOSED[ufunc.__name__](*operands)
        sample = ufunc(*map(_sample, operands))
        return Traced(sample, _OPERATORS[ufunc.__name__], [_cast(each, sample.dtype) for each in operands])

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: dict[str, Any]) -> Any:
        known: dict[Any, Any] = {np.concatenate: _concatenate, np.stack: _stack, np.clip: Traced.clip}
        return known[function](*arguments, **options) if function in known else NotImplemented

    def __array__(self, *_: Any, **__: Any) -> Array:
        raise TypeError("A traced value cannot become a plain array.")

    def __bool__(self) -> bool:
        raise TypeError("A graph cannot branch on a traced value.")

    def __getitem__(self, index: Any) -> Traced:
        """Takes slices, whole numbers and None."""
        value, axis = self, 0
        for part in index if isinstance(index, tuple) else (index,):
            before: tuple[Any, ...] = (slice(None),) * axis
            if type(part) is int:
                operands = value, np.array(part, np.int64)
                value = Traced(value.sample[*before, part], "Gather", operands, axis=axis)
                continue
            if part is None:
                value = Traced(value.sample[*before, None], "Unsqueeze", (value, _integers(axis)))
            elif not isinstance(part, slice) or part.step is not None:
                raise TypeError(f"A traced value cannot be indexed by {part!r}.")
            elif part != slice(None):
                bounds = part.start or 0, _END if part.stop is None else part.stop, axis
                value = Traced(value.sample[*before, part], "Slice", (value, *map(_integers, bounds)))
            axis += 1
        return value

    def __iter__(self) -> Iterator[Traced]:
        return (self[index] for index in range(len(self.sample)))

    @property
    def shape(self) -> tuple[int | None, ...]:
        """None stands for the batch, which the graph leaves free."""
        return None, *self.sample.shape[1:]

    def astype(self, dtype: DTypeLike) -> Traced:
        if self.sample.dtype == dtype:
            return self
        return Traced(self.sample.astype(dtype), "Cast", [self], to=_element_type(dtype))

    def clip(self, low: Any = None, high: Any = None) -> Any:
        raised = self if low is None else np.maximum(self, low)
        return raised if high is None else np.minimum(raised, high)

    def reshape(self, *shape: int) -> Traced:
        """Give -1 for the batch."""
        return Traced(self.sample.reshape(shape), "Reshape", (self, _integers(*shape)))

    def swapaxes(self, first: int, second: int) -> Traced:
        order = list(range(self.sample.ndim))
        order[first], order[second] = order[second], order[first]
        return Traced(self.sample.swapaxes(first, second), "Transpose", [self], perm=order)

    def argmax(self, axis: int) -> Traced:
        return Traced(self.sample.argmax(axis).astype(np.int64), "ArgMax", [self], axis=axis, keepdims=0)

    def max(self, axis: int, keepdims: bool = False) -> Traced:
        return self._reduced(np.maximum, "ReduceMax", axis, keepdims)

    def sum(self, axis: int, keepdims: bool = False) -> Traced:
        return self._reduced(np.add, "ReduceSum", axis, keepdims)

    def _reduced(self, ufunc: np.ufunc, operator: str, axis: int, keepdims: bool) -> Traced:
        sample = ufunc.reduce(self.sample, axis, keepdims=keepdims)
        return Traced(sample, operator, (self, _integers(axis)), keepdims=int(keepdims))


def look_up(table: Array, rows: Traced) -> Traced:
    """For each column of `table` (rows, columns), its entry in `rows` (batch, columns or 1)."""
    rows = rows + np.zeros(table.shape[1], np.int64)
    return Traced(np.take_along_axis(table, rows.sample, 0), "GatherElements", (table, rows), axis=0)


def to_model(inputs: dict[str, Traced], outputs: dict[str, Traced]) -> onnx.ModelProto:
    """The graph that gives `outputs`, from those of `inputs` that it needs. Each one's first axis is free."""
    names = {id(value): name for name, value in inputs.items()}
    nodes: list[onnx.NodeProto] = []
    constants: list[onnx.TensorProto] = []

    def name_of(value: Traced | Array) -> str:
        if not isinstance(value, Traced):
            constants.append(numpy_helper.from_array(value, f"constant_{len(constants)}"))
            return constants[-1].name
        if id(value) not in names:
            operands = [name_of(operand) for operand in value.operands]
            names[id(value)] = name = f"{value.operator.lower()}_{len(nodes)}"
            nodes.append(helper.make_node(value.operator, operands, [name], name, **value.attributes))
        return names[id(value)]

    for name, value in outputs.items():
        nodes.append(helper.make_node("Identity", [name_of(value)], [name], name))
    used = {name for node in nodes for name in node.input}
    needed = [_port(name, value) for name, value in inputs.items() if name in used]
    graph = helper.make_graph(nodes, "policy", needed, [_port(*each) for each in outputs.items()], constants)
    # The oldest file format that has this opset, so that older runtimes read it too.
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", OPSET)])
    onnx.checker.check_model(model, full_check=True)
    return model


def _concatenate(parts: Sequence[Any], axis: int, dtype: DTypeLike | None = None) -> Traced:
    sample = np.concatenate([_sample(part) for part in parts], axis, dtype=dtype)
    return Traced(sample, "Concat", [_cast(part, sample.dtype) for part in parts], axis=axis)


def _stack(parts: Sequence[Any], axis: int) -> Traced:
    before = (slice(None),) * (axis % (_sample(parts[0]).ndim + 1))
    return _concatenate([part[*before, None] for part in parts], axis)


def _sample(value: Any) -> Any:
    return value.sample if isinstance(value, Traced) else value


def _cast(value: Any, dtype: DTypeLike) -> Traced | Array:
    """ONNX promotes no types."""
    return value.astype(dtype) if isinstance(value, Traced) else np.array(value, dtype)


def _integers(*values: int) -> Array:
    return np.array(values, np.int64)


def _element_type(dtype: DTypeLike) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def _port(name: str, value: Traced) -> onnx.ValueInfoProto:
    shape = ["batch", *value.sample.shape[1:]]
    return helper.make_tensor_value_info(name, _element_type(value.sample.dtype), shape)
