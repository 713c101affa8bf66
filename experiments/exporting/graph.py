"""One control step as a graph: the controller's own `observe` and `command`, run on traced arrays."""

from copy import copy
from typing import Any

import numpy as np
import onnx

from reacharm.agents.agent import Agent
from reacharm.common.arrays import Floats
from reacharm.envs.controller import Controller, Measurement
from reacharm.experiments.exporting.actors import traced_action
from reacharm.experiments.exporting.tracing import Traced, to_model
from reacharm.robot.arm import Arm

_COMMANDS = {"torque": "torque", "computed-torque": "acceleration", "position": "joint_targets"}
_SAMPLES = 256


def step_model(controller: Controller, agent: Agent) -> onnx.ModelProto:
    """It has only the inputs that this run's controller reads."""
    inputs: dict[str, Any] = {name: Traced(sample) for name, sample in _samples(controller).items()}
    tracing: Any = copy(controller)
    tracing.arm = _ArmOfTheUser(controller.arm, inputs["link_pose"])

    guide, goal = controller.guide, inputs["target"]
    if controller.guided:
        parts = [(guide.target, inputs["target"]), (guide.joints, inputs["joint_goal"])]
        if guide.moving:
            parts.append((guide.speeds, inputs["joint_goal_speed"]))
        goal = _Parts(parts)

    now = Measurement(*(inputs[name] for name in Measurement._fields))
    action = traced_action(agent, tracing.observe(now, goal, inputs["memory"]))
    command, memory = tracing.command(action, now.q, now.qd, inputs["memory"])
    outputs = {_COMMANDS[str(controller.config.control)]: command}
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
    now = controller.measure(q, np.random.default_rng(2).uniform(-1, 1, q.shape) * controller.scales.speed)
    target = np.hstack([arm.forward_kinematics(goal), arm.tip_orientation(goal)])
    return now._asdict() | {
        "joint_goal": goal,
        "joint_goal_speed": np.zeros_like(q),
        "target": target[:, : controller.config.target_size],
        "link_pose": arm.body_poses(q)[:, 1],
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
    """The arm, less its kinematics and dynamics, which stay on the user's side of the file."""

    def __init__(self, arm: Arm, link_pose: Traced) -> None:
        self._arm, self._link_pose = arm, link_pose

    def __getattr__(self, name: str) -> Any:
        return getattr(self._arm, name)

    def body_poses(self, q: Traced) -> _Parts:
        return _Parts([(1, self._link_pose)])

    def computed_torque(self, q: Traced, qd: Traced, qdd: Traced, period: float) -> Traced:
        return qdd
