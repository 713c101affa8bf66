"""A run's policy on one simulated arm, which a user may disturb. It knows nothing of the browser."""

import math
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from reacharm.agents.agent import Policy
from reacharm.common.arrays import Floats
from reacharm.common.errors import InputError
from reacharm.envs.batch import Batch
from reacharm.experiments.problems.problem import EVALUATION_SEED
from reacharm.experiments.problems.runner import trained_agent
from reacharm.experiments.runs.folder import POLICY, open_run, read_metrics
from reacharm.experiments.runs.own_code import OwnCode

HISTORY_SECONDS = 8.0
SHOVE = 0.15
"""How far a shove moves the tip, in reaches."""
_SHOVE_TRIES = 50


class View(NamedTuple):
    q: Floats
    target: Floats
    objects: Floats

    def towards(self, other: View, share: float) -> View:
        """Its quaternions are no longer of length 1."""
        return View(*(one + share * (two - one) for one, two in zip(self, other, strict=True)))


class LiveRun:
    def __init__(self, folder: Path, own: OwnCode) -> None:
        self.folder, self.plan = folder, open_run(folder, own)
        if self.plan.arm is None:
            raise InputError(
                f"watch shows an arm, and {folder} is a run on {self.plan.config.run.env}. Use record."
            )
        # No reward is shown, so the run's own need not be given again.
        self._batch = Batch(self.plan.definition.changed(reward="dense")._replace(reward=None), 1)
        self.task, self.arm, self.period = self._batch.task, self._batch.task.arm, self._batch.config.period
        self.episode = 0
        self.policy: Policy | None = None
        self.progress = ""
        """How far training has come."""
        self._policy_stamp: tuple[int, int] | None = None
        self._random = np.random.default_rng(0)
        self.follow_training()
        self.reset()
        count = round(HISTORY_SECONDS / self.period) + 1
        self.history = deque([(self.error, *[0.0] * self.arm.joint_count)] * count, count)
        """For each recent step: the error in metres, and each torque as a part of its limit."""

    @property
    def view(self) -> View:
        plant, task = self._batch.plant, self.task
        now = self._batch.controller.snapshot_at_rest(plant.truth)._replace(object_scales=plant.object_scales)
        return View(plant.truth.q[0], task.target(now, task.goal)[0].copy(), plant.truth.objects[0])

    @property
    def error(self) -> float:
        """Metres to the target from the tip, or from the object that is to be moved."""
        return math.dist(self.task.achieved(self._batch.plant.truth)[0][0], self.view.target[:3])

    @property
    def is_over(self) -> bool:
        """Whether the episode's time is up. It can go on all the same."""
        return bool(self._batch.steps[0] >= self._batch.config.step_limit)

    def follow_training(self) -> None:
        """Take up the run's best policy, if that has changed. If it cannot be read, the last one stays."""
        with suppress(InputError, OSError, LookupError):  # there may be no validation yet
            row = read_metrics(self.folder)[-1]
            self.progress = f"Validated at {row['steps']:,.0f} steps: {row['success_rate']:.0%} success."
        with suppress(FileNotFoundError):
            status = (self.folder / POLICY).stat()
            if (stamp := (status.st_ino, status.st_mtime_ns)) != self._policy_stamp:
                self._policy_stamp, controller = stamp, self._batch.controller
                spaces = controller.observation_space, controller.action_space
                self.policy = trained_agent(self.folder, self.plan, *spaces)

    def reset(self) -> None:
        """Begin the next of the evaluation episodes."""
        self._batch.randoms[0] = np.random.default_rng(EVALUATION_SEED + self.episode)
        self.episode, self.touched = self.episode + 1, False
        self._batch.reset([0])
        if self.policy is not None:
            self.policy.reset()

    def step(self) -> None:
        """One period. With no policy yet, time stands still."""
        if self.policy is None:
            return
        info = self._batch.step(self.policy.act(self._batch.observe()).astype(float)).info
        self.touched |= bool(info["contact"][0])
        self.history.append((self.error, *(info["torque"][0] / self.arm.effort)))

    def move_target(self, pose: Floats) -> None:
        """To a position and a quaternion (7,). If the task refuses it, the target stays where it was."""
        task, target = self.task, self.task.goal[0, : self.task.target_size].copy()
        used = 7 if task.target_size == 7 else 3
        target[:used] = pose[:used]
        target = task.checked_target(target)
        if "path" in task.state():  # a moving target, which the task reads from there at each step
            task.state()["path"][0] = target
        else:
            task.retarget(0, self._batch.plant.sensed.q[0], target)

    def move_object(self, index: int, pose: Floats) -> None:
        """Put it at rest in a pose (7,), but not into the table."""
        scene, plant, pose = self.task.scene, self._batch.plant, pose.copy()
        if scene.table is not None:
            top = scene.table.origin[2, 3] + scene.table.size[2] / 2
            pose[2] = max(pose[2], top + plant.object_scales[0, index] * scene.objects[index].size[2] / 2)
        plant.state()["objects"][0, index] = (*pose, *[0.0] * 6)
        plant.restore()

    def shove(self) -> None:
        """Knock the tip aside at once, in a random direction that has room. A push would not move servos."""
        arm, plant = self.arm, self._batch.plant
        tip, distance = plant.truth.tip[0], SHOVE * arm.reach
        for _ in range(_SHOVE_TRIES):
            direction = self._random.normal(size=3)
            q, _ = arm.inverse_kinematics(tip + distance * direction / np.linalg.norm(direction), plant.q)
            has_moved = np.linalg.norm(arm.forward_kinematics(q) - tip) > distance / 2
            if has_moved and not plant.simulator.collides(np.linspace(plant.q[0], q[0], 6)[1:]):
                plant.state()["q"][:] = q
                return plant.restore()
        raise InputError("The arm has no room to be shoved.")

    def close(self) -> None:
        self._batch.close()
