"""An observation as a goal env's dictionary, in which only `desired_goal` depends on the goal."""

from collections.abc import Mapping

import numpy as np
from gymnasium.spaces import Box, Dict

from reacharm.common.arrays import Array, Floats
from reacharm.common.errors import InputError
from reacharm.envs.checks import finite_array
from reacharm.envs.controller import OBSERVATION_LIMIT, Controller
from reacharm.envs.measurement import measure
from reacharm.envs.plant import Plant

GOAL_ENV_DEFAULTS = {"guidance": "none", "reward": "sparse", "terminate_on_success": False}


class GoalObserver:
    def __init__(self, controller: Controller) -> None:
        self._controller, arm = controller, controller.arm
        self._extent = 1.5 * max(float(abs(arm.workspace).max()), arm.reach) + controller.config.tolerance
        points = Box(-self._extent, self._extent, (3,), np.float32)
        goals = {"achieved_goal": points, "desired_goal": points}
        usual, count = controller.observation_space.shape[0], len(controller.task.scene.objects)
        # With objects, the measurement itself follows. From it, the usual observation can be made again.
        self._units = np.concatenate(
            [
                np.maximum(abs(arm.lower), abs(arm.upper)),
                arm.speed,
                np.tile([arm.reach] * 3 + [1.0] * 4, count),
                np.full(3 * count, arm.reach),
            ]
        )
        width = usual + len(self._units) * bool(count)
        state = Box(-OBSERVATION_LIMIT, OBSERVATION_LIMIT, (width,), np.float32)
        self.space = Dict({"observation": state, **goals})

    def observe(self, plant: Plant, memory: Floats) -> dict[str, Array]:
        """Batches, whose `observation` is the usual one as if the target had just been reached."""
        controller, task = self._controller, self._controller.task
        now = controller.snapshot_at_rest(plant.truth)._replace(object_scales=plant.object_scales)
        goals = {"achieved_goal": task.achieved(plant.truth)[0], "desired_goal": task.target(now, task.goal)}
        bounds = -self._extent, self._extent  # which an object may fall past
        state = controller.observe(sensed := plant.sensed, task.achieved(sensed)[0], memory)
        if task.scene.objects:
            parts = sensed.q, sensed.qd, sensed.objects, sensed.object_velocity
            readings = np.hstack([part.reshape(len(part), -1) for part in parts]) / self._units
            state = np.hstack([state, readings.clip(-OBSERVATION_LIMIT, OBSERVATION_LIMIT)], dtype=np.float32)
        return {
            "observation": state,
            **{name: points.clip(*bounds).astype(np.float32) for name, points in goals.items()},
        }

    def without_dictionary(self, batches: Mapping[str, Array]) -> Array:
        """The observations that the plain env, in the base's frame, would give at the same moment."""
        controller, arm = self._controller, self._controller.arm
        if not (count := len(controller.task.scene.objects)) or controller.memory_size:
            raise InputError("This run cannot act on a goal env's dictionaries. Use the plain env.")
        rows = len(batches["desired_goal"])
        state, goal = (
            finite_array(key, batches[key], (rows, *(self.space[key].shape or ())))
            for key in ("observation", "desired_goal")
        )
        readings = state[:, -len(self._units) :] * self._units
        ends = np.cumsum([arm.joint_count, arm.joint_count, 7 * count])
        q, qd, poses, velocity = map(np.ascontiguousarray, np.split(readings, ends, axis=1))
        now = measure(arm, q, qd, poses.reshape(rows, count, 7), velocity.reshape(rows, count, 3))
        return controller.observe_in_base_frame(now, goal, controller.first_memory(q))
