"""Matrix products by oneDNN, which comes with torch: on some processors, twice as quick for wide layers."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

WORTHWHILE = 96
"""With narrower layers, the calls cost more than they gain."""


@contextmanager
def products() -> Iterator[None]:
    """torch hands a product to oneDNN only when it may be rounded to 16 bits.

    oneDNN takes up that offer on Intel's matrix units, and stays in 32 bits on the processors of AMD.
    """
    matmul = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    before, matmul.fp32_precision = matmul.fp32_precision, "bf16"
    try:
        yield
    finally:
        matmul.fp32_precision = before
