"""The real arms, as against the controller's model of them: their servos, sensors and deviations."""

import numpy as np

from reacharm.common.arrays import Array, Flags, Floats
from reacharm.common.state import State
from reacharm.envs.config import PERIOD, TaskConfig
from reacharm.envs.variation import Vary
from reacharm.robot.arm import Arm, Perturbation
from reacharm.robot.simulator import Simulator
from reacharm.robot.simulator.randomized import RandomizedSimulator


class Plant:
    """Arms that are exactly as their file says. Arrays are (arms, joints)."""

    def __init__(self, simulator: Simulator, config: TaskConfig) -> None:
        self._simulator, self._effort = simulator, simulator.arm.effort
        self._has_servos = config.control == "position"
        if self._has_servos:
            self._stiffness = np.array(config.servo_stiffness)
            # On average over a step, the joint has already gone half of that step's way.
            self._resistance = np.array(config.servo_damping) + self._stiffness * PERIOD / 2

    def restart(self, index: int, q: Floats, random: np.random.Generator) -> None:
        """Arm `index` begins an episode at q (joints,)."""

    def step(self, q: Floats, qd: Floats, command: Floats) -> tuple[Floats, Floats, Floats, Flags]:
        """The next q and qd, the torque asked of the motors, and whether each arm touched anything."""
        if not self._has_servos:
            q, qd, contact = self._simulator.step(q, qd, self._delivered(command))
            return q, qd, command, contact
        pull, resistance = self._stiffness * (command - q), np.tile(self._resistance, (len(q), 1))
        q, qd, contact = self._simulator.step(q, qd, self._delivered(pull), self._delivered(resistance))
        return q, qd, (pull - resistance * qd).clip(-self._effort, self._effort), contact

    def sense(self, q: Floats, qd: Floats) -> tuple[Floats, Floats]:
        """What the sensors read. It changes only with a step."""
        return q, qd

    def get_state(self) -> State:
        return {}

    def set_state(self, state: State) -> None:
        pass

    def close(self) -> None:
        self._simulator.close()

    def _delivered(self, torque: Floats) -> Floats:
        return torque


class VariedPlant(Plant):
    """Arms that differ from their file, and anew in each episode."""

    def __init__(self, arm: Arm, config: TaskConfig, randoms: list[np.random.Generator]) -> None:
        """`randoms` is the task's list, with a stream for each arm."""
        self._varied = RandomizedSimulator(arm, PERIOD, [obstacle.shape for obstacle in config.obstacles])
        super().__init__(self._varied, config)
        self._vary, self._randoms = config.vary or Vary(), randoms
        count, joints = len(randoms), arm.joint_count
        self._noise_unit = np.where(arm.prismatic, arm.reach, 1.0) / [[1.0], [PERIOD]]
        self._state: dict[str, Array] = {
            "mass": np.ones((count, len(arm.bodies.joints))),
            "payload": np.zeros(count),
            "damping": np.ones((count, joints)),
            "friction": np.zeros((count, joints)),
            "strength": np.ones((count, joints)),
            "noise": np.zeros(count),
            "delay": np.zeros(count, np.int64),
            "misreading": np.zeros((count, 2, joints)),
            "commands": np.zeros((count, 1 + max(self._vary.delay or [0]), joints)),  # the newest first
        }
        self.set_state(self._state)

    def restart(self, index: int, q: Floats, random: np.random.Generator) -> None:
        for name, ends in self._vary:
            values = self._state[name]
            # Drawn even if unused, so that varying one more thing doesn't change the others.
            share = random.random(values.shape[1:])
            if ends is not None:
                low, high = np.transpose(ends)
                values[index] = low + share * (high - low + (name == "delay"))
        self._state["commands"][index] = q if self._has_servos else 0.0
        self._misread(index)
        self._tell_simulator(index)

    def step(self, q: Floats, qd: Floats, command: Floats) -> tuple[Floats, Floats, Floats, Flags]:
        commands = self._state["commands"]
        commands[:, 1:], commands[:, 0] = commands[:, :-1].copy(), command
        q, qd, torque, contact = super().step(q, qd, commands[np.arange(len(q)), self._state["delay"]])
        for index in range(len(q)):
            self._misread(index)
        return q, qd, torque if self._has_servos else command, contact

    def sense(self, q: Floats, qd: Floats) -> tuple[Floats, Floats]:
        errors = self._state["misreading"] * self._state["noise"][:, None, None] * self._noise_unit
        return q + errors[:, 0], qd + errors[:, 1]

    def get_state(self) -> State:
        return {name: values.copy() for name, values in self._state.items()}

    def set_state(self, state: State) -> None:
        for name, values in self._state.items():
            values[:] = state[name]
        for index in range(len(self._randoms)):
            self._tell_simulator(index)

    def _delivered(self, torque: Floats) -> Floats:
        return np.asarray(torque * self._state["strength"])

    def _misread(self, index: int) -> None:
        self._randoms[index].standard_normal(out=self._state["misreading"][index])

    def _tell_simulator(self, index: int) -> None:
        self._varied.vary(index, Perturbation(*(self._state[name][index] for name in Perturbation._fields)))
