"""An observation as a goal env's dictionary, in which only `desired_goal` depends on the goal."""

import numpy as np
from gymnasium.spaces import Box, Dict

from reacharm.common.arrays import Array, Floats
from reacharm.envs.controller import Controller
from reacharm.envs.plant import Plant

GOAL_ENV_DEFAULTS = {"guidance": "none", "reward": "sparse", "terminate_on_success": False}


class GoalObserver:
    def __init__(self, controller: Controller) -> None:
        self._controller, arm = controller, controller.arm
        self._extent = 1.5 * max(float(abs(arm.workspace).max()), arm.reach) + controller.config.tolerance
        points = Box(-self._extent, self._extent, (3,), np.float32)
        goals = {"achieved_goal": points, "desired_goal": points}
        self.space = Dict({"observation": controller.observation_space} | goals)

    def observe(self, plant: Plant, memory: Floats) -> dict[str, Array]:
        """Batches, whose `observation` is the usual one as if the target had just been reached."""
        controller, task = self._controller, self._controller.task
        now = controller.snapshot_at_rest(plant.truth)._replace(object_scales=plant.object_scales)
        goals = {"achieved_goal": task.achieved(plant.truth)[0], "desired_goal": task.target(now, task.goal)}
        bounds = -self._extent, self._extent  # which an object may fall past
        return {
            "observation": controller.observe(plant.sensed, task.achieved(plant.sensed)[0], memory),
            **{name: points.clip(*bounds).astype(np.float32) for name, points in goals.items()},
        }
