"""Small linear algebra for compiled loops. 3-vectors are tuples, which cost no allocation."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

from reacharm.common.arrays import Floats

Vector = tuple[float, float, float]
_Function = TypeVar("_Function", bound=Callable[..., Any])


class _QuickCache(FunctionCache):
    """Numba's own first imports all that it could compile, SciPy too, which takes a fifth of a second."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            rtsys.initialize(target_context)
            return self._load_overload(sig, target_context)
        except (AttributeError, OSError):  # another Numba, or a file in use
            return super().load_overload(sig, target_context)


def compiled(function: _Function) -> _Function:
    """Compile with Numba on first use, and keep the result on disk."""
    dispatcher: Any = numba.njit(error_model="numpy")(function)
    dispatcher._cache = _QuickCache(function)
    return cast(_Function, dispatcher)


@compiled
def vector(values: Floats) -> Vector:
    return values[0], values[1], values[2]


@compiled
def add(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@compiled
def subtract(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@compiled
def scale(factor: float, a: Vector) -> Vector:
    return factor * a[0], factor * a[1], factor * a[2]


@compiled
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@compiled
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@compiled
def store(out: Floats, a: Vector) -> None:
    out[0], out[1], out[2] = a


@compiled
def multiply(matrix: Floats, a: Vector) -> Vector:
    """matrix @ a"""
    return dot(vector(matrix[0]), a), dot(vector(matrix[1]), a), dot(vector(matrix[2]), a)


@compiled
def multiply_transposed(matrix: Floats, a: Vector) -> Vector:
    """matrix.T @ a"""
    first_two = add(scale(a[0], vector(matrix[0])), scale(a[1], vector(matrix[1])))
    return add(first_two, scale(a[2], vector(matrix[2])))


@compiled
def turn(a: Vector, axis: Vector, cosine: float, sine: float) -> Vector:
    """Rodrigues' formula: `a` turned about a unit axis."""
    along = scale((1.0 - cosine) * dot(axis, a), axis)
    return add(add(scale(cosine, a), scale(sine, cross(axis, a))), along)


@compiled
def invert(matrix: Floats) -> None:
    """Invert a small positive definite matrix in place, by Gauss-Jordan elimination.

    Numba's own `inv` loads SciPy's LAPACK, which takes longer than all of a run's inversions.
    """
    size = len(matrix)
    for pivot in range(size):
        reciprocal = 1.0 / matrix[pivot, pivot]
        matrix[pivot, pivot] = 1.0
        for column in range(size):
            matrix[pivot, column] *= reciprocal
        for row in range(size):
            if row != pivot:
                factor = matrix[row, pivot]
                matrix[row, pivot] = 0.0
                for column in range(size):
                    matrix[row, column] -= factor * matrix[pivot, column]
