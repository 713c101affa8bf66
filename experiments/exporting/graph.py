"""One control step as a graph: the controller's own `observe` and `request`, run on traced arrays."""

from copy import copy
from typing import Any

import numpy as np
import onnx

from reacharm.agents.agent import Agent
from reacharm.common.arrays import Floats
from reacharm.envs.controller import Controller
from reacharm.envs.measurement import Measurement, measure
from reacharm.experiments.exporting.actors import traced_action
from reacharm.experiments.exporting.tracing import Traced, to_model
from reacharm.robot.arm import Arm

_SAMPLES = 256


def step_model(controller: Controller, agent: Agent) -> onnx.ModelProto:
    """It has only the inputs that this run's controller reads."""
    inputs: dict[str, Any] = {name: Traced(sample) for name, sample in _samples(controller).items()}
    tracing: Any = copy(controller)
    tracing.task = task = copy(controller.task)
    tracing.task.arm = _ArmOfTheUser(controller.arm, inputs)
    parts = [(columns, inputs[name]) for name, columns in task.goal_parts().items()]
    goal: Any = _Parts(parts) if len(parts) > 1 else inputs["target"]

    now = Measurement(*(inputs[name] for name in Measurement._fields))
    action = traced_action(agent, tracing.observe(now, goal, inputs["memory"]))
    request, memory = tracing.request(tracing.base_action(action, now, goal), now, inputs["memory"])
    outputs = {controller.control.output: request}
    outputs |= {"next_memory": memory} if controller.memory_size else {}
    # Clipping, or a choice among levels, would turn a NaN or an infinity into a plausible command.
    spoiler = sum(_nan_unless_finite(inputs[port.name]) for port in to_model(inputs, outputs).graph.input)
    return to_model(inputs, {name: value + spoiler for name, value in outputs.items()})


def _nan_unless_finite(rows: Traced) -> Any:
    """(batch, 1): zero for a row of finite numbers."""
    return (rows - rows).reshape(-1, rows.sample[0].size).sum(axis=1, keepdims=True)


def _samples(controller: Controller) -> dict[str, Floats]:
    """Every input that a run may need. On these values, the graph's action is checked against the agent's."""
    arm = controller.arm
    q, goal = arm.random_poses(_SAMPLES), arm.random_poses(_SAMPLES, seed=1)
    qd = np.random.default_rng(2).uniform(-1, 1, q.shape) * controller.task.velocity_scale
    target = np.hstack([arm.forward_kinematics(goal), arm.tip_orientation(goal)])
    objects = np.repeat(np.roll(target, 1, axis=0)[:, None], len(controller.task.scene.objects), axis=1)
    return measure(arm, q, qd, objects, np.zeros_like(objects[..., :3]))._asdict() | {
        "joint_goal": goal,
        "joint_goal_speed": np.zeros_like(q),
        "target": target[:, : controller.task.target_size],
        "link_pose": arm.body_poses(q)[:, 1],
        "tip_rotation": arm.tip_rotation(q),
        "memory": controller.first_memory(q),
    }


class _Parts:
    """Stands for an array of which only `array[:, index]` is read, so that each part is its own input."""

    def __init__(self, parts: list[tuple[slice, Traced]] | list[tuple[int, Traced]]) -> None:
        self._parts = parts

    def __getitem__(self, key: Any) -> Traced:
        for index, part in self._parts:
            if key == (slice(None), index):
                return part
        raise TypeError(f"The controller reads {key}, for which the graph has no input.")


class _ArmOfTheUser:
    """The arm, less its kinematics, which stay on the user's side of the file."""

    def __init__(self, arm: Arm, inputs: dict[str, Traced]) -> None:
        self._arm, self._inputs = arm, inputs

    def __getattr__(self, name: str) -> Any:
        return getattr(self._arm, name)

    def body_poses(self, q: Traced) -> _Parts:
        return _Parts([(1, self._inputs["link_pose"])])

    def tip_rotation(self, q: Traced) -> Traced:
        return self._inputs["tip_rotation"]
