"""What a trial is worth, from its validation episodes alone. Lower is better."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

WORST = 4.0
"""The value of a run that fails, in budgets."""


class Outcome(NamedTuple):
    value: float
    words: str
    failed: bool = False


def outcome_of(rows: Sequence[Mapping[str, float]], success: float, budget: float) -> Outcome:
    """The seconds until `rows`, those of metrics.csv, first show `success`.

    A run that never does is worth from 2 to 4 budgets, by how near it came. That leads the search towards
    success even while no trial has any.
    """
    for row in rows:
        if row["success_rate"] >= success:
            return Outcome(min(row["seconds"], 2 * budget), f"{success:.0%} after {row['seconds']:.1f} s")
    best = max(row["success_rate"] for row in rows)
    error = min(row["median_error_m"] for row in rows)
    # The error, from a millimetre to a metre, still ranks runs that never succeed.
    farness = min(math.log1p(error / 1e-3) / math.log1p(1e3), 1.0)
    value = budget * (2 + (1 - best / success) + farness)
    return Outcome(value, f"at best {best:.0%} and {1000 * error:.1f} mm")


def failure(cause: str, budget: float) -> Outcome:
    return Outcome(WORST * budget, f"failed: {cause}", failed=True)
