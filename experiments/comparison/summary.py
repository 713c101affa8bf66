"""An entry's runs as figures for each seed, and their interquartile means with bootstrap intervals."""

import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import trim_mean

from reacharm.common.arrays import Floats
from reacharm.common.errors import damaged_if_wrong
from reacharm.experiments.comparison.entries import Entry
from reacharm.experiments.jobs.timed_run import TIMING
from reacharm.experiments.runs.config_file import read_toml
from reacharm.experiments.runs.folder import CONFIG, RESULT, TRAINING_LOG, file_in, read_metrics

RESAMPLES = 2000
SCORES = ("success_rate", "median_error_m", "median_settle_s", "effort", "jitter")
TIMES = ("seconds_to_95", "steps_to_95")
MEASURES = (*SCORES, *TIMES, "mean_success", "steps", "seconds")


def interquartile_mean(values: Floats) -> Floats:
    """Of values (seeds, ...): the mean of the middle half, and the ends of its 95% interval, (3, ...)."""
    resampled = values[np.random.default_rng(0).integers(len(values), size=(len(values), RESAMPLES))]
    # No interpolation between resamples, so that an infinite time stays infinite.
    ends = np.quantile(trim_mean(resampled, 0.25), [0.025, 0.975], axis=0, method="nearest")
    return np.array([trim_mean(values, 0.25), *ends])


def summarise_entry(entry: Entry, folders: Sequence[Path], failures: Mapping[str, str]) -> dict[str, Any]:
    """As JSON values. Each measure is a list with a value for each of "seeds"; None is never."""
    runs = [_read_run(folder) for folder in folders]
    timed = all("processor" in run for run in runs)
    by_seed = {name: [run.get(name) for run in runs] for name in MEASURES}
    known = [name for name in MEASURES if runs and (timed or name not in TIMES)]
    settings = entry.plan.config.tables()
    del settings["run"]["seed"], settings["task"]["scales"]
    return {
        "seeds": [run["seed"] for run in runs],
        **by_seed,
        "summary": {name: _summary(by_seed[name]) for name in known},
        "failures": dict(failures),
        "runs": [str(folder) for folder in folders],
        "processors": sorted({run["processor"] for run in runs if "processor" in run}),
        "settings": settings,
        "tuning": entry.tuning,
        "curves": [run["curve"] for run in runs],
        "training_curves": [run["training_curve"] for run in runs],
    }


def _summary(values: Sequence[float | None]) -> dict[str, float | None]:
    numbers = np.array([math.inf if value is None else value for value in values], float)
    figures = zip(
        ("iqm", "low", "high", "median"), (*interquartile_mean(numbers), np.median(numbers)), strict=True
    )
    return {name: float(value) if math.isfinite(value) else None for name, value in figures}


def _read_run(folder: Path) -> dict[str, Any]:
    rows = read_metrics(folder)
    training = read_metrics(folder, TRAINING_LOG) if (folder / TRAINING_LOG).exists() else []
    with damaged_if_wrong(folder):
        result = json.loads(file_in(folder, RESULT).read_bytes())
        # Only a run that compare trained has a clock that started with its process.
        timing = json.loads(path.read_bytes()) if (path := file_in(folder, TIMING)).exists() else {}
        curve = {
            name: [row[name] for row in rows]
            for name in ("steps", "seconds", "success_rate", "episode_return")
        }
        training = [row for row in training if math.isfinite(row["running_return"])]
        spans = np.diff(curve["steps"], prepend=0)
        return {
            **timing,
            **{name: None if result[name] is None else float(result[name]) for name in SCORES},
            "seed": read_toml(folder / CONFIG)["run"]["seed"],
            "steps": int(curve["steps"][-1]),
            "seconds": curve["seconds"][-1],
            # The area under the curve: how much was learned per step.
            "mean_success": float(np.average(curve["success_rate"], weights=spans if spans.any() else None)),
            "curve": curve,
            "training_curve": {
                name: [row[name] for row in training] for name in ("steps", "seconds", "running_return")
            },
        }
