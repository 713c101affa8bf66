"""How far the last body reaches past the tip, as it does on an arm with no tool frame."""

import numpy as np

from reacharm.robot.arm import Arm
from reacharm.robot.loading.geometry import outline
from reacharm.robot.loading.tree import arm_length

# As a share of the arm's length.
WELL_PAST = 0.1


def suggest_tip_offset(arm: Arm) -> tuple[float, float, float] | None:
    """The far end of the tip's body, in metres in the tip's frame, if that is well past the tip."""
    body, placement = arm.bodies.placements[arm.description.tip]
    shapes = arm.bodies.links[body].collisions
    # If a rod that slides has a tool frame, its other end is no hand. Its own shapes come first.
    slides = any(joint.child == body and joint.kind == "prismatic" for joint in arm.bodies.joints)
    if slides and body != arm.description.tip:
        shapes = shapes[len(arm.description.links[body].collisions) :]
    points = outline(shapes)
    if not len(points):
        return None
    tip, length = placement[:3, 3], arm_length(arm.description)
    gains = np.linalg.norm(points, axis=1) - np.linalg.norm(tip)
    if gains.max() < WELL_PAST * min(length, arm.reach + gains.max()):
        return None
    points = (points - tip) @ placement[:3, :3]
    along = points @ points[gains > 0.8 * gains.max()].mean(axis=0)
    far_end = points[along >= 0.9 * along.max()]
    x, y, z = ((far_end.min(axis=0) + far_end.max(axis=0)) / 2).round(3) + 0.0
    return float(x), float(y), float(z)


def point_off_the_axis(arm: Arm) -> tuple[float, float, float]:
    """A tip offset for a tip that no joint moves: the body's far end if that moves, or else 10 cm aside."""
    body, placement = arm.bodies.placements[arm.description.tip]
    axis = next(joint.axis for joint in arm.bodies.joints if joint.child == body) @ placement[:3, :3]
    offsets = [suggest_tip_offset(arm), (0.1, 0.0, 0.0), (0.0, 0.1, 0.0)]
    return next(offset for offset in offsets if offset and np.linalg.norm(np.cross(offset, axis)) > 0.02)
