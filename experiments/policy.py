"""`load_policy`: a trained run as a controller for any simulator or a real arm."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from reacharm.agents.agent import Policy
from reacharm.agents.parts.goal_env import GoalSpace
from reacharm.common.arrays import Array, Floats
from reacharm.common.errors import InputError
from reacharm.envs.checks import (
    finite_array,
    plausible_speeds,
    within_limits,
)
from reacharm.envs.controller import Controller, turned
from reacharm.envs.goal_observation import GoalObserver
from reacharm.envs.measurement import Measurement, measure
from reacharm.envs.plant import final_speed_share
from reacharm.experiments.problems.gymnasium_envs import make_env
from reacharm.experiments.problems.gymnasium_problem import GoalPolicy
from reacharm.experiments.problems.runner import trained_agent
from reacharm.experiments.runs.folder import open_run
from reacharm.experiments.runs.own_code import OwnCode

_SLACK = 0.15  # of a joint's range: an impact or a soft stop lets it pass its limit
_AT_START = 0.03  # seconds of travel


class ArmPolicy:
    """Call `torque`, or `joint_targets` for servos, every `period` seconds. Hold the result."""

    def __init__(self, controller: Controller, policy: Policy) -> None:
        self._controller, self._task, self._policy = controller, controller.task, policy
        config = controller.config
        self.arm, self.control, self.period = controller.arm, config.control, config.period
        self.joint_names = list(self.arm.joint_names)
        self.max_speed, self.max_acceleration = config.max_speed, config.max_acceleration
        """The limits (joints,) that `joint_targets` keeps from one `reset` to the next, or None."""
        self._speed_share = final_speed_share(self._task)
        self._warm_up()
        self.reset()

    def reset(self) -> None:
        """Call this when the arm has been moved by other means, so that its goal and history start anew."""
        self._memory: Floats | None = None
        self._q: Floats | None = None
        self._objects: Floats | None = None
        self._planned = False
        self._planned_from: Floats | None = None
        self._policy.reset()

    @property
    def joint_goal(self) -> Floats | None:
        """Where (joints,) the latest call steered to. None before one, and with no guidance."""
        joint_goal = self._task.goal_parts().get("joint_goal")
        return self._task.goal[0, joint_goal].copy() if self._planned and joint_goal else None

    def plan(self, q: ArrayLike, target: ArrayLike) -> None:
        """Find the route from q to a new target now, so that the calls that follow it are all quick."""
        q = within_limits("q", q, self.arm, _SLACK)
        self._task.check_clear(q)
        self._task.plan(0, q, self._task.checked_target(target))
        self._planned, self._planned_from = True, q

    def torque(
        self, q: ArrayLike, qd: ArrayLike, target: ArrayLike, objects: ArrayLike | None = None
    ) -> Floats:
        """N·m (joints,), from positions and speeds in the order of `joint_names` and a point in metres.

        For a pose goal, a quaternion x, y, z, w follows the point. `objects` (n, 7) are poses of that form.
        """
        if self._controller.control.has_servos:
            raise InputError(
                f"This run is under {self.control} control, so call joint_targets and not torque."
            )
        if qd is None:
            raise InputError("Torques need measured speeds; only joint_targets does without qd.")
        return self._command(q, qd, target, objects)

    def joint_targets(
        self,
        q: ArrayLike,
        qd: ArrayLike | None,
        target: ArrayLike | None = None,
        objects: ArrayLike | None = None,
    ) -> Floats:
        """Positions (joints,) for the servos, from the same arguments as `torque`.

        If the servos report no speeds, give None for `qd`. They then follow from the last call's q.
        A task that sets its own target, as stack does, needs none.
        """
        if not self._controller.control.has_servos:
            raise InputError(
                f"This run is under {self.control} control, so call torque and not joint_targets."
            )
        return self._command(q, qd, target, objects)

    def act(self, observations: Array | Mapping[str, Array]) -> Array:
        """Actions (envs, size) for a batch of observations from the env, in its default frame.

        In a task with objects, they may also be the dictionary of batches that its goal env gives.
        """
        if isinstance(observations, Mapping):
            observations = GoalObserver(self._controller).without_dictionary(observations)
        if not (controller := self._controller).turns:
            return self._policy.act(observations)
        actions = self._policy.act(controller.to_task_frame(observations))
        return turned(actions, observations[:, controller.layout["heading"]]).astype(actions.dtype)

    def _command(
        self, q: ArrayLike, qd: ArrayLike | None, target: ArrayLike | None, objects: ArrayLike | None
    ) -> Floats:
        q = within_limits("q", q, self.arm, _SLACK)
        qd = self._speeds_from(q) if qd is None else plausible_speeds("qd", qd, self.arm)
        target = self._task.checked_target(target)
        poses = self._task.checked_objects(objects)[None]
        if not self._planned or self._has_left_the_start(q):
            self.plan(q, target)
        else:
            if not self._controller.control.moves_joints:  # its inverse kinematics holds only near home
                self._task.check_clear(q)
            self._task.retarget(0, q, target)
        velocity = (poses - (poses if self._objects is None else self._objects))[..., :3] / self.period
        self._planned_from, self._q, self._objects = None, q, poses
        memory = self._controller.first_memory(q[None]) if self._memory is None else self._memory
        command, self._memory = self._step(measure(self.arm, q[None], qd[None], poses, velocity), memory)
        return command[0].copy()  # type: ignore[no-any-return]

    def _speeds_from(self, q: Floats) -> Floats:
        moved = self.arm.difference(q, q if self._q is None else self._q)
        return self._speed_share * moved / self.period

    def _has_left_the_start(self, q: Floats) -> bool:
        """Between `plan` and the first command, after which the route is no longer known to be clear."""
        start, speed = self._planned_from, self._task.velocity_scale
        return start is not None and abs(self.arm.difference(q, start) / speed).max() > _AT_START

    def _step(self, now: Measurement, memory: Floats) -> tuple[Floats, Floats]:
        controller, goal = self._controller, self._task.goal
        action = self._policy.act(controller.observe(now, goal, memory))
        action = finite_array("policy's action", action, (1, controller.control.action_size))
        return controller.command(controller.base_action(action, now, goal), now, memory)

    def _warm_up(self) -> None:
        """Compiled code loads on its first call, which would overrun a period."""
        self._step(self._controller.blank.now, self._controller.blank.memory)
        self._task.warm_up()


def load_policy(run: str | Path, **own_code: Any) -> Any:
    """An `ArmPolicy`; or for a run on a Gymnasium env, a `Policy` over batches of its observations."""
    folder = Path(run)
    plan = open_run(folder, OwnCode.of(own_code))
    if plan.arm is None or plan.config.task is None:
        with make_env(plan.own.env_for(plan.config.run.env)) as made:
            agent = trained_agent(folder, plan, space := made.observation_space, made.action_space)
        return GoalPolicy(agent, space) if isinstance(space, GoalSpace) else agent
    controller = plan.definition.controller()
    return ArmPolicy(
        controller, trained_agent(folder, plan, controller.observation_space, controller.action_space)
    )
