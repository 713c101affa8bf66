"""The values that the user's config puts in place of the file's."""

from reacharm.common.errors import InputError, unknown_name
from reacharm.robot.config import ArmConfig
from reacharm.robot.description import Description


def override_joints(robot: Description, config: ArmConfig) -> dict[str, float]:
    """Apply all but the locks, and return those as positions by joint name."""
    joints = {joint.name: joint for joint in robot.joints if joint.kind != "fixed"}
    locks = {}
    for name, override in config.joints.items():
        if name not in joints:
            raise InputError(f"[arm.joints]: {unknown_name('movable joint', name, joints)}")
        joint = joints[name]
        for key, value in override.model_dump(exclude={"range", "lock"}, exclude_none=True).items():
            setattr(joint, key, value)
        if override.range is not None:
            joint.lower, joint.upper = override.range
            joint.kind = "revolute" if joint.kind == "continuous" else joint.kind
        if override.lock is not None:
            limited = joint.kind != "continuous" and joint.lower < joint.upper
            if limited and not joint.lower <= override.lock <= joint.upper:
                raise InputError(
                    f"[arm.joints.{name}] lock = {override.lock:g} is outside the joint's range. "
                    f"Choose from {joint.lower:g} to {joint.upper:g}."
                )
            locks[name] = override.lock
    return locks


def mass_overrides(robot: Description, config: ArmConfig) -> dict[str, float]:
    """Masses in kg by link name."""
    for name in config.links:
        if name not in robot.links:
            raise InputError(f"[arm.links]: {unknown_name('link', name, robot.links)}")
    return {name: link.mass for name, link in config.links.items() if link.mass is not None}
