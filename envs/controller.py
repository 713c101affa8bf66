"""Between an arm and a policy: a task makes the observation, and a control turns the action into a command.

The env, `load_policy`, hindsight and export all go through here, so a policy sees the same numbers in each.
Every array has one row for each arm.
"""

from itertools import accumulate

import numpy as np
from gymnasium.spaces import Box

from reacharm.common.arrays import Array, Floats, clip
from reacharm.common.errors import InputError
from reacharm.envs.controls import CONTROLS, within_disc
from reacharm.envs.measurement import Measurement, Snapshot, at_rest
from reacharm.envs.tasks.task import Blocks, Task

OBSERVATION_LIMIT = 5.0
FADING = 0.25
"""The newest step's share of the history's running means."""


class Controller:
    """What it must remember, its caller carries from step to step: the task's goal, and a memory.

    A memory starts with the control's own. With `history`, four blocks follow: the latest action, its running
    mean, the speed before that action, and its running mean. What it took to move so tells of the load.
    """

    def __init__(self, task: Task) -> None:
        self.task, self.arm, self.config = task, task.arm, task.config
        self.control = control = CONTROLS[task.config.control](task.arm, task.config)
        q, objects = np.zeros((1, self.arm.joint_count)), np.eye(7)[None, [6] * len(task.scene.objects)]
        history = [control.action_size] * 2 + [self.arm.joint_count] * 2 if self.config.history else []
        self._own, *self._history = _slices([control.first_memory(q).shape[1], *history])
        self.memory_size = self._own.stop + sum(history)

        self.blank = blank = self.snapshot_at_rest(at_rest(self.arm, q, objects))
        """A snapshot of one arm, whose parts have the shapes that any has."""
        blocks = self._blocks(blank.now, task.goal[:1], blank.memory)
        for name, block in blocks.items():
            if np.ndim(block) != 2 or len(block) != 1:
                raise InputError(f"The observation's {name} must be (arms, width), but is {np.shape(block)}.")
        widths = [block.shape[1] for block in blocks.values()]
        self.layout = dict(zip(blocks, _slices(widths), strict=True))
        """Where each block lies in an observation."""
        self.observation_space = Box(-OBSERVATION_LIMIT, OBSERVATION_LIMIT, (sum(widths),), np.float32)
        self.action_space = Box(-1.0, 1.0, (control.action_size,), np.float32)
        self.turns = self.config.frame == "task" and not control.moves_joints and "heading" in blocks
        """Whether observations and actions are in the frame of the task's heading, and not the base's."""

    @property
    def can_relabel(self) -> bool:
        """Whether a moment's state is all that it takes to make a goal of it, as hindsight needs."""
        return self.task.achieved_goal(self.blank.now) is not None

    def first_memory(self, q: Floats) -> Floats:
        """The memory (arms, memory_size) of arms that have been at rest at q."""
        memory = np.zeros((len(q), self.memory_size))
        memory[:, self._own] = self.control.first_memory(q)
        return memory

    def snapshot_at_rest(self, now: Measurement) -> Snapshot:
        """Of arms that have done nothing yet."""
        count, untouched = len(now.q), np.zeros(now.objects.shape[:2], bool)
        done = np.zeros((count, self.control.action_size)), np.zeros_like(now.q), np.zeros(count, bool)
        return Snapshot(now, *done, untouched, untouched, np.ones(untouched.shape), self.first_memory(now.q))

    def observe_in_base_frame(self, now: Measurement, goal: Floats, memory: Floats) -> Array:
        return _joined(self._blocks(now, goal, memory))

    def observe(self, now: Measurement, goal: Floats, memory: Floats) -> Array:
        """Observations (arms, size), float32."""
        blocks = self._blocks(now, goal, memory)
        return _joined(_in_task_frame(blocks) if self.turns else blocks)

    def base_action(self, action: Floats, now: Measurement, goal: Floats) -> Floats:
        """A policy's action, cut to ±1 and in the base's frame."""
        action = clip(action, -1.0, 1.0)
        return turned(action, self.task.heading(now, goal)) if self.turns else action

    def request(self, action: Floats, now: Measurement, memory: Floats) -> tuple[Floats, Floats]:
        """The control's request for a `base_action`, and the next memory."""
        request, own = self.control.request(action, now, memory[:, self._own])
        if not self._history:
            return request, own
        _, mean_action, _, mean_speed = (memory[:, block] for block in self._history)
        blocks = [own]
        for newest, mean in ((action, mean_action), (now.qd / self.task.velocity_scale, mean_speed)):
            blocks += [newest, mean + FADING * (newest - mean)]
        return request, np.concatenate(blocks, axis=1)

    def command(self, action: Floats, now: Measurement, memory: Floats) -> tuple[Floats, Floats]:
        """Torques or servo targets (arms, joints) for a `base_action`, and the next memory."""
        request, memory = self.request(action, now, memory)
        command, own = self.control.limit(self.control.command(request, now), memory[:, self._own])
        return command, np.concatenate([own, memory[:, self._own.stop :]], axis=1) if self._history else own

    def blocks_of(self, observations: Array) -> Blocks:
        return {name: observations[:, columns].astype(float) for name, columns in self.layout.items()}

    def base_blocks_of(self, observations: Array) -> Blocks:
        """In the base's frame, whichever the observations are in."""
        blocks = self.blocks_of(observations)
        return _in_task_frame(blocks, back=True) if self.turns else blocks

    def to_task_frame(self, observations: Array) -> Array:
        """For observations that an env gave in the base's frame."""
        return _joined(_in_task_frame(self.blocks_of(observations)))

    def _blocks(self, now: Measurement, goal: Floats, memory: Floats) -> Blocks:
        blocks = self.task.observe(now, goal) | self.control.observe(now, memory[:, self._own])
        if self.control.moves_joints and "speed" not in blocks:
            blocks |= self.task.joint_blocks(now)
        if (heading := self.task.heading(now, goal)) is not None:
            blocks["heading"] = heading
        if self._history:
            action, mean_action, speed_before, mean_speed = (memory[:, block] for block in self._history)
            speed = now.qd / self.task.velocity_scale
            blocks |= {"last_action": action, "mean_action": 2 * mean_action}
            blocks |= {"speed_change": 4 * (speed - speed_before), "speed_trend": 2 * (speed - mean_speed)}
        return blocks


