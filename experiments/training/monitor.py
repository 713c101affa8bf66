"""Watches a run: validates it, logs it, keeps its best policy and says when to stop."""

import csv
import math
import time
from pathlib import Path
from typing import Any

import numpy as np

from reacharm.agents.agent import Agent
from reacharm.common.errors import InputError, RunError
from reacharm.common.state import State, is_finite, save_state
from reacharm.experiments.evaluation.results import write_csv
from reacharm.experiments.problems.problem import Problem, Score
from reacharm.experiments.runs.config import RunConfig
from reacharm.experiments.runs.folder import METRICS, POLICY, RESULT, VIDEO, file_in
from reacharm.experiments.training.progress import ProgressBar


class Monitor:
    def __init__(
        self, folder: Path, config: RunConfig, problem: Problem, bar: ProgressBar, started: float
    ) -> None:
        """`started` is the `time.monotonic()` from which the run's seconds count."""
        self._folder, self._config, self._problem, self._bar = folder, config, problem, bar
        self._started = started
        self._board = _tensorboard(file_in(folder, "tensorboard")) if config.tensorboard else None
        self.rows: list[dict[str, float]] = []
        self.best: Score | None = None
        self.best_policy: State = {}
        self._rank_to_beat: list[float] = []

    def protect(self, earlier: Agent) -> None:
        """Keep an earlier attempt's policy until one is as good. Training goes as it would without it."""
        seconds, score = self._seconds(), self._problem.validate(earlier, self.best)
        if self.best is None or score.rank > self.best.rank:
            self.best_policy, self._rank_to_beat = earlier.get_policy(), score.rank
        self._started = time.monotonic() - seconds

    def is_done(self, steps: int) -> bool:
        solved = self.best is not None and self.best.solved
        latest = self.rows[-1] if self.rows else {}
        return (
            self._is_spent(steps, latest.get("seconds", 0.0))
            or (solved and self._config.stop_when_solved)
            or latest.get("success_rate", 0.0) >= (self._config.stop_at_success or math.inf)
        )

    def watch(self, agent: Agent, steps: int) -> None:
        """Call after every step of the envs; or with 0 steps, for an agent that needs none."""
        self._bar.advance_to(steps)
        every, latest = self._config.validate_every, self.rows[-1]["steps"] if self.rows else 0
        if steps == 0 or steps // every > latest // every or self._is_spent(steps, self._seconds()):
            self._validate(agent, steps)

    def get_state(self) -> State:
        best = {"best": self.best, "policy": self.best_policy, "rank_to_beat": self._rank_to_beat}
        return best | {"rows": self.rows, "seconds": self._seconds()}

    def set_state(self, state: State) -> None:
        self.rows, self.best_policy = state["rows"], state["policy"]
        self.best = state["best"] and Score(*state["best"])
        self._rank_to_beat = state.get("rank_to_beat", [])
        self._started -= state["seconds"]

    def save_best(self) -> None:
        save_state(self._folder / POLICY, self.best_policy)

    def close(self) -> None:
        if self._board is not None:
            self._board.close()

    def _is_spent(self, steps: int, seconds: float) -> bool:
        return steps >= self._config.steps or seconds >= (self._config.seconds or math.inf)

    def _seconds(self) -> float:
        """Wall time, validation left out."""
        return time.monotonic() - self._started

    def _validate(self, agent: Agent, steps: int) -> None:
        seconds = self._seconds()
        if not is_finite(agent.get_policy()):
            raise RunError(f"The weights diverged by step {steps:,}; try a lower learning_rate.")
        score = self._problem.validate(agent, self.best)
        if self.best is None or score.rank >= self.best.rank:
            self.best = score
        if self.best is score and score.rank >= self._rank_to_beat:
            self.best_policy = agent.get_policy()
            for outdated in (RESULT, VIDEO):  # of the policy that a longer run has now beaten
                (self._folder / outdated).unlink(missing_ok=True)
            self.save_best()
        if self._config.keep_policies:
            save_state(kept_policy(self._folder, steps), agent.get_policy())
        row = {"steps": steps, "seconds": round(seconds, 3), **score.metrics, "td_error": agent.td_error}
        self.rows.append(row)
        write_csv(
            self._folder / METRICS, {name: np.array([each[name] for each in self.rows]) for name in row}
        )
        if self._board is not None:
            for name, value in row.items():
                self._board.add_scalar(name, value, steps)
        self._bar.show(row)
        self._started = time.monotonic() - seconds


def kept_policy(folder: Path, steps: int) -> Path:
    """Where `keep_policies` puts the policy that was validated after this many steps."""
    return file_in(folder, f"policies/{steps}.safetensors")


def read_metrics(folder: Path) -> list[dict[str, float]]:
    """The rows of a run's metrics.csv."""
    path = file_in(folder, METRICS)
    try:
        with path.open(newline="", encoding="utf-8") as file:
            return [{name: float(value) for name, value in row.items()} for row in csv.DictReader(file)]
    except (ValueError, TypeError, csv.Error) as error:
        raise InputError(f"{path} is damaged: {error}") from None


def _tensorboard(folder: Path) -> Any:
    try:
        from torch.utils.tensorboard import SummaryWriter
    except ImportError:
        raise InputError("--tensorboard needs TensorBoard: pip install tensorboard") from None
    return SummaryWriter(folder)
