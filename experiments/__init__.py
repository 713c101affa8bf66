"""Training, evaluating and filming runs. Importing this imports no torch."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from reacharm.experiments.comparison.race import compare
    from reacharm.experiments.evaluation import evaluate
    from reacharm.experiments.exporting.writer import export
    from reacharm.experiments.policy import load_policy
    from reacharm.experiments.recording import record
    from reacharm.experiments.training import resume, train
    from reacharm.experiments.tuning.search import tune

__all__ = ["compare", "evaluate", "export", "load_policy", "record", "resume", "train", "tune"]

# Each is imported on first use, so that `--help` and the workers start quickly.
_MODULES = {
    "compare": "comparison.race",
    "evaluate": "evaluation",
    "export": "exporting.writer",
    "load_policy": "policy",
    "record": "recording",
    "resume": "training",
    "train": "training",
    "tune": "tuning.search",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return resolve_name(f"{__name__}.{_MODULES[name]}:{name}")
