"""Finding the tip where a person would: follow the arm to its hand, then take the hand's tool frame."""

import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from reacharm.common.arrays import Floats
from reacharm.common.errors import InputError, unknown_name
from reacharm.robot.bodies import weld
from reacharm.robot.description import Description, Joint, Link
from reacharm.robot.loading.tree import chain_to, offset_length, unused_name

# Patterns for the words of a name. Those of `TOOL_FRAMES` go from the best to the worst.
TOOL_FRAMES = (
    r"\btcp\b|grasp|tool cent|\bpinch",
    r"\btool|effector|\bee\b|\beef\b|\btip\b|tooltip|endpoint|gripper frame",
    r"flange",
    r"\bhand\b|palm|gripper|claw",
)
SENSOR = (
    r"camera|\bcam\b|optical|depth|sensor|lidar|\bimu\b|realsense|kinect|"
    r"\brange|laser|sonar|ultraso|proximity|accelerometer|\b(ir|tof)\b"
)
FINGER = r"finger|jaw|knuckle|claw|thumb"
# The part of a hand that carries its fingers.
PALM = r"(claw|grip\w*) (support|base|mount|holder|body|housing)|(support|base|mount|holder) (claw|grip)"
WRIST = r"wrist|roll|pitch|yaw|rot"
OFFSET_SUFFIX = "_offset"


def choose_tip(robot: Description, wanted: str | None) -> None:
    if all(joint.kind == "fixed" for joint in robot.joints):
        raise InputError("it has no movable joint. Make at least one revolute, continuous or prismatic.")
    if wanted is not None and wanted not in robot.links:
        raise InputError(f"--tip: {unknown_name('link', wanted, robot.links)}")
    candidates = [wanted] if wanted else _TipFinder(robot).candidates()
    if len(candidates) > 1:
        raise InputError(f"it has several arms. Choose a tip with --tip: {', '.join(candidates)}.")
    robot.tip = candidates[0]


def offset_tip(robot: Description, offset: tuple[float, float, float]) -> None:
    """Make a new, empty link the tip, at `offset` metres in the present tip's frame."""
    pose = np.eye(4)
    pose[:3, 3] = offset
    add_tip(robot, robot.tip + OFFSET_SUFFIX, robot.tip, pose)


def add_tip(robot: Description, name: str, parent: str, pose: Floats) -> None:
    """Make a new, empty link the tip, at a pose (4, 4) in the frame of the link `parent`."""
    name = unused_name(robot, name)
    robot.joints.append(Joint(name, "fixed", parent, name, pose))
    robot.links[name], robot.tip = Link(name), name


@dataclass
class _Branch:
    """A movable joint and all that it carries. Counts and length are along the longest path."""

    joint: Joint
    joints: int
    motors: int
    """Joints that are not mimics."""
    length: float
    has_tool: bool


class _TipFinder:
    def __init__(self, robot: Description) -> None:
        self.robot, bodies = robot, weld(robot)
        # A word in every name is the robot's own, and says nothing about a part.
        names = [joint.child for joint in bodies.joints]
        self.common_words = set.intersection(*(set(_words(name)) for name in names)) if names[1:] else set()
        self.frames: defaultdict[str, dict[str, float]] = defaultdict(dict)
        for link, (body, pose) in bodies.placements.items():
            self.frames[body][link] = float(np.linalg.norm(pose[:3, 3]))
        self.branches: defaultdict[str, list[_Branch]] = defaultdict(list)
        for joint in reversed(bodies.joints):
            self.branches[joint.parent].insert(0, self._measure(joint))

    def candidates(self) -> list[str]:
        """The tip of each arm."""
        root = next(iter(self.robot.links))
        tips, bodies = [], [root]
        for body in bodies:
            onward = self._arm_branches(body) or (self.branches[root] if body == root else [])
            bodies += [branch.joint.child for branch in onward]
            if not onward:
                # Among equals the last one wins, which is the deepest.
                frames = self.frames[body]
                tips.append(
                    min(reversed(frames), key=lambda link: (self._rank(link), -round(frames[link], 6)))
                )
        return tips

    def _measure(self, joint: Joint) -> _Branch:
        frames, onward = self.frames[joint.child], self.branches[joint.child]
        return _Branch(
            joint,
            joints=1 + max((branch.joints for branch in onward), default=0),
            motors=(joint.mimic is None) + max((branch.motors for branch in onward), default=0),
            length=max([*frames.values(), *(offset_length(b.joint) + b.length for b in onward)]),
            has_tool=self._has_tool_frame(joint.child) or any(b.has_tool for b in onward),
        )

    def _arm_branches(self, body: str) -> list[_Branch]:
        """The branches in which the arm goes on."""
        branches = [b for b in self.branches[body] if b.has_tool or not self._says(b.joint.child, SENSOR)]
        limbs = [branch for branch in branches if not self._is_finger(branch)]
        with_tool = [branch for branch in limbs if branch.has_tool]
        longest = max((branch.joints for branch in limbs), default=0)
        if not with_tool and longest <= 2 and self._has_tool_frame(body):
            return []
        if len(with_tool) != 1 and self._is_hand(body, branches):
            return []
        limbs = with_tool or limbs
        most = max((branch.motors for branch in limbs), default=0)
        # Wheels, heads and linkages have far fewer motors than an arm.
        return limbs if len(limbs) == 1 else [branch for branch in limbs if branch.motors > most / 2]

    def _is_hand(self, body: str, branches: list[_Branch]) -> bool:
        """Whether several branches of a like size start here, all short beside the arm so far."""
        if len(branches) < 2:
            return False
        chain = chain_to(self.robot, body)
        joints_so_far = sum(joint.kind != "fixed" for joint in chain)
        *_, second, longest = sorted(branch.joints for branch in branches)
        short = max(branch.length for branch in branches) < 0.5 * sum(map(offset_length, chain))
        return short and 0 < joints_so_far >= longest - 1 and 2 * second >= longest

    def _is_finger(self, branch: _Branch) -> bool:
        joint = branch.joint
        grips = self._says(joint.name, f"grip|{FINGER}") and not self._says(joint.name, WRIST)
        turns_hand = self._says(joint.name, WRIST) and not self._says(joint.name, FINGER)
        named = (grips and not branch.has_tool) or (self._says(joint.child, FINGER) and not turns_hand)
        forks = len(self.branches[joint.child]) > 1 and not self._says(joint.child, "finger|knuckle")
        is_palm = forks or self._says(joint.child, PALM)
        return named and branch.joints <= 4 and not is_palm

    def _has_tool_frame(self, body: str) -> bool:
        return any(self._rank(link) <= TOOL_FRAMES.index("flange") for link in self.frames[body])

    def _rank(self, link: str) -> int:
        """How much the name sounds like a tip, from 0 for the most."""
        if self._says(link, SENSOR) or self._is_one_of_the_fingers(link):
            return len(TOOL_FRAMES) + 1
        return next((i for i, words in enumerate(TOOL_FRAMES) if self._says(link, words)), len(TOOL_FRAMES))

    def _is_one_of_the_fingers(self, link: str) -> bool:
        """A robot's only claw is its hand."""
        claws = [name for name in self.robot.links if self._says(name, "claw")]
        return self._says(link, FINGER) and not self._says(link, PALM) and claws != [link]

    def _says(self, name: str, pattern: str) -> bool:
        return bool(re.search(pattern, " ".join(w for w in _words(name) if w not in self.common_words)))


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
