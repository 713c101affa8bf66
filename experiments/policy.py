"""`load_policy`: a trained run as a controller for any simulator or a real arm."""

from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from reacharm.agents.agent import Policy
from reacharm.common.arrays import Array, Floats
from reacharm.common.errors import InputError
from reacharm.envs.checks import checked_target, plausible_speeds, within_limits
from reacharm.envs.config import PERIOD
from reacharm.envs.controller import Controller
from reacharm.experiments.problems.gymnasium_problem import make_env
from reacharm.experiments.problems.runner import trained_agent
from reacharm.experiments.runs.folder import open_run
from reacharm.experiments.runs.own_code import OwnCode

_SLACK = 0.15  # of a joint's range: an impact or a soft stop lets it pass its limit
_TOUCHING = 5e-4  # metres of overlap, within which a reading may just be noisy
_AT_START = 0.03  # seconds of travel


class ArmPolicy:
    """Call `torque`, or `joint_targets` under position control, every `period` seconds. Hold the result."""

    period = PERIOD

    def __init__(self, controller: Controller, policy: Policy) -> None:
        self._controller, self._policy = controller, policy
        self.arm, self.control = controller.arm, controller.config.control
        self.joint_names = list(self.arm.joint_names)
        self._guide = controller.guide
        self._warm_up()
        self.reset()

    def reset(self) -> None:
        """Call this when the arm has been moved by other means, so that its goal and history start anew."""
        self._memory: Floats | None = None
        self._planned = False
        self._planned_from: Floats | None = None
        self._policy.reset()

    @property
    def joint_goal(self) -> Floats | None:
        """Where (joints,) the latest call steered to. None before one, and with no guidance."""
        return (
            self._guide.goal[0, self._guide.joints].copy() if self._planned and self._guide.guided else None
        )

    def plan(self, q: ArrayLike, target: ArrayLike) -> None:
        """Find the route from q to a new target now, so that the calls that follow it are all quick."""
        q = within_limits("q", q, self.arm, _SLACK)
        clearance = self._guide.planner.clearance
        for pair in np.flatnonzero(clearance.gaps(q, 0.0) < -_TOUCHING):
            raise InputError(
                "At this q, {} touches {}; move the arm clear first.".format(*clearance.names[pair])
            )
        self._guide.start(0, q, checked_target(target, self._controller.config.target_size))
        self._planned, self._planned_from = True, q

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
        guide = self._guide
        q, qd = within_limits("q", q, self.arm, _SLACK), plausible_speeds("qd", qd, self.arm)
        target = checked_target(target, self._controller.config.target_size)
        if not self._planned or self._has_left_the_start(q):
            self.plan(q, target)
        elif guide.moving or target.tolist() != guide.goal[0, guide.target].tolist():
            guide.retarget(0, q, target)
        else:
            guide.advance(q[None])
        self._planned_from = None
        memory = self._controller.first_memory(q[None]) if self._memory is None else self._memory
        command, self._memory = self._step(q[None], qd[None], memory)
        return np.asarray(command[0])

    def _has_left_the_start(self, q: Floats) -> bool:
        """Between `plan` and the first command, after which the route is no longer known to be clear."""
        start, speed = self._planned_from, self._controller.scales.speed
        return start is not None and abs(self.arm.difference(q, start) / speed).max() > _AT_START

    def _step(self, q: Floats, qd: Floats, memory: Floats) -> tuple[Floats, Floats]:
        controller = self._controller
        observation = controller.observe(controller.measure(q, qd), self._guide.goal, memory)
        action = np.minimum(np.maximum(self._policy.act(observation), -1.0), 1.0, dtype=float)
        return controller.command(action, q, qd, memory)

    def _warm_up(self) -> None:
        """Compiled code loads on its first call, which would overrun a period."""
        q = self.arm.random_poses(1)
        self._step(q, np.zeros_like(q), self._controller.first_memory(q))
        self._guide.planner.is_passable(q[0], q[0])
        self.arm.inverse_kinematics(np.zeros(3), q)

    def act(self, observations: Array) -> Array:
        """Actions (envs, joints) for a batch of the env's observations."""
        return self._policy.act(observations)


def load_policy(run: str | Path, **own_code: Any) -> Any:
    """An `ArmPolicy`; or for a run on a Gymnasium env, a `Policy` over batches of its observations."""
    folder = Path(run)
    plan = open_run(folder, OwnCode.of(own_code))
    if plan.arm is None or plan.config.task is None:
        with closing(make_env(plan)) as made:
            return trained_agent(folder, plan, made.observation_space, made.action_space)
    controller = Controller(plan.arm, plan.config.task)
    return ArmPolicy(
        controller, trained_agent(folder, plan, controller.observation_space, controller.action_space)
    )
