"""What an arm must do. Subclass `Task`, or one of the tasks beside it, to add your own.

As it stands, it asks the tip to reach a point with no guidance. Every array has one row for each arm, and
is in SI units in the base's frame.
"""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from reacharm.common.arrays import Array, Flags, Floats
from reacharm.common.errors import InputError
from reacharm.envs.checks import checked_objects, checked_target, within_limits
from reacharm.envs.config import TaskConfig
from reacharm.envs.measurement import Measurement, Snapshot
from reacharm.envs.rewards import Outcome, length_of, nearness
from reacharm.envs.scaling import RANGE_FRACTION, fit_to_arm
from reacharm.envs.tasks.scripts.script import Script
from reacharm.envs.trajectories import Trajectories
from reacharm.robot.arm import Arm
from reacharm.robot.scene import Scene
from reacharm.robot.simulator import Simulator

type Blocks = dict[str, Floats]
"""An observation's parts by name, each (arms, width). A name that ends in _xy marks pairs of x and y."""

CONTACT_PENALTY, JITTER_PENALTY = 0.1, 0.04
TRIES = 2000


class Episode(NamedTuple):
    """How one arm's episode starts."""

    q: Floats
    target: Floats
    objects: Floats = np.zeros((0, 7))


class Task:
    defaults: ClassVar[dict[str, Any]] = {"guidance": "none"}
    """Settings of `[task]` that hold unless the user gives others. A subclass's add to these."""
    options: ClassVar[tuple[str, ...]] = ("obstacles",)
    """Which of `TaskConfig.OPTIONAL` it uses. The others are refused, as they would be ignored."""
    recipe: ClassVar[str] = "reach"
    """Picks the hyperparameters in experiments/recipes."""
    default_arm: ClassVar[str] = "arm3"
    gripper: ClassVar[Literal["held", "shut", "driven"]] = "held"
    target_size: ClassVar[int] = 3
    reset_options: ClassVar[tuple[str, ...]] = ("q", "qd", "target")
    key_block = "direction"
    """The block of the observation that says most, for a learner that can afford only one."""
    script: ClassVar[type[Script] | None] = None
    """What `classical` runs. With none, it steers to a joint goal."""
    simulator: Simulator
    """For `sample` to check configurations with. Only an env's task has one."""

    def __init__(self, arm: Arm, config: TaskConfig, count: int = 1) -> None:
        """`config` is as `fit` gave it."""
        assert config.scales is not None
        self.arm, self.config, self.scales = arm, config, config.scales
        self.true_arm = arm
        """The one that is simulated, for judging success. Under `evaluate --urdf` it is another."""
        self.scene = self.make_scene()
        self.goal: Floats = np.zeros((count, self.target_size))
        """All that the controller knows of where to go. It starts with the target."""
        self.velocity_scale = np.array(self.scales.speed)
        self._middle, self._half_range = (arm.upper + arm.lower) / 2, (arm.upper - arm.lower) / 2

    @classmethod
    def fit(cls, config: TaskConfig, arm: Arm) -> TaskConfig:
        """`config` with every setting that was left out filled in for `arm`. Refuses what cannot work."""
        return fit_to_arm(cls.with_own_defaults(config), arm)

    @classmethod
    def with_own_defaults(cls, config: TaskConfig) -> TaskConfig:
        """The `defaults` of this class, and of those that it derives from."""
        for kind in cls.__mro__:
            config = config.with_defaults(vars(kind).get("defaults", {}))
        for name in sorted(config.chosen_options() - set(cls.options)):
            raise InputError(f"The task {config.name} would ignore {name}.")
        return config

    # The scene, and how episodes start

    def make_scene(self) -> Scene:
        """What is simulated and drawn besides the arm."""
        return Scene(tuple(obstacle.shape for obstacle in self.config.obstacles))

    def sample(self, random: np.random.Generator) -> Episode:
        return Episode(self.free_configuration(random), self.target_at(self.free_configuration(random)))

    def target_at(self, q: Floats) -> Floats:
        return self.arm.forward_kinematics(q)

    def free_configuration(self, random: np.random.Generator) -> Floats:
        """Uniform over those (joints,) in which the arm touches nothing."""
        lower, upper = self.arm.inner_range(RANGE_FRACTION)
        for _ in range(TRIES):
            q = lower + (upper - lower) * random.random((1, len(lower)))
            if not self.simulator.collides(q):
                return np.asarray(q[0])
        a, b = min(self.simulator.touching_pairs(q[0]))
        raise InputError(
            f"The arm touches something in every configuration, such as {a} with {b}. "
            "Check the floor and obstacles."
        )

    def prepare(self, simulator: Simulator) -> None:
        """Called once by an env, before any episode."""
        self.simulator, self.true_arm = simulator, simulator.arm

    def begin(self, index: int, random: np.random.Generator, given: Mapping[str, Any]) -> Episode:
        """Start arm `index` on an episode. `given` are the options of `reset`."""
        episode = self.with_options(self.sample(random), given)
        self.plan(index, episode.q, episode.target)
        return episode

    def with_options(self, episode: Episode, given: Mapping[str, Any]) -> Episode:
        q, target, objects = (np.asarray(part, float) for part in episode)
        return Episode(
            self.checked_start("option q", given["q"]) if "q" in given else q,
            self.checked_target(given["target"]) if "target" in given else target,
            self.checked_objects(given["objects"]) if "objects" in given else objects,
        )

    def checked_target(self, values: Any) -> Floats:
        return checked_target(values, self.target_size)

    def checked_objects(self, values: Any) -> Floats:
        return checked_objects(values, len(self.scene.objects))

    def checked_start(self, name: str, values: Any) -> Floats:
        q = within_limits(name, values, self.arm)
        if pairs := self.simulator.touching_pairs(q):
            raise InputError("In the {}, {} touches {}; choose a free one.".format(name, *min(pairs)))
        return q

    # The goal

    def plan(self, index: int, q: Floats, target: Floats) -> None:
        """Give a new target to arm `index`, which is at q (joints,)."""
        self.goal[index] = target

    def retarget(self, index: int, q: Floats, target: Floats) -> None:
        """For a controller outside an env: the target of this step, which may or may not have moved."""
        self.goal[index] = target

    def check_clear(self, q: Floats) -> None:
        """For a controller outside an env: refuse to start from a q (joints,) that the task cannot."""

    def warm_up(self) -> None:
        """For a controller outside an env: load whatever would make the first `retarget` slow."""

    def goal_parts(self) -> dict[str, slice]:
        """The columns of a goal that an observation may read, by name."""
        return {"target": slice(0, self.target_size)}

    def advance(self, q: Floats, steps: Array) -> None:
        """For an env: the arms have come to q after this many `steps`, and their goals may move."""

    def state(self) -> dict[str, Array]:
        """The arrays that episodes change, for a checkpoint to read and to fill."""
        return {"goal": self.goal}

    def achieved_goal(self, now: Measurement) -> Floats | None:
        """The goal that each arm has met exactly, for hindsight. None if goals cannot be swapped."""
        return self.achieved(now)[0]

    # What is observed

    def observe(self, now: Measurement, goal: Floats) -> Blocks:
        """Numbers of about ±1. An error comes at several scales, as a network cannot zoom."""
        blocks, far, near = self.joint_blocks(now), self.scales.length, self.scales.fine_length
        # Seen from the first moving link, a reach looks the same whichever way that link has turned.
        link = self.arm.body_poses(now.q)[:, 1]
        vectors = np.stack([goal - link[:, :3, 3], goal - now.tip, now.tip_velocity], axis=1)
        place, error, velocity = (vectors @ link[:, :3, :3]).swapaxes(0, 1)
        return blocks | {
            "error": error / far,
            "direction": error / (np.sqrt((error * error).sum(axis=1, keepdims=True)) + 6 * near),
            "fine_error": np.tanh(error / near),
            "tip_velocity": velocity / (3 * far),
            "fine_tip_velocity": np.tanh(2 * velocity / far),
            "fine_speed": np.tanh(3 * blocks["speed"]),
            "target": goal / far,
            "target_from_link": place / far,
            "sine": np.sin(now.q),
            "cosine": np.cos(now.q),
        }

    def joint_blocks(self, now: Measurement) -> Blocks:
        position = self.arm.difference(now.q, self._middle) / self._half_range
        return {"position": position, "speed": now.qd / self.velocity_scale}

    def heading(self, now: Measurement, goal: Floats) -> Floats | None:
        """A horizontal unit vector (arms, 2), if the task is the same whichever way that points."""
        return None

    # What is rewarded, and what success is

    def achieved(self, now: Measurement) -> tuple[Floats, Floats]:
        """The position and velocity (arms, 3) of the point that must come to the target."""
        return now.tip, now.tip_velocity

    def target(self, step: Snapshot, goal: Floats) -> Floats:
        return goal[:, : self.target_size]

    def outcome(self, step: Snapshot, goal: Floats) -> Outcome:
        target, (point, velocity) = self.target(step, goal)[:, :3], self.achieved(step.now)
        done = step.action, step.torque_change, step.contact, step.touching, step.gripped
        errors = length_of(target - point), length_of(velocity)
        return Outcome(*step.now, *done, target, *errors, self, self.scales, self.config.tolerance)

    def reward(self, outcome: Outcome) -> dict[str, Floats]:
        """The terms of the `dense` reward: nearness, less penalties. Never above zero.

        Nearness counts speed as well as place. A torque hardly moves the arm within one step, but changes
        its speed at once, so this tells the critic of an action's worth without a long wait.
        """
        heading_for = outcome.tip + self.config.look_ahead * outcome.tip_velocity
        return {
            "tip": nearness(outcome.target - heading_for, self.scales.fine_length / 6, self.scales.length),
            "contact": -CONTACT_PENALTY * outcome.contact,
            "jitter": -JITTER_PENALTY * length_of(outcome.torque_change),
        }

    def conditions(self, outcome: Outcome) -> Flags | None:
        """What must hold for success besides being within the tolerance, if anything."""
        return None

    def statistics(self, played: Trajectories) -> dict[str, Any]:
        """The task's own figures for a result, as JSON values."""
        return {}

    def failures(self, played: Trajectories, tolerance: float) -> dict[str, Flags]:
        """Ways to fail, with the episodes (episodes,) that show each. A failure is put down to the first."""
        return {
            "touched something": played.contact.any(axis=1),
            "never came within the tolerance": ~played.within(tolerance).any(axis=1),
            "did not stay within the tolerance": ~played.success(tolerance),
        }
