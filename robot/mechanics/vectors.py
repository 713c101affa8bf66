"""Small linear algebra for compiled loops. 3-vectors are tuples, which cost no allocation."""

import zlib
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, cast

import numba
import numpy as np
from numba.extending import is_jitted

from reacharm.common.arrays import Floats

Vector = tuple[float, float, float]


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile with Numba on first use, and keep the result on disk if there is a place for it."""
    # Numba watches only a function's own file, but it names its cache after the function.
    source = Path(function.__code__.co_filename).read_bytes()
    function.__qualname__ += f"_{zlib.crc32(source + repr(_built_in(function.__globals__)).encode()):08x}"
    try:
        return cast(Function, numba.njit(cache=True, error_model="numpy")(function))
    except RuntimeError:  # neither this folder nor the user's home can be written to
        return cast(Function, numba.njit(error_model="numpy")(function))


def _built_in(namespace: dict[str, Any]) -> list[Any]:
    """What a module's compiled code may have built into it: constants, and other compiled functions."""
    parts: list[Any] = []
    for name, value in namespace.items():
        if is_jitted(value):
            parts.append(value.py_func.__qualname__)  # which ends in the checksum of its own sources
        elif name.isupper() and isinstance(value, int | float | tuple | np.ndarray):
            parts.append(value)
        elif isinstance(value, ModuleType) and value.__name__.startswith("reacharm."):
            parts += _built_in(vars(value))
    return parts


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
