"""`classical`: inverse kinematics and computed torque, with no learning.

The joints move together along the straight line to the joint goal, which is the path that inverse kinematics
checked for collisions. They speed up as hard as the limits allow, cruise, and brake as late as is safe.
It sees the same observation as the learners, and its actions have the same limits.
"""

from collections.abc import Callable

import numpy as np

from reacharm.agents.agent import Agent, Setup, TrainingEnvs, Transitions
from reacharm.agents.baselines.config import ClassicalConfig
from reacharm.common.arrays import Array, Floats
from reacharm.common.errors import InputError
from reacharm.common.state import State
from reacharm.envs.controller import OBSERVATION_LIMIT
from reacharm.envs.controls import SERVO_SPEED
from reacharm.experiments.runs.plan import Plan

_TINY = 1e-9
_NEAR_SECONDS = 0.1
_LEAST_SPARE = 0.05  # of the effort limit: a joint that is already overloaded must not freeze the others


class Unlearned(Agent):
    """An agent with nothing to learn."""

    Config = ClassicalConfig
    config: ClassicalConfig

    def run(self, envs: TrainingEnvs, go_on: Callable[[int], bool]) -> None:
        go_on(0)

    def explore(self, observations: Array, steps: int) -> Array:
        return self.act(observations)

    def remember(self, transitions: Transitions) -> None:
        pass

    def get_policy(self) -> State:
        return {}

    def set_policy(self, policy: State) -> None:
        pass


class Classical(Unlearned):
    def __init__(self, plan: Plan, setup: Setup) -> None:
        super().__init__(plan.config.agent, setup)
        if plan.arm is None:
            raise InputError(f"classical controls an arm, and {plan.config.run.env} is not one.")
        self._controller = controller = plan.definition.controller()
        if "joint_error" not in controller.layout:
            raise InputError("classical steers to a joint goal, so it needs --guidance ik.")
        self._arm, self._task, self._scales = plan.arm, controller.config, controller.task.scales
        self._gives_torque, self._speed = self._task.control == "torque", np.array(self._scales.speed)
        # Any faster, and the observation would no longer show the speed.
        self._top_speed = np.minimum(plan.arm.speed, 0.9 * OBSERVATION_LIMIT * self._speed)
        self.reset()

    def reset(self) -> None:
        self._integral: Floats | float = 0.0

    def act(self, observations: Array) -> Array:
        arm, config = self._arm, self.config
        blocks, period = self._controller.blocks_of(observations), self._task.period
        q = (arm.upper + arm.lower) / 2 + blocks["position"] * (arm.upper - arm.lower) / 2
        qd, error = blocks["speed"] * self._speed, blocks["joint_error"] * self._speed * self._scales.time
        goal_speed = blocks.get("goal_speed", np.zeros_like(q)) * self._speed / 3
        if "lead" in blocks:
            lead = blocks["lead"] * np.array(self._scales.lead) / 2
            return self._servo_steps(q, error, lead, goal_speed)

        # What is left after this step, leaving out the part that the speed chosen now will cover.
        ahead = error - (qd - goal_speed) * period / 2
        wanted = config.speed_gain * (self._speed_towards(q, ahead) + goal_speed - qd) / period
        # Cutting all joints by one factor keeps the arm on its line.
        acceleration = wanted * np.minimum(self._room(q, qd, wanted), 1.0)
        acceleration += self._integrate(acceleration, error)
        if self._gives_torque:
            return np.asarray(arm.computed_torque(q, qd, acceleration, period) / arm.effort, np.float32)
        return np.asarray(acceleration / np.array(self._scales.acceleration), np.float32)

    def _servo_steps(self, q: Floats, error: Floats, lead: Floats, goal_speed: Floats) -> Array:
        """The servos' targets go straight to the joint goal, and past it by as much as they give way."""
        stiffness, damping = np.array([self._task.servo_stiffness, self._task.servo_damping])
        give = (self._arm.gravity_torque(q) + damping * goal_speed) / stiffness
        way = error + give + goal_speed * self._task.period / 2 + self._integrate(error, error) - lead
        steps = self.config.stiffness * way / (SERVO_SPEED * self._task.period * self._speed)
        return np.asarray(steps / abs(steps).max(axis=1, keepdims=True).clip(1), np.float32)

    def _integrate(self, correction: Floats, error: Floats) -> Floats:
        """The integral term. It gathers only near the goal, so that a long move doesn't wind it up."""
        near = abs(error / self._speed).max(axis=1, keepdims=True) < _NEAR_SECONDS
        self._integral = integral = (
            self._integral + near * self.config.integral * self._task.period * correction
        )
        return np.asarray(integral)

    def _speed_towards(self, q: Floats, error: Floats) -> Floats:
        """The highest speeds (arms, joints) along `error` from which the arm can still stop at its end."""
        rest = np.zeros_like(q)
        # Distances here are in units of `error`, so the goal is 1 away.
        rooms = [self._room(q + part * error, rest, -error) for part in (0.0, 0.5, 1.0)]
        deceleration = self.config.braking * np.min(rooms, axis=0)
        gain = self.config.stiffness / self._task.period
        # Far away this is the braking curve √(2·deceleration), and near the goal the linear law `gain`.
        rate = 2 / (1 / gain + np.sqrt(1 / gain**2 + 2 / deceleration))
        cruising = (self._top_speed / (abs(error) + _TINY)).min(axis=1, keepdims=True)
        return np.asarray(error * np.minimum(rate, cruising))

    def _room(self, q: Floats, qd: Floats, acceleration: Floats) -> Floats:
        """The largest multiple (arms, 1) of `acceleration` that the limits allow."""
        arm = self._arm
        steady = arm.inverse_dynamics(q, qd, np.zeros_like(q))
        extra = np.einsum("aij,aj->ai", arm.mass_matrix(q), acceleration)
        spare = np.maximum(arm.effort - np.sign(extra) * steady, _LEAST_SPARE * arm.effort)
        room = spare / (abs(extra) + _TINY)
        if not self._gives_torque:
            room = np.minimum(room, np.array(self._scales.acceleration) / (abs(acceleration) + _TINY))
        return np.asarray(room.min(axis=1, keepdims=True))
