"""What to know about an arm before training it: its numbers, and what looks wrong with them."""

import json
import re
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from reacharm.common.arrays import Floats
from reacharm.common.errors import InputError
from reacharm.robot.arm import Arm
from reacharm.robot.config import ArmConfig
from reacharm.robot.loading import load_arm
from reacharm.robot.loading.limits import TOLERATED_OVERLOAD, ample_efforts, gravity_loads
from reacharm.robot.loading.overhang import suggest_tip_offset
from reacharm.robot.loading.tip import OFFSET_SUFFIX
from reacharm.robot.simulator import Simulator
from reacharm.robot.tabletop import fit_tabletop, usual_object_size
from reacharm.robot.tool import ToolKinematics

POSES = 500
FEW_FREE_POSES = 0.2
# Real motors stay below these: rad/s or m/s, and a multiple of the effort that moves the arm briskly.
IMPLAUSIBLE_SPEED, IMPLAUSIBLE_MARGIN = 50.0, 20.0


def with_gripper(config: ArmConfig) -> Arm | None:
    """The arm with its gripper driven, or None if it has none."""
    try:
        return load_arm(config, "driven")
    except InputError:
        if config.gripper_joint is not None:
            raise
        return None


def report(arm: Arm, gripping: Arm | None = None) -> dict[str, Any]:
    """Plain values for JSON, in SI units. A continuous joint has None for its range.

    `gripping` is the same arm `with_gripper`.
    """
    robot, loads, moves_tip = arm.description, gravity_loads(arm).max(axis=0), _moves_tip(arm)
    joints = [
        {
            "name": joint.name,
            "type": joint.kind,
            "lower": None if arm.continuous[index] else joint.lower,
            "upper": None if arm.continuous[index] else joint.upper,
            "effort": joint.effort,
            "speed": joint.speed,
            "damping": joint.damping,
            "friction": joint.friction,
            "gravity_load": round(float(loads[index]), 6),
            "moves_tip": moves_tip[index],
        }
        for index, joint in enumerate(robot.driven_joints)
    ]
    too_weak, free_share = weakness(arm), len(_free_poses(arm, POSES)) / POSES
    warnings = [too_weak, tip_advice(arm), *_placeholders(arm)]
    if free_share < FEW_FREE_POSES:
        warnings.append(
            f"Only {free_share:.0%} of configurations are free of collisions. Check the floor and the shapes."
        )
    return {
        "name": robot.name,
        "tip": robot.tip,
        "joints": joints,
        "gripper": _gripper_facts(gripping or arm, robot.tip),
        "tabletop": _tabletop_facts(gripping) if gripping else None,
        "links": [{"name": link.name, "mass": float(link.mass)} for link in robot.links.values()],
        "moving_mass": float(sum(body.mass for body in list(arm.bodies.links.values())[1:])),
        "reach": arm.reach,
        "floor": robot.floor,
        "collision_free_share": free_share,
        "too_weak": too_weak is not None,
        "repairs": robot.repairs,
        "warnings": [warning for warning in warnings if warning],
    }


def _tabletop_facts(arm: Arm) -> dict[str, Any] | None:
    """Where the arm would pick up its usual cube. None if no table suits it."""
    try:
        table = fit_tabletop(arm, size := usual_object_size(arm))
    except InputError:
        return None
    return {
        "object_size": size,
        **table.model_dump(mode="json", include={"height", "center", "side", "turn"}),
    }


def weakness(arm: Arm) -> str | None:
    """If the motors cannot hold the arm up, a message with the config that mends it."""
    loads = gravity_loads(arm)
    overloaded = (loads > arm.effort).mean(axis=0)
    if not (overloaded > TOLERATED_OVERLOAD).any():
        return None
    causes = [
        f"{name} needs up to {loads[:, i].max():.4g} {'N' if arm.prismatic[i] else 'N·m'} and has "
        f"{arm.effort[i]:g}, too little in {overloaded[i]:.0%} of poses"
        for i, name in enumerate(arm.joint_names)
        if overloaded[i] > TOLERATED_OVERLOAD
    ]
    # A joint that carries no weight, such as the waist, may still be too weak to swing the rest.
    overrides = [
        f"[arm.joints.{_toml_key(name)}]\neffort = {ample:g}"
        for name, effort, ample in zip(arm.joint_names, arm.effort, ample_efforts(arm), strict=True)
        if effort < ample
    ]
    advice = "Put this in a TOML file and pass it with --config:"
    return "\n".join([f"The arm is too weak to hold itself up: {'; '.join(causes)}. {advice}", *overrides])


def tip_advice(arm: Arm) -> str | None:
    """If the hand reaches well past a tip that the user has not placed, the offset that gets there."""
    tip = arm.description.tip
    if tip.rstrip("_").endswith(OFFSET_SUFFIX) or (offset := suggest_tip_offset(arm)) is None:
        return None
    return (
        f"The arm ends {np.linalg.norm(offset):.2g} m past its tip, {tip}. "
        f"To reach with that end, pass --tip-offset {' '.join(f'{value:g}' for value in offset)}"
    )


