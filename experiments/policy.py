"""`load_policy`: a trained run as a controller for any simulator or a real arm."""

from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from reacharm.agents.agent import Policy
from reacharm.common.arrays import Array, Floats
from reacharm.common.errors import InputError
from reacharm.envs.checks import checked_target, finite_array
from reacharm.envs.config import PERIOD
from reacharm.envs.controller import Controller
from reacharm.experiments.gymnasium_problem import make_env
from reacharm.experiments.plan import OwnCode
from reacharm.experiments.run_folder import open_run
from reacharm.experiments.workbench import trained_agent


class ArmPolicy:
    """Call `torque`, or `joint_targets` under position control, every `period` seconds. Hold the result."""

    period = PERIOD

    def __init__(self, controller: Controller, policy: Policy) -> None:
        self._controller, self._policy = controller, policy
        self.arm, self.control = controller.arm, controller.config.control
        self.joint_names = list(self.arm.joint_names)
        self.reset()

    def reset(self) -> None:
        """Call this when the arm has been moved by other means, so that its goal and history start anew."""
        self._goal: Floats | None = None
        self._policy.reset()

    @property
    def joint_goal(self) -> Floats | None:
        """The pose (joints,) that the latest call steered to. None before one, and with no guidance."""
        if self._goal is None or not self._controller.guided:
            return None
        return self._goal[self._controller.guide.joints].copy()

    def torque(self, q: ArrayLike, qd: ArrayLike, target: ArrayLike) -> Floats:
        """N·m (joints,), from positions and speeds in the order of `joint_names` and a point in metres.

        For a pose goal, a quaternion x, y, z, w follows the point.
        """
        if self._controller.has_servos:
            raise InputError("This run is under position control, so call joint_targets and not torque.")
        return self._command(q, qd, target)

    def joint_targets(self, q: ArrayLike, qd: ArrayLike, target: ArrayLike) -> Floats:
        """Positions (joints,) for the servos, from the same arguments as `torque`."""
        if not self._controller.has_servos:
            raise InputError(
                f"This run is under {self.control} control, so call torque and not joint_targets."
            )
        return self._command(q, qd, target)

    def _command(self, q: ArrayLike, qd: ArrayLike, target: ArrayLike) -> Floats:
        controller, shape = self._controller, (len(self.joint_names),)
        q, qd = finite_array("q", q, shape)[None], finite_array("qd", qd, shape)[None]
        target = checked_target(target, controller.config.target_size)
        if self._goal is None:
            self._goal, self._memory = controller.guide.first(q[0], target), controller.first_memory(q)
        else:
            self._goal = controller.guide.advance(self._goal, q[0], target)
        observation = controller.observe(controller.measure(q, qd), self._goal[None], self._memory)
        action = np.minimum(np.maximum(self._policy.act(observation), -1.0), 1.0, dtype=float)
        command, self._memory = controller.command(action, q, qd, self._memory)
        return np.asarray(command[0])

    def act(self, observations: Array) -> Array:
        """Actions (envs, joints) for a batch of the env's observations."""
        return self._policy.act(observations)


def load_policy(run: str | Path, *, agent: Any = None, env: Any = None) -> Any:
    """An `ArmPolicy`; or for a run on a Gymnasium env, a `Policy` over batches of its observations."""
    folder = Path(run)
    plan = open_run(folder, OwnCode(agent=agent, env=env))
    if plan.arm is None or plan.config.task is None:
        with closing(make_env(plan)) as made:
            return trained_agent(folder, plan, made.observation_space, made.action_space)
    controller = Controller(plan.arm, plan.config.task)
    return ArmPolicy(
        controller, trained_agent(folder, plan, controller.observation_space, controller.action_space)
    )
