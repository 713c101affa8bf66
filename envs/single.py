"""`Reach-v0`: one arm behind Gymnasium's interface."""

from typing import Any

import gymnasium
from gymnasium.error import ResetNeeded
from gymnasium.utils import EzPickle

from reacharm.common.arrays import Array
from reacharm.envs.arguments import read_arguments
from reacharm.envs.checks import finite_array
from reacharm.envs.display import METADATA, Display
from reacharm.envs.task import Info, ReachTask


class ReachEnv(gymnasium.Env[Any, Array], EzPickle):
    metadata = METADATA

    def __init__(self, render_mode: str | None = None, **settings: Any) -> None:
        """`settings` are those of `ArmConfig` and `TaskConfig`."""
        EzPickle.__init__(self, render_mode, **settings)
        self.arm, self.config, reward = read_arguments(settings)
        self.render_mode = render_mode
        self._display = Display(self.arm, render_mode, self.config.obstacles)
        self.task = ReachTask(self.arm, self.config, 1, reward)
        self.observation_space = self.task.controller.observation_space
        self.action_space = self.task.controller.action_space
        self._started = False

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Info]:
        """`options` may give the start's `q` and `qd`, and the `target` or a moving goal's `path`."""
        super().reset(seed=seed)
        self.task.randoms[0] = self.np_random
        observation, info = self.task.reset([0], [options or {}])
        self._started = True
        return observation[0], self._finish(info)

    def step(self, action: Array) -> tuple[Any, float, bool, bool, Info]:
        if not self._started:
            raise ResetNeeded("Call reset() before step().")
        step = self.task.step(finite_array("action", action, (self.arm.joint_count,))[None])
        flags = step.terminated.item(), step.truncated.item()
        return step.observation[0], step.reward.item(), *flags, self._finish(step.info)

    def render(self) -> Any:
        return self._display.picture(self.task.q[0], self.task.goal[0, : self.config.target_size])

    def close(self) -> None:
        self._display.close()
        self.task.close()

    def _finish(self, batch_info: Info) -> Info:
        info = {name: rows[0] if rows.ndim > 1 else rows.item() for name, rows in batch_info.items()}
        self._display.update(info["q"], info["target"])
        return info
