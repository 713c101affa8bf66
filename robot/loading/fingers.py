"""Which joints of a hand work together as a gripper, and which way they close. Names play no part.

Points and directions are in the frame of the hand: the body that carries the fingers.
"""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from reacharm.common.arrays import Floats
from reacharm.robot.arm import Arm
from reacharm.robot.description import Description, Joint
from reacharm.robot.loading.geometry import outline
from reacharm.robot.loading.tree import chain_to

# What ends this near the hand's furthest point, as a share of its distance, is a fingertip.
FAR = 0.9
# A direction within this angle of an axis of the file is taken to be that axis.
ALIGNED = np.radians(25)


class Hand:
    """The tip's body and the bodies on it, with the arm at rest."""

    def __init__(self, robot: Description) -> None:
        self.arm = Arm(robot)
        self.body = self.arm.bodies.placements[robot.tip][0]
        self.carriers = {joint.child: joint for joint in self.arm.bodies.joints}
        self.branches: dict[str, list[str]] = {}
        """The bodies that have a shape, by the joint on the hand that they hang from."""
        for name, body in self.arm.bodies.links.items():
            roots = [j.name for j in chain_to(robot, name) if self._is_on_the_hand(j)]
            if roots and body.collisions:
                self.branches.setdefault(roots[0], []).append(name)
        names = [self.body, *(name for branch in self.branches.values() for name in branch)]
        self.pieces = {n: [outline([shape]) for shape in self.arm.bodies.links[n].collisions] for n in names}
        """The corners of each body's convex pieces, in its own frame."""

    def place(self, body: str, points: Floats, positions: dict[str, float]) -> Floats:
        """Points (..., 3) of a body, with joints at `positions` or else in the middle of their range."""
        pose = self.pose(body, positions)
        return np.asarray(points @ pose[:3, :3].T + pose[:3, 3])

    def pose(self, body: str, positions: dict[str, float]) -> Floats:
        arm = self.arm
        middle = dict(zip(arm.joint_names, (arm.lower + arm.upper) / 2, strict=True))
        poses = dict(zip(arm.bodies.links, arm.body_poses(list((middle | positions).values())), strict=True))
        return np.asarray(np.linalg.solve(poses[self.body], poses[body]))

    def far_end(self, bodies: list[str]) -> tuple[str, Floats]:
        """Which of `bodies` reaches furthest from the wrist, and the middle of that end in its own frame."""
        corners = {body: np.concatenate(self.pieces[body]) for body in bodies}
        away = {body: np.linalg.norm(self.place(body, corners[body], {}), axis=1) for body in bodies}
        body = max(bodies, key=lambda body: away[body].max())
        end = corners[body][away[body] >= away[body].max() - (1 - FAR) * np.ptp(away[body])]
        return body, (end.min(axis=0) + end.max(axis=0)) / 2

    def aligned(self, direction: Floats) -> Floats:
        """A unit vector: the wrist's axis or one of the tip's, if `direction` is near it."""
        tip_axes = self.arm.bodies.placements[self.arm.description.tip][1][:3, :3].T
        if np.linalg.norm(direction) < 1e-6:
            return np.asarray(tip_axes[2])
        direction = direction / np.linalg.norm(direction)
        axes = [self.carriers[self.body].axis, *tip_axes]
        near = (axis * np.sign(axis @ direction) for axis in axes if abs(axis @ direction) > np.cos(ALIGNED))
        return np.asarray(next(near, direction))

    def _is_on_the_hand(self, joint: Joint) -> bool:
        return joint.kind != "fixed" and self.arm.bodies.placements[joint.parent][0] == self.body


@dataclass
class Fingers:
    strokes: dict[str, tuple[float, float]]
    """The closed and the open end of the range of each joint that drives a finger."""
    sides: tuple[list[str], list[str]]
    """The bodies on the lower and on the upper side, along `closing`."""
    approach: Floats
    closing: Floats

    def at(self, share: float) -> dict[str, float]:
        """The joints' positions, from closed at 0 to open at 1."""
        return {name: shut + share * (wide - shut) for name, (shut, wide) in self.strokes.items()}


def find_fingers(hand: Hand, candidates: list[str], joint: str | None, closes: str | None) -> Fingers | None:
    """`candidates` are driven joints. `joint` and `closes` are the user's word, as in `ArmConfig`."""
    joints = {j.name: replace(j) for j in hand.arm.bodies.joints}
    leaders = {root: mimic.leader if (mimic := joints[root].mimic) else root for root in hand.branches}
    ends = {root: hand.far_end(hand.branches[root]) for root in leaders if leaders[root] in candidates}
    lengths = {root: np.linalg.norm(hand.place(*end, {})) for root, end in ends.items()}
    roots = [r for r in ends if lengths[r] > FAR * max(lengths.values()) or leaders[r] == joint]
    tips = [ends[root] for root in roots]
    if len(tips) == 1 and hand.pieces[hand.body]:  # one jaw, which closes against the hand
        tips.append(hand.far_end([hand.body]))
    if len(tips) < 2:
        return None

    def places(positions: dict[str, float]) -> Floats:
        return np.array([hand.place(*tip, positions) for tip in tips])

    def spread(positions: dict[str, float]) -> float:
        return float(sum(np.linalg.norm(a - b) for a, b in combinations(places(positions), 2)))

    strokes: dict[str, tuple[float, float]] = {}
    for name in sorted(dict.fromkeys(leaders[root] for root in roots), key=lambda name: name != joint):
        lower, upper = joints[name].lower, joints[name].upper
        shuts_low = (
            closes == "lower" if closes and not strokes else spread({name: lower}) < spread({name: upper})
        )
        strokes[name] = (lower, upper) if shuts_low else (upper, lower)
    fingers = Fingers(strokes, ([], []), np.zeros(3), np.zeros(3))

    shut, ajar = places(fingers.at(0)), places(fingers.at(0.3))
    # Of three fingers, the thumb is the one that stands furthest from the others.
    thumb = np.linalg.norm(ajar - ajar.mean(axis=0), axis=1)[: len(roots)].round(6).argmax()
    carrier = joints[roots[thumb]]
    axis = hand.pose(carrier.child, {})[:3, :3] @ carrier.axis
    outwards = shut.mean(axis=0)
    fingers.approach = hand.aligned(outwards - axis * (axis @ outwards))
    closing = axis if carrier.kind == "prismatic" else np.cross(axis, fingers.approach)
    closing = closing - fingers.approach * (closing @ fingers.approach)
    if np.linalg.norm(closing) < 0.5:  # it slides or spins along the tool
        return None
    fingers.closing = closing / np.linalg.norm(closing)

    middle = ajar.mean(axis=0) @ fingers.closing
    for root, tip in zip(roots, ajar, strict=False):
        fingers.sides[int(tip @ fingers.closing > middle)].extend(hand.branches[root])
    for side in fingers.sides if len(roots) == 1 else ():
        side.extend([] if side else [hand.body])
    return fingers if all(fingers.sides) else None
