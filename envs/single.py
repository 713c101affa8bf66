"""One arm at any task, behind Gymnasium's interface."""

from typing import Any

import gymnasium
from gymnasium.error import ResetNeeded
from gymnasium.utils import EzPickle

from reacharm.common.arrays import Array
from reacharm.envs.arguments import read_arguments
from reacharm.envs.batch import Batch, Info
from reacharm.envs.checks import finite_array
from reacharm.envs.display import METADATA, Display


class ArmEnv(gymnasium.Env[Any, Array], EzPickle):
    metadata = METADATA

    def __init__(self, render_mode: str | None = None, **settings: Any) -> None:
        """`settings` are those of `ArmConfig` and `TaskConfig`."""
        EzPickle.__init__(self, render_mode, **settings)
        self.batch = Batch(read_arguments(settings), 1)
        self.task, self.arm, self.config = self.batch.task, self.batch.task.arm, self.batch.config
        self.render_mode, self.metadata = render_mode, METADATA | {"render_fps": self.config.rate}
        self._display = Display(self.task, render_mode)
        self.observation_space = self.batch.controller.observation_space
        self.action_space = self.batch.controller.action_space
        self._started = False

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Info]:
        """`options` are the start's `q`, `qd` and `objects`, and the `target` or a moving goal's `path`."""
        super().reset(seed=seed)
        self.batch.randoms[0] = self.np_random
        observation, info = self.batch.reset([0], [options or {}])
        self._started = True
        return observation[0], self._finish(info)

    def step(self, action: Array) -> tuple[Any, float, bool, bool, Info]:
        if not self._started:
            raise ResetNeeded("Call reset() before step().")
        step = self.batch.step(finite_array("action", action, self.batch.controller.action_space.shape)[None])
        flags = step.terminated.item(), step.truncated.item()
        return step.observation[0], step.reward.item(), *flags, self._finish(step.info)

    def render(self) -> Any:
        return None if (pictures := self._display.pictures()) is None else pictures[0]

    def close(self) -> None:
        self._display.close()
        self.batch.close()

    def _finish(self, batch_info: Info) -> Info:
        self._display.update(batch_info)
        return {name: rows[0] if rows.ndim > 1 else rows.item() for name, rows in batch_info.items()}
