"""The real arms and objects, as against the controller's model of them: their state, servos and sensors."""

import math
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from reacharm.common.arrays import Array, Flags, Floats
from reacharm.envs.measurement import Measurement, measure
from reacharm.envs.randomization import Randomizer
from reacharm.robot.arm import Arm
from reacharm.robot.simulator import Simulator
from reacharm.robot.simulator.contact import PHYSICS_STEP, ContactSimulator
from reacharm.robot.simulator.randomized import RandomizedSimulator

if TYPE_CHECKING:
    from reacharm.envs.tasks import Task

_LONGEST_PERIOD, _LONGEST_PHYSICS_STEP = 0.02, 0.005  # seconds for which the simulator's drives are accurate


def final_speed_share(task: Task) -> Floats:
    """A servo's speed at the end of a period over its mean in it (joints,), as it slows near its target."""
    config, has_contacts = task.config, task.scene.objects or task.scene.table
    # The simulators integrate implicitly, so within their first step the speed does not fade.
    first_step = PHYSICS_STEP if has_contacts else config.period / _parts_of(config.period)
    lag = np.divide(config.servo_damping or 0.0, config.servo_stiffness or 1.0) + 1e-9
    lags = ((config.period - first_step) / lag).clip(1e-9, 50)
    return np.asarray(lags / np.expm1(lags))


def _parts_of(period: float) -> int:
    return math.ceil(period / _LONGEST_PERIOD - 1e-9)


class Plant:
    """Arms that move freely, and must touch nothing. Arrays have one row for each arm."""

    def __init__(self, task: Task, arm: Arm, randoms: list[np.random.Generator]) -> None:
        """`arm` may differ from the task's model. `randoms` is the env's list, with a stream for each arm."""
        config, scene, count = task.config, task.scene, len(randoms)
        self._arm, self._model = arm, task.arm
        self._period, self._has_servos = config.period, config.has_servos
        self.q: Floats = np.zeros((count, arm.joint_count))
        self.qd: Floats = np.zeros_like(self.q)
        self._objects = np.zeros((count, len(scene.objects), 13))
        """Position, quaternion, velocity and angular velocity."""
        self._object_velocity = np.zeros((count, len(scene.objects), 3))
        self.touching: Flags = np.zeros((count, len(scene.objects)), bool)
        self.object_scales = np.ones(self.touching.shape)
        self._heights = np.array([thing.size[2] for thing in scene.objects])

        self._build(task)
        self._randomizer = None
        if config.vary is not None:
            self._randomizer = Randomizer(arm, config.vary, config.period, scene, randoms)
        self.restore()

    @cached_property
    def truth(self) -> Measurement:
        """A step makes new arrays, so this stays as it is until a restart."""
        return measure(self._arm, self.q, self.qd, self._objects[..., :7], self._object_velocity)

    @cached_property
    def sensed(self) -> Measurement:
        """What the sensors read, and where the model then puts the tip. It changes only with a step."""
        truth = self.truth
        if self._randomizer is not None:
            return measure(self._model, *self._randomizer.misread(truth))
        return truth if self._model is self._arm else measure(self._model, truth.q, truth.qd, *truth[-2:])

    def restart(self, index: int, q: Floats, qd: Floats | float, objects: Floats) -> None:
        """Arm `index` begins an episode at q (joints,), with objects at rest in these poses (objects, 7)."""
        self.q[index], self.qd[index], self.touching[index] = q, qd, False
        self._objects[index], self._object_velocity[index] = 0.0, 0.0
        self._objects[index, :, :7] = objects
        if self._randomizer is not None:
            self._randomizer.restart(index, q if self._has_servos else 0.0)
            self._perturb(index)
            self._objects[index, :, 2] += (self.object_scales[index] - 1) * self._heights / 2
        self._forget_measurements()

    def step(self, command: Floats) -> tuple[Floats, Flags, Flags, Flags]:
        """Returns the torque asked of the motors, and a `Snapshot`'s contact, touching and gripped."""
        arrived = command if self._randomizer is None else self._randomizer.arriving(command, self.q)
        torque, contact, gripped = self._simulate(arrived)
        self._forget_measurements()
        return torque if self._has_servos else command, contact, self.touching.copy(), gripped

    def state(self) -> dict[str, Array]:
        """The arrays that a checkpoint reads, and fills before it calls `restore`."""
        own = {"q": self.q, "qd": self.qd, "objects": self._objects, "touching": self.touching}
        own["object_velocity"] = self._object_velocity
        return own if self._randomizer is None else own | self._randomizer.state

    def restore(self) -> None:
        for index in range(len(self.q)) if self._randomizer else ():
            self._perturb(index)
        self._forget_measurements()

    def _build(self, task: Task) -> None:
        config = task.config
        self._parts = _parts_of(config.period)
        period = config.period / self._parts
        substeps = math.ceil(period / _LONGEST_PHYSICS_STEP - 1e-9)
        kind = Simulator if config.vary is None else RandomizedSimulator
        self.simulator: Any = kind(self._arm, period, substeps, task.scene.obstacles)
        if self._has_servos:
            self._stiffness = np.array(config.servo_stiffness)
            # On average over a step, the joint has already gone half of that step's way.
            self._resistance = np.array(config.servo_damping) + self._stiffness * period / 2

    def _simulate(self, command: Floats) -> tuple[Floats, Flags, Flags]:
        """The torque, and a `Snapshot`'s contact and gripped."""
        torque, contact = self._drive(command)
        for _ in range(self._parts - 1):
            torque, touched = self._drive(command)
            contact |= touched
        return torque, contact, self.touching

    def _drive(self, command: Floats) -> tuple[Floats, Flags]:
        if not self._has_servos:
            self.q, self.qd, contact = self.simulator.step(self.q, self.qd, self._delivered(command))
            return command, contact
        pull, resistance = self._stiffness * (command - self.q), np.tile(self._resistance, (len(command), 1))
        self.q, self.qd, contact = self.simulator.step(
            self.q, self.qd, self._delivered(pull), self._delivered(resistance)
        )
        return (pull - resistance * self.qd).clip(-self._arm.effort, self._arm.effort), contact

    def _delivered(self, torque: Floats) -> Floats:
        """What motors of each arm's own strength make of it."""
        return torque if self._randomizer is None else torque * self._randomizer.state["strength"]

    def _perturb(self, index: int) -> None:
        assert self._randomizer is not None
        self.simulator.vary(index, self._randomizer.perturbation(index))

    def _forget_measurements(self) -> None:
        for name in ("truth", "sensed"):
            vars(self).pop(name, None)


class ContactPlant(Plant):
    """Arms at a table, or with objects to move."""

    def _build(self, task: Task) -> None:
        self.simulator = ContactSimulator(self._arm, task.scene, task.config.period)

    def _simulate(self, command: Floats) -> tuple[Floats, Flags, Flags]:
        command = command if self._has_servos else self._delivered(command)
        before = self._objects[..., :3]
        after = self.simulator.step(self.q, self.qd, self._objects, command, self._has_servos)
        self.q, self.qd, self._objects, torque, (contact, self.touching, gripped) = after
        self._object_velocity = (self._objects[..., :3] - before) / self._period
        return torque, contact, gripped

    def _perturb(self, index: int) -> None:
        randomizer = self._randomizer
        assert randomizer is not None
        factors = np.stack(
            [randomizer.state[f"object_{name}"][index] for name in ("size", "mass", "friction")]
        )
        self.object_scales[index] = self.simulator.vary(index, randomizer.perturbation(index), factors.T)
