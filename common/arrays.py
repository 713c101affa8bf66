"""Names for array types, whose shapes the docstrings give, and a quick `clip`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]


def clip(values: Floats, low: Floats | float, high: Floats | float) -> Floats:
    """Quicker than `np.clip` on small arrays."""
    return np.minimum(np.maximum(values, low), high)
