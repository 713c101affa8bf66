"""An Optuna study in a file, which a later call can go on with."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution
from optuna.exceptions import ExperimentalWarning
from optuna.storages.journal import JournalFileBackend
from optuna.trial import FrozenTrial, TrialState

from reacharm.common.errors import InputError, damaged_if_wrong
from reacharm.common.files import locked
from reacharm.experiments.comparison.same_task import differences
from reacharm.experiments.tuning.spaces import Space, nearby

NEARBY_TRIALS = 12
"""The first trials stay near the best so far, as a point drawn from the whole space seldom learns at all."""


class Study:
    def __init__(self, path: Path, space: Space, seed: int, lock: Any) -> None:
        """`lock` takes the place of Optuna's own, which outlives a process that is killed."""
        storage = optuna.storages.JournalStorage(JournalFileBackend(str(path), lock))
        self.optuna = optuna.create_study(
            storage=storage, study_name="tune", direction="minimize", load_if_exists=True
        )
        # A study doesn't keep its sampler's state, so the same seed again would repeat the same trials.
        seed = (seed + 7919 * len(self.optuna.trials)) % 2**32
        self.optuna.sampler = optuna.samplers.TPESampler(seed=seed, multivariate=True, constant_liar=True)
        self._space, self._random = space, np.random.default_rng(seed)
        self._distributions: dict[str, BaseDistribution] = {
            name: IntDistribution(low, high, log)
            if isinstance(low, int) and isinstance(high, int)
            else FloatDistribution(low, high, log)
            for name, (low, high, log) in space.items()
        }

    def begin(self, setup: Mapping[str, Any], first: Mapping[str, Any]) -> None:
        """Start with the point `first`, or go on. `setup` is all else that a trial's value depends on."""
        earlier = self.optuna.user_attrs.get("setup", setup)
        for name, then, now in differences(earlier, setup):
            raise InputError(f"This search began with {name} = {then}, not {now}. Choose another --out.")
        self.optuna.set_user_attr("setup", setup)
        if not self.optuna.trials:
            self.optuna.enqueue_trial({name: first[name] for name in self._distributions})
        for cut_short in self.optuna.get_trials(states=[TrialState.RUNNING]):
            self.optuna.enqueue_trial(cut_short.params)
            self.optuna.tell(cut_short.number, state=TrialState.FAIL)

    def ask(self) -> optuna.Trial:
        trials = self.optuna.get_trials(deepcopy=False)
        if len(trials) < NEARBY_TRIALS and all(trial.state != TrialState.WAITING for trial in trials):
            centre = self.optuna.best_trial if self.finished() else trials[0]
            self.optuna.enqueue_trial(nearby(centre.params, self._space, self._random))
        return self.optuna.ask(self._distributions)

    def tell(self, trial: optuna.Trial, value: float, outcome: str, failed: bool) -> None:
        trial.set_user_attr("outcome", outcome)
        trial.set_user_attr("failed", failed)
        self.optuna.tell(trial, value)

    def finished(self) -> list[FrozenTrial]:
        return self.optuna.get_trials(deepcopy=False, states=[TrialState.COMPLETE])


@contextmanager
def open_study(path: Path, space: Space, seed: int) -> Iterator[Study]:
    path.parent.mkdir(parents=True, exist_ok=True)
    busy = locked(path.with_name(f".{path.name}.busy"), f"Another process is using {path}.")
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with busy as lock, warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
            with damaged_if_wrong(path):
                study = Study(path, space, seed, lock)
            yield study
    finally:
        optuna.logging.set_verbosity(verbosity)