def save_picture(arm: Arm, path: Path, gripping: Arm | None = None) -> None:
    """Draw the arm slightly bent, with its tip, dots over its workspace, the world's axes and gravity.

    `gripping` is the same arm `with_gripper`, which is drawn open, with a line through its grasp point.
    """
    import imageio.v3 as imageio

    from reacharm.robot.rendering.camera import Camera, CameraConfig  # slow to import

    poses = _free_poses(arm, 2000)
    span = arm.upper - arm.lower
    q = arm.lower + span / 2 + np.minimum(0.15 * span, 0.5)
    with closing(Simulator(arm)) as simulator:
        if len(poses) and simulator.collides(q[None]):
            q = poses[np.linalg.norm((poses - q) / span, axis=1).argmin()]
    cloud = arm.forward_kinematics(poses) if len(poses) else None
    tip = arm.forward_kinematics(q)
    from_the_side = float(np.degrees(np.arctan2(tip[1], tip[0]))) - 70
    arm, q, span_line = _opened(gripping or arm, dict(zip(arm.joint_names, q, strict=True)))
    with closing(Camera(arm, CameraConfig(width=960, height=720, yaw=from_the_side))) as camera:
        picture = camera.render(q, target=tip, trail=span_line, cloud=cloud, axes=True)
    try:
        data = imageio.imwrite("<bytes>", picture, plugin="pillow", extension=f".{path.suffix[1:].lower()}")
    except OSError, ValueError, KeyError:
        raise InputError(f"{path} cannot be written (unknown kind of picture). Name a .png.") from None
    try:
        path.write_bytes(data)
    except OSError as error:
        raise InputError(
            f"{path} cannot be written ({error}). Name a .png in a folder that exists."
        ) from None


def _gripper_facts(arm: Arm, frame: str) -> dict[str, Any] | None:
    """The point and the directions are in the frame of the link `frame`."""
    robot, placements = arm.description, arm.bodies.placements
    if (gripper := robot.gripper) is None:
        return None
    if placements[frame][0] != placements[robot.tip][0]:  # that link is on a finger
        frame = placements[robot.tip][0]
    _, across, approach, point = (
        np.linalg.solve(placements[frame][1], placements[robot.tip][1])[:3].T.round(6) + 0.0
    )
    return {
        "joint": gripper.joint,
        "opening_m": gripper.opening_m,
        "open": gripper.open,
        "closed": gripper.closed,
        "force": gripper.force,
        "sides": [list(side) for side in gripper.sides],
        "frame": frame,
        "grasp_point": point.tolist(),
        "approach": approach.tolist(),
        "closing": across.tolist(),
    }


def _opened(arm: Arm, positions: dict[str, float]) -> tuple[Arm, Floats, Floats | None]:
    """The arm, its configuration with any gripper open, and points (n, 3) across that gripper's opening."""
    if (gripper := arm.description.gripper) is None or not arm.grasps:
        return arm, np.array(list(positions.values())), None
    q = np.array([*(positions[name] for name in arm.joint_names[:-1]), gripper.open])
    across = gripper.opening_m * ToolKinematics(arm).axes(q[None])[0, :, 1]
    return arm, q, arm.forward_kinematics(q) + np.outer(np.linspace(-0.5, 0.5, 9), across)


def _placeholders(arm: Arm) -> list[str]:
    names, ample = np.array(arm.joint_names), ample_efforts(arm)
    # A wrist often has the shoulder's motor, so compare with the joint that needs the most.
    needed = np.where(
        arm.prismatic, *(ample[kind].max(initial=0) for kind in (arm.prismatic, ~arm.prismatic))
    )
    suspects = {
        "Effort limits far above what the arm needs": arm.effort > IMPLAUSIBLE_MARGIN * needed,
        "Speed limits far above a real joint's": arm.speed > IMPLAUSIBLE_SPEED,
    }
    found = [
        f"{what} look like placeholders: {', '.join(names[which])}."
        for what, which in suspects.items()
        if which.any()
    ]
    if not found and arm.joint_count > 3 and np.ptp(arm.effort) == 0:
        found.append(
            f"Every joint has the same effort limit, {arm.effort[0]:g}, which looks like a placeholder."
        )
    return found


def _moves_tip(arm: Arm) -> list[bool]:
    speeds = np.linalg.norm(arm.jacobian(arm.random_poses(50)), axis=1).max(axis=0)
    return [bool(speed > 1e-4 * arm.reach) for speed in speeds]


def _free_poses(arm: Arm, tries: int) -> Floats:
    poses = arm.random_poses(tries)
    with closing(Simulator(arm)) as simulator:
        return poses[[not simulator.collides(q[None]) for q in poses]]


def _toml_key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else json.dumps(name, ensure_ascii=False)
