"""Trains from a run's last checkpoint: validates, logs, keeps the best policy, saves, and stops."""

import math
import time
from pathlib import Path
from typing import Any

from reacharm.agents.agent import Agent, HasOwnLoop
from reacharm.common.errors import InputError, RunError, damaged_if_wrong
from reacharm.common.state import State, is_finite, load_state, save_state
from reacharm.experiments.problems.problem import Score
from reacharm.experiments.problems.runner import Runner
from reacharm.experiments.runs.config import Config
from reacharm.experiments.runs.folder import (
    CHECKPOINT,
    POLICY,
    RESULT,
    TRAINING_LOG,
    VIDEO,
    file_in,
    kept_policy,
    write_metrics,
)
from reacharm.experiments.runs.old_runs import upgrade_checkpoint
from reacharm.experiments.training.log import TrainingLog
from reacharm.experiments.training.loop import Loop
from reacharm.experiments.training.progress import ProgressBar


class Trainer:
    def __init__(
        self, folder: Path, config: Config, runner: Runner, bar: ProgressBar, started: float
    ) -> None:
        """`started` is the `time.monotonic()` from which the run's seconds count."""
        self._folder, self._config, self._bar, self._started = folder, config.run, bar, started
        self._agent, self._problem = runner.agent, runner.problem
        self.log = TrainingLog(self._agent, self._problem.training_envs())
        has_own_loop = isinstance(self._agent, HasOwnLoop)
        self._loop = None if has_own_loop else Loop(self._agent, self.log)
        self.steps = 0
        self.rows: list[dict[str, float]] = []
        self.best_policy: State = {}
        self._best: Score | None = None
        self._rank_to_beat: list[float] = []
        self.restored = file_in(folder, CHECKPOINT).exists()
        if self.restored:
            self._restore(config)
        self._board: Any = None
        if config.run.tensorboard:
            self._board = _tensorboard(file_in(folder, "tensorboard"), self._logged_steps() + self.restored)

    @property
    def is_done(self) -> bool:
        """An agent with its own loop is saved only at its end."""
        return self._may_stop() if self._loop else self.restored

    def protect(self, earlier: Agent) -> None:
        """Keep an earlier attempt's policy until one is as good. Training goes as it would without it."""
        seconds, score = self._seconds(), self._problem.validate(earlier, self._best)
        if score.rank > max(self._rank_to_beat, self._best.rank if self._best else []):
            self.best_policy, self._rank_to_beat = earlier.get_policy(), score.rank
        self._started = time.monotonic() - seconds

    def train(self, signals: list[int]) -> None:
        """Until it is done, or there is a signal in the list."""

        def go_on(steps: int) -> bool:
            self.steps = steps
            self._watch()
            return not (signals or self._may_stop())

        saved_at = time.monotonic()
        if isinstance(self._agent, HasOwnLoop):
            self._agent.run(self.log, go_on)
        while self._loop and go_on(self._loop.advance()):
            # Saving changes nothing in the run, so it may go by the clock.
            if time.monotonic() - saved_at >= self._config.checkpoint_seconds:
                self._save()
                saved_at = time.monotonic()
        if self._loop or not signals or self._may_stop():
            self._save()

    def close(self) -> None:
        if self._board is not None:
            self._board.close()

    def _may_stop(self) -> bool:
        latest = self.rows[-1] if self.rows else {}
        return (
            self._is_spent(latest.get("seconds", 0.0))
            or bool(self._best and self._best.solved and self._config.stop_when_solved)
            or latest.get("success_rate", 0.0) >= (self._config.stop_at_success or math.inf)
        )

    def _is_spent(self, seconds: float) -> bool:
        return self.steps >= self._config.steps or seconds >= (self._config.seconds or math.inf)

    def _seconds(self) -> float:
        """Wall time, validation left out."""
        return time.monotonic() - self._started

    def _logged_steps(self) -> int:
        return int(self.rows[-1]["steps"]) if self.rows else 0

    def _watch(self) -> None:
        """After every step of the envs; or at 0 steps, for an agent that needs none."""
        self._bar.advance_to(self.steps)
        every, latest = self._config.validate_every, self._logged_steps()
        seconds = self._seconds()
        validates = self.steps == 0 or self.steps // every > latest // every or self._is_spent(seconds)
        self.log.note(self.steps, seconds, now=validates)
        if validates:
            row = {"steps": self.steps, "seconds": round(seconds, 3), **self._validate().metrics}
            self._log(row | {"td_error": self._agent.td_error})
            self._started = time.monotonic() - seconds

    def _validate(self) -> Score:
        policy = self._agent.get_policy()
        if not is_finite(policy):
            raise RunError(f"The weights diverged by step {self.steps:,}; try a lower learning_rate.")
        score = self._problem.validate(self._agent, self._best)
        if self._best is None or score.rank >= self._best.rank:
            self._best = score
        if self._best is score and score.rank >= self._rank_to_beat:
            self.best_policy = policy
            for outdated in (RESULT, VIDEO):  # of the policy that a longer run has now beaten
                (self._folder / outdated).unlink(missing_ok=True)
            save_state(self._folder / POLICY, policy)
        if self._config.keep_policies:
            save_state(kept_policy(self._folder, self.steps), policy)
        return score

    def _log(self, row: dict[str, float]) -> None:
        """The dense log is written here too, while the clock is stopped."""
        if self.log.rows:
            write_metrics(self._folder, self.log.rows, TRAINING_LOG)
        for dense in self.log.rows if self._board else ():
            for name, value in dense.items() if dense["steps"] > self._logged_steps() else ():
                if math.isfinite(value) and name != "steps":
                    self._board.add_scalar(f"training/{name}", value, dense["steps"])
        self.rows.append(row)
        write_metrics(self._folder, self.rows)
        for name, value in row.items() if self._board else ():
            self._board.add_scalar(name, value, self.steps)
        self._bar.show(row)

    def _save(self) -> None:
        loop = self._loop.get_state() if self._loop else {"steps": self.steps}
        best = {"best": self._best, "policy": self.best_policy, "rank_to_beat": self._rank_to_beat}
        progress = best | {"rows": self.rows, "seconds": self._seconds(), "log": self.log.checkpoint()}
        save_state(self._folder / CHECKPOINT, {"loop": loop, "monitor": progress})

    def _restore(self, config: Config) -> None:
        state = load_state(path := self._folder / CHECKPOINT)
        with damaged_if_wrong(path, "or belongs to another config"):
            loop, progress = state["loop"], state["monitor"]
            self.steps, self.rows, self.best_policy = int(loop["steps"]), progress["rows"], progress["policy"]
            self._best = progress["best"] and Score(*progress["best"])
            self._rank_to_beat = progress.get("rank_to_beat", [])
            self._started -= progress["seconds"]
            if "log" in progress:
                self.log.restore(progress["log"])
            else:
                self.log.join_midway()
            if self._loop:
                upgrade_checkpoint(loop, config.task)
                self._loop.set_state(loop)


def _tensorboard(folder: Path, first_step: int) -> Any:
    """TensorBoard drops what an earlier attempt logged from `first_step` on."""
    try:
        from torch.utils.tensorboard import SummaryWriter
    except ImportError:
        raise InputError("--tensorboard needs TensorBoard: pip install tensorboard") from None
    return SummaryWriter(folder, purge_step=first_step)
