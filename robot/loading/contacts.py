"""What the arm can hit: the floor, and itself."""

from collections import Counter
from contextlib import closing
from dataclasses import replace

import numpy as np

from reacharm.robot.arm import Arm
from reacharm.robot.description import Description
from reacharm.robot.loading.geometry import lowest_point, outline
from reacharm.robot.loading.repairs import report
from reacharm.robot.simulator import FLOOR, Simulator

POSES = 200
NEARLY_ALWAYS = 0.9


def free_the_floors_name(robot: Description) -> None:
    """In contacts that name means our floor, so a link cannot keep it."""
    if FLOOR not in robot.links:
        return
    new = f"{FLOOR}_link"
    while new in robot.links:
        new += "_"
    robot.links[FLOOR].name = new
    robot.links = {link.name: link for link in robot.links.values()}
    for joint in robot.joints:
        joint.parent, joint.child = (new if name == FLOOR else name for name in (joint.parent, joint.child))
    report(robot, f"Renamed to {new}", [FLOOR])


def find_floor(robot: Description) -> float | None:
    """The height of the base's lowest point, or None if the arm hangs from its base."""
    arm = Arm(robot)
    shapes = next(iter(arm.bodies.links.values())).collisions
    first_joint = float(arm.bodies.joints[0].origin[2, 3])
    lowest = min(map(lowest_point, shapes), default=min(0.0, first_joint))
    highest = outline(shapes)[:, 2].max() if shapes else max(0.0, first_joint)
    heights = arm.workspace[:, 2]
    # An arm that swings as far up as down is judged by the pose that it was drawn in.
    drawn = arm.forward_kinematics(np.clip(0, arm.lower, arm.upper))[2]
    typical = 0.8 * heights.mean() + 0.2 * drawn
    if np.mean(heights < lowest - 1e-6) > 0.3 and typical < (lowest + highest) / 2 - 0.03 * arm.reach:
        robot.repairs.append("Left out the floor, as the arm hangs from its base.")
        return None
    return round(lowest, 6) + 0.0  # no negative zero


def ignore_constant_overlaps(robot: Description, neighbours: list[tuple[str, str]]) -> None:
    """Ignore pairs that touch in nearly all poses, and `neighbours`."""
    arm = Arm(replace(robot, ignored_pairs=[]))
    with closing(Simulator(arm)) as simulator:
        counts = Counter(pair for q in arm.random_poses(POSES) for pair in simulator.touching_pairs(q))
    always = sorted((a, b) for (a, b), count in counts.items() if count >= NEARLY_ALWAYS * POSES)
    guessed = sorted({(min(pair), max(pair)) for pair in neighbours} - set(always))
    robot.ignored_pairs = always + guessed
    report(robot, "Ignored contact between parts that always overlap", map(" with ".join, always))
    report(robot, "Ignored contact between tubes that are close neighbours", map(" with ".join, guessed))
