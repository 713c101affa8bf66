"""The `vary` setting: how the real arm may differ from its file."""

from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field

from reacharm.common.settings import Settings


def _one_value_will_do(value: Any) -> Any:
    ends = [value] if np.isscalar(value) else value
    if not isinstance(ends, list | tuple) or len(ends) not in (1, 2) or any(type(e) is bool for e in ends):
        raise ValueError(f"Give one number, or two as [low, high], but got {value!r}.")
    return ends[0], ends[-1]


def _low_comes_first(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] > ends[1]:
        raise ValueError(f"Write [low, high] with low first, but got {list(ends)}.")
    return ends


def _one_range_will_do(value: Any) -> Any:
    has_ranges = isinstance(value, list | tuple) and any(isinstance(each, list | tuple) for each in value)
    return value if has_ranges else [value]


type Range[Number] = Annotated[
    tuple[Number, Number], BeforeValidator(_one_value_will_do), AfterValidator(_low_comes_first)
]


class Vary(Settings):
    """Each episode draws from these ranges, for each link or joint apart. What is left out stays exact."""

    mass: Range[Annotated[float, Field(ge=0.01, le=100)]] | None = None
    """A factor on a link's mass and inertia."""
    payload: Range[Annotated[float, Field(ge=0, le=1e4)]] | None = None
    """Kilograms at the tip."""
    damping: Range[Annotated[float, Field(ge=0, le=1000)]] | None = None
    """A factor on a joint's damping."""
    friction: Annotated[tuple[Range[float], ...], BeforeValidator(_one_range_will_do)] | None = None
    """N·m added to a joint's friction: one range for all joints, or a list of ranges."""
    strength: Range[Annotated[float, Field(ge=0.01, le=100)]] | None = None
    """A factor on the torque that a motor really gives."""
    noise: Range[Annotated[float, Field(ge=0, le=1)]] | None = None
    """The standard deviation of a measured position, in radians. A speed's is this much per step."""
    delay: Range[Annotated[int, Field(ge=0, le=50)]] | None = None
    """Whole steps from a command to its effect."""
