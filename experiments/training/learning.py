"""The middle of a run: learning from its last checkpoint until it is done or a signal stops it."""

import time
from pathlib import Path

from reacharm.agents.agent import HasOwnLoop
from reacharm.common.state import load_state, save_state
from reacharm.experiments.problems.runner import Runner, damaged_if_wrong
from reacharm.experiments.runs.config import Config
from reacharm.experiments.runs.folder import CHECKPOINT, file_in
from reacharm.experiments.runs.old_runs import upgrade_checkpoint
from reacharm.experiments.training.loop import Loop
from reacharm.experiments.training.monitor import Monitor


class Learning:
    def __init__(self, folder: Path, config: Config, runner: Runner, monitor: Monitor) -> None:
        self._path, self._runner, self._monitor = file_in(folder, CHECKPOINT), runner, monitor
        self._loop, self.steps = None, 0
        if not isinstance(runner.agent, HasOwnLoop):
            self._loop = Loop(runner.agent, runner.problem.training_envs())
        self.restored = self._path.exists()
        if self.restored:
            self._restore(config)

    @property
    def is_done(self) -> bool:
        return self.restored if self._loop is None else self._monitor.is_done(self.steps)

    def run(self, save_every: float, signals: list[int]) -> None:
        if self.is_done:
            return
        if self._loop is not None:
            self._run_our_loop(self._loop, save_every, signals)
        elif isinstance(self._runner.agent, HasOwnLoop):
            self._run_its_own_loop(self._runner.agent, signals)

    def _run_our_loop(self, loop: Loop, save_every: float, signals: list[int]) -> None:
        """Saving changes nothing in the run, so it may go by the clock."""
        saved_at, done = time.monotonic(), False
        while not done:
            loop.advance()
            self.steps = loop.steps
            self._monitor.watch(loop.agent, self.steps)
            done = bool(signals) or self.is_done
            if done or time.monotonic() - saved_at >= save_every:
                self._save()
                saved_at = time.monotonic()

    def _run_its_own_loop(self, agent: HasOwnLoop, signals: list[int]) -> None:
        """Its only checkpoint comes at the end, and keeps a later resume from starting it over."""
        stopped = False

        def go_on(steps: int) -> bool:
            nonlocal stopped
            self.steps = steps
            self._monitor.watch(self._runner.agent, steps)
            done = self._monitor.is_done(steps)
            stopped = bool(signals) and not done
            return not (done or stopped)

        agent.run(self._runner.problem.training_envs(), go_on)
        if not stopped:
            self._save()

    def _save(self) -> None:
        loop = {"steps": self.steps} if self._loop is None else self._loop.get_state()
        save_state(self._path, {"loop": loop, "monitor": self._monitor.get_state()})

    def _restore(self, config: Config) -> None:
        state = load_state(self._path)
        with damaged_if_wrong(self._path):
            self.steps = int(state["loop"]["steps"])
            self._monitor.set_state(state["monitor"])
            if self._loop is not None:
                upgrade_checkpoint(state["loop"], config.task)
                self._loop.set_state(state["loop"])