def turned(action: Floats, heading: Array | None, back: bool = False) -> Floats:
    """With its first two numbers cut to length 1, and turned from the x axis to `heading` (arms, 2)."""
    assert heading is not None
    action = within_disc(action)
    rotation = _rotation(heading) if back else _rotation(heading).swapaxes(1, 2)
    return np.concatenate([(action[:, None, :2] @ rotation)[:, 0], action[:, 2:]], axis=1)


def _in_task_frame(blocks: Blocks, back: bool = False) -> Blocks:
    """Every horizontal vector as seen along the heading. What is learned for one then holds for all."""
    rotation = _rotation(blocks["heading"] * (1.0, -1.0) if back else blocks["heading"])
    for name in [name for name in blocks if name.endswith("_xy")]:
        width = blocks[name].shape[1]
        blocks[name] = (blocks[name].reshape(-1, width // 2, 2) @ rotation).reshape(-1, width)
    return blocks


def _rotation(heading: Array) -> Floats:
    """(arms, 2, 2), whose columns are the heading and the direction to its left."""
    return np.stack([heading, heading @ np.array([[0.0, 1.0], [-1.0, 0.0]])], axis=2)


def _joined(blocks: Blocks) -> Array:
    observation = np.concatenate([*blocks.values()], axis=1, dtype=np.float32)
    return clip(observation, -OBSERVATION_LIMIT, OBSERVATION_LIMIT)


def _slices(widths: list[int]) -> list[slice]:
    return [slice(end - width, end) for width, end in zip(widths, accumulate(widths), strict=True)]
