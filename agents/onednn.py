"""A linear layer on oneDNN, which comes with torch: on some processors, twice as quick for wide layers."""

from typing import Any

import torch
from torch import Tensor

WORTHWHILE = 32_768
"""A layer with fewer weights gains less than the call costs."""


def is_available(device: str) -> bool:
    """A run that chose oneDNN may have moved to a machine without it."""
    return device == "cpu" and hasattr(torch.ops.mkldnn, "_linear_pointwise")


def addmm(bias: Tensor, values: Tensor, matrix: Tensor) -> Tensor:
    """`torch.addmm`, in float32 as well, but summed in another order."""
    if matrix.numel() < WORTHWHILE:
        return torch.addmm(bias, values, matrix)
    result: Tensor = _Addmm.apply(bias, values, matrix)  # type: ignore[no-untyped-call]
    return result


class _Addmm(torch.autograd.Function):
    """torch has the kernel, but has not told autograd of it."""

    @staticmethod
    def forward(context: Any, bias: Tensor, values: Tensor, matrix: Tensor) -> Tensor:
        context.save_for_backward(values, matrix)
        return _product(values, matrix, bias)

    @staticmethod
    def backward(context: Any, outer: Tensor) -> tuple[Tensor | None, ...]:
        values, matrix = context.saved_tensors
        of_bias, of_values, of_matrix = context.needs_input_grad
        return (
            outer.sum(dim=0) if of_bias else None,
            _product(outer, matrix.T) if of_values else None,
            _product(values.T, outer) if of_matrix else None,
        )


def _product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    result: Tensor = torch.ops.mkldnn._linear_pointwise(left, right.T, bias, "none", [], "")
    return result
