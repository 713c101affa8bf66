"""Contact between bodies as they are drawn, hollows and all. PyBullet knows only their convex hulls."""

from typing import Any

from trimesh.collision import CollisionManager
from trimesh.util import concatenate

from reacharm.common.arrays import Floats
from reacharm.robot.arm import Arm
from reacharm.robot.rendering.surfaces import surface_of


def surfaces_meet(arm: Arm, pair: tuple[str, str], configurations: Floats) -> bool:
    """Whether the two bodies' visual shapes cross in any of `configurations` (n, joints)."""
    scene: Any = CollisionManager()  # type: ignore[no-untyped-call]
    names = list(arm.bodies.links)
    for name in pair:
        shapes = arm.bodies.links[name].visuals
        scene.add_object(name, concatenate([surface_of(shape).mesh() for shape in shapes]))
    for poses in arm.body_poses(configurations):
        for name in pair:
            scene.set_transform(name, poses[names.index(name)])
        if scene.in_collision_internal():
            return True
    return False
