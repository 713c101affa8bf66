"""`load_policy`: a trained run as a torque controller for any simulator or a real arm."""

from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from reacharm.agents.agent import Policy
from reacharm.common.arrays import Array, Floats
from reacharm.envs.checks import finite_array
from reacharm.envs.config import PERIOD
from reacharm.envs.controller import Controller
from reacharm.experiments.gymnasium_problem import make_env
from reacharm.experiments.plan import OwnCode
from reacharm.experiments.run_folder import open_run
from reacharm.experiments.workbench import trained_agent


class ArmPolicy:
    """Call `torque` every `period` seconds, and hold its result until the next call."""

    period = PERIOD

    def __init__(self, controller: Controller, policy: Policy) -> None:
        self._controller, self._policy = controller, policy
        self.arm = controller.arm
        self.joint_names = list(self.arm.joint_names)
        self.reset()

    def reset(self) -> None:
        """Call this when the arm has been moved by other means, so that its goal is chosen anew."""
        self._goal = np.full((1, self._controller.goal_size), np.nan)
        self._policy.reset()

    def torque(self, q: ArrayLike, qd: ArrayLike, target: ArrayLike) -> Floats:
        """N·m (joints,), from positions and speeds in the order of `joint_names` and a point in metres."""
        controller, shape = self._controller, (len(self.joint_names),)
        q, qd = finite_array("q", q, shape)[None], finite_array("qd", qd, shape)[None]
        target = finite_array("target", target, (3,))
        if target.tolist() != self._goal[0, :3].tolist():
            self._goal = controller.goal_for(q[0], target)[None]
        action = self._policy.act(controller.observe(controller.measure(q, qd), self._goal))
        return np.asarray(
            controller.command(np.minimum(np.maximum(action, -1.0), 1.0, dtype=float), q, qd)[0]
        )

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
