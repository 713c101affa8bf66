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
    points = outline(arm.bodies.links[body].collisions)
    if not len(points):
        return None
    poses = dict(zip(arm.bodies.links, arm.body_poses(np.clip(0, arm.lower, arm.upper)), strict=True))
    points = (points - placement[:3, 3]) @ placement[:3, :3]
    size = np.linalg.norm(points, axis=1).max()

    # "Past" means further from the last joint that lies clearly behind the tip.
    parents = {joint.child: joint.parent for joint in arm.bodies.joints}
    to_tip_frame, behind = np.linalg.inv(poses[body] @ placement), np.zeros(3)
    while body in parents and np.linalg.norm(behind) < size / 4:
        behind, body = (to_tip_frame @ poses[body])[:3, 3], parents[body]
    if np.linalg.norm(behind) > size:  # but a last link that is long beside its width shows the way itself
        behind = behind if size < 0.4 * arm_length(arm.description) else np.zeros(3)
    gains = np.linalg.norm(points - behind, axis=1) - np.linalg.norm(behind)
    if gains.max() < WELL_PAST * min(arm_length(arm.description), arm.reach + size):
        return None
    far_end = points[gains > 0.9 * gains.max()]
    x, y, z = ((far_end.min(axis=0) + far_end.max(axis=0)) / 2).round(3) + 0.0
    return float(x), float(y), float(z)
