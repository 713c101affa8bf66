"""What a camera must see of an arm and its scene, and from which side."""

import numpy as np

from reacharm.common.arrays import Floats
from reacharm.robot.arm import Arm
from reacharm.robot.rendering.visual_model import VisualModel
from reacharm.robot.scene import Scene


def framing(arm: Arm, visuals: VisualModel, scene: Scene) -> tuple[Floats, float, float]:
    """Points (n, 3), and yaw and pitch in degrees: the work over a region, or all that the arm can fill."""
    region, floor = scene.region, arm.description.floor
    if region is None:
        # Arms stretch farthest with joints at the ends or middles of their ranges, which chance would miss.
        stops = np.random.default_rng(0).choice([0.0, 0.5, 1.0, np.nan], (1024, arm.joint_count))
        q = np.where(np.isnan(stops), arm.random_poses(1024), arm.lower + stops * (arm.upper - arm.lower))
        q, tips = np.vstack([q, arm.random_poses(1024, seed=1)]), arm.workspace
    else:
        tips = np.vstack([region, np.add(region, (0, 0, np.linalg.norm(region[1] - region[0]) / 2))])
        q = np.array([_reaching_down(arm, tip) for tip in tips])
    points = np.vstack([visuals.outlines(arm.body_poses(q), stride=8).reshape(-1, 3), tips])
    if floor is not None:
        points[:, 2] = points[:, 2].clip(min=floor)
    if region is not None:
        x, y, _ = region.mean(axis=0)
        return points, float(np.degrees(np.arctan2(y, x))) - 55, 26
    x, y, z = (np.ptp(coordinate) for coordinate in points.T)
    return points, -55, float(np.interp(z / max(x, y), (0.1, 0.5), (50, 18)))  # higher over a flat workspace


def _reaching_down(arm: Arm, point: Floats) -> Floats:
    """A configuration with the tip at `point` and the rest of the arm high, as it is over a table."""
    q, misses = arm.inverse_kinematics(point, arm.random_poses(16))
    return np.asarray(q[np.argmax(arm.body_poses(q)[..., 2, 3].mean(axis=1) - 10 * misses)])
