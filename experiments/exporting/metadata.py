"""What the file says of itself, so that using it needs no other."""

import json
from importlib.metadata import version
from typing import Any

import onnx

from reacharm.envs.controller import Controller
from reacharm.envs.controls import Tip

MEANINGS = {
    "q": "Joint positions.",
    "qd": "Joint speeds.",
    "tip": "The origin of tip_link, in the frame of base_link.",
    "tip_velocity": "Its velocity, in the frame of base_link.",
    "joint_goal": "The joint positions to go to, from inverse kinematics of the target.",
    "joint_goal_speed": "The joint goal's change since the last step, over period, within ± cruising_speed.",
    "target": "The point that the tip, or the first object, must come to, in the frame of base_link.",
    "link_pose": "The pose of first_link in the frame of base_link, as a homogeneous matrix.",
    "tip_rotation": "The rotation matrix of tip_link in the frame of base_link. Its columns are the axes.",
    "objects": "Each object's centre and quaternion x, y, z, w, in base_link's frame. The first is moved.",
    "object_velocity": "Each object's change of position since the last step, over period.",
    "memory": "The last step's next_memory. At first, zeros; under position control, q and then zeros.",
    "torque": "Joint torques within ± effort, to hold for one period.",
    "acceleration": "The mean joint accelerations wanted over one period, to be turned into torques.",
    "joint_targets": "Positions for the servos, to hold for one period.",
    "tip_command": (
        "The parts in tip_control.parts, in the frame of base_link. Aim the tip at tip + lead × velocity, "
        "within tip_control.box and with all of the hand above tip_control.lowest. Aim its yaw at yaw + "
        "lead × yaw_rate, within ± tabletop.turn. Yaw is the turn about the vertical from base_link's y "
        "axis to that end of tip_link's y axis which is nearer to it at tabletop.home. Inverse kinematics "
        "from q, with tip_link's z axis down, gives the servos' targets. gripper_target is the last "
        "joint's."
    ),
    "next_memory": "The next step's memory.",
}
_ALONG_A_ROUTE = "The next corner of your route round the obstacles, and at last the goal itself."


def describe(model: onnx.ModelProto, controller: Controller, agent_name: str, success_rate: float) -> None:
    """Fill in the model's metadata. Every value is JSON, and a list has an entry for each joint."""
    arm, task, graph = controller.arm, controller.config, model.graph
    base, first_link, *_ = arm.bodies.links
    meanings = MEANINGS | ({"joint_goal": _ALONG_A_ROUTE} if task.obstacles else {})
    facts: dict[str, Any] = {
        "arm": arm.description.name,
        "agent": agent_name,
        "task": task.name,
        "control": task.control,
        "guidance": task.guidance,
        "goal": task.goal,
        "period": task.period,
        "tolerance": task.tolerance,
        "success_rate": success_rate,
        "units": "SI: rad, m, s and N·m. For a prismatic joint, m and N in place of rad and N·m. "
        "Only angle_tolerance and an obstacle's yaw are in degrees.",
        "joint_names": arm.joint_names,
        "joint_types": [joint.kind for joint in arm.description.driven_joints],
        # JSON has no infinity.
        "lower": [None if free else end for free, end in zip(arm.continuous, arm.lower, strict=True)],
        "upper": [None if free else end for free, end in zip(arm.continuous, arm.upper, strict=True)],
        **{name: getattr(arm, name).tolist() for name in ("effort", "speed", "damping", "friction")},
        "cruising_speed": controller.task.scales.speed,
        "prediction": controller.task.scales.prediction,
        "base_link": base,
        "first_link": first_link,
        "tip_link": arm.description.tip,
        "floor": arm.description.floor,
        "inputs": {port.name: meanings[port.name] for port in graph.input},
        "outputs": {port.name: meanings[port.name] for port in graph.output},
    }
    options = {"servo_stiffness", "servo_damping", "angle_tolerance", "target_speed", "obstacles", "vary"}
    options |= {"max_speed", "max_acceleration"}
    facts |= task.model_dump(mode="json", include=options, exclude_defaults=True)
    facts |= _table_facts(controller)
    for port in (*graph.input, *graph.output):
        port.doc_string = meanings[port.name]
    model.producer_name, model.producer_version = "reacharm", version("reacharm")
    onnx.helper.set_model_props(model, {name: json.dumps(value) for name, value in facts.items()})


def _table_facts(controller: Controller) -> dict[str, Any]:
    task, control = controller.task, controller.control
    facts: dict[str, Any] = {}
    if task.scene.objects:
        facts["objects"] = [
            {"size": thing.size, "mass": thing.mass, "friction": thing.friction}
            for thing in task.scene.objects
        ]
    if table := task.scales.tabletop:
        facts["tabletop"] = table.model_dump(mode="json")
    if isinstance(control, Tip):
        facts["tip_control"] = control.describe()
    return facts
