"""Training, evaluating and filming runs. Importing this imports no torch."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from reacharm.experiments.collecting import collect
    from reacharm.experiments.comparison.race import compare
    from reacharm.experiments.evaluation.evaluate import evaluate
    from reacharm.experiments.exporting.writer import export
    from reacharm.experiments.policy import load_policy
    from reacharm.experiments.training.train import resume, train
    from reacharm.experiments.tuning.search import tune
    from reacharm.experiments.video.recording import record
    from reacharm.experiments.watching.server import watch

__all__ = [
    "collect",
    "compare",
    "evaluate",
    "export",
    "load_policy",
    "record",
    "resume",
    "train",
    "tune",
    "watch",
]

# Each is imported on first use, so that `--help` and the workers start quickly.
_MODULES = {
    "collect": "collecting",
    "compare": "comparison.race",
    "evaluate": "evaluation.evaluate",
    "export": "exporting.writer",
    "load_policy": "policy",
    "record": "video.recording",
    "resume": "training.train",
    "train": "training.train",
    "tune": "tuning.search",
    "watch": "watching.server",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return resolve_name(f"{__name__}.{_MODULES[name]}:{name}")
