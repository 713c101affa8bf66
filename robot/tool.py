"""Steering an arm by its tip, with the tool pointing down at a table."""

from typing import TYPE_CHECKING

import numpy as np

from reacharm.common.arrays import Floats
from reacharm.common.errors import InputError
from reacharm.robot.arm import Arm
from reacharm.robot.loading.geometry import outline
from reacharm.robot.mechanics.kinematics import body_poses
from reacharm.robot.mechanics.tool_kinematics import point_tool_down

if TYPE_CHECKING:
    from reacharm.robot.tabletop import Tabletop

RANGE_FRACTION = 0.98  # a servo that overshoots should not hit a stop


class ToolKinematics:
    """For an arm that was loaded with its gripper "shut" or "driven". q is (arms, joints)."""

    def __init__(self, arm: Arm) -> None:
        self.arm = arm
        body, tip = arm.bodies.placements[arm.description.tip]
        self._index, self._tip = list(arm.bodies.links).index(body), np.ascontiguousarray(tip)
        self._units = arm.radian
        self._limits = np.where(arm.continuous, arm.stops, arm.inner_range(RANGE_FRACTION))

    def axes(self, q: Floats) -> Floats:
        """The tip's frame (arms, 3, 3). Its last two columns are the closing axis and the approach."""
        return np.asarray(
            body_poses(self.arm.body_table, self._copy(q))[0][:, self._index] @ self._tip[:3, :3]
        )

    def heading(self, q: Floats) -> Floats:
        """Radians (arms,) about the vertical from the world's y axis to the closing axis, within ±π."""
        return _heading(self.axes(q)[:, :, 1])

    def solve(self, q: Floats, home: Floats, point: Floats, heading: Floats | None, rounds: int) -> Floats:
        """Inverse kinematics from q. With no `heading`, the tool turns about the vertical as it likes."""
        arm, q = self.arm, self._copy(q)
        points, headings = np.empty((len(q), 3)), np.empty(len(q))
        points[:], headings[:] = point, 0.0 if heading is None else heading
        home = home[: arm.joint_count - arm.grasps]
        model = arm.body_table, self._index, self._tip, arm.reach, self._units, self._limits
        point_tool_down(*model, home, q, points, headings, heading is not None, rounds)
        return q

    def _copy(self, q: Floats) -> Floats:
        # Compiled loops don't check their bounds.
        if np.shape(q)[1:] != (self.arm.joint_count,):
            raise InputError(f"q must be (arms, {self.arm.joint_count}), but is {np.shape(q)}.")
        return np.array(q, float, order="C")


class Tool(ToolKinematics):
    def __init__(self, arm: Arm, tabletop: Tabletop) -> None:
        super().__init__(arm)
        self.home, self.turns = np.array(tabletop.home), tabletop.turns
        self.yaw_range = -tabletop.turn, tabletop.turn
        """The yaws that the tool can hold all over the region."""
        # The closing axis has two ends. Yaw follows the one that is nearer the world's y axis at home.
        self._home_heading = float(self.heading(self.home[None])[0])
        self._flip = np.pi * round(self._home_heading / np.pi)
        bodies, parents = list(arm.bodies.links.values()), arm.body_table["parent"]
        hand = [self._index]
        for index in range(self._index + 1, len(bodies)):
            hand += [index] * (parents[index] in hand)
        self._outlines = [(i, outline(bodies[i].collisions)) for i in hand if bodies[i].collisions]

    def lowest_point(self, q: Floats) -> Floats:
        """The height (arms,) of the lowest part of the hand and fingers."""
        rotations, origins = body_poses(self.arm.body_table, self._copy(q))
        heights = [
            (rotations[:, i, 2] @ points.T).min(axis=1) + origins[:, i, 2] for i, points in self._outlines
        ]
        return np.min([self.arm.forward_kinematics(q)[:, 2], *heights], axis=0)

    def radius(self, height: float) -> float:
        """How far the hand's lowest `height` metres stand out from the vertical through the tip, at home."""
        rotations, origins = body_poses(self.arm.body_table, self._copy(self.home[None]))
        parts = [points @ rotations[0, i].T + origins[0, i] for i, points in self._outlines]
        tip = self.arm.forward_kinematics(self.home[None])
        points = np.vstack([tip, *parts]) - tip
        return float(np.hypot(*points[points[:, 2] <= points[:, 2].min() + height, :2].T).max())

    def yaw(self, q: Floats) -> Floats:
        """The closing axis's turn (arms,) about the vertical. It is 0 along y, and has no jump near home."""
        return self.yaw_of(self.axes(q)[:, :2, 1])

    def yaw_of(self, closing: Floats) -> Floats:
        """`yaw`, from the closing axis's x and y (arms, 2)."""
        from_home = (_heading(closing) - self._home_heading + np.pi) % (2 * np.pi) - np.pi
        return from_home + self._home_heading - self._flip

    def opening(self, q: Floats) -> Floats:
        """Metres (arms,) between the fingertips."""
        gripper = self.arm.description.gripper
        return gripper.gap_at(q[:, -1]) if gripper and self.arm.grasps else np.zeros(len(q))

    def joint_targets(self, q: Floats, point: Floats, yaw: Floats) -> Floats:
        """The configurations near q with the tip at `point` (arms, 3), and the tool as far down as it goes.

        `yaw` (arms,) counts only if the arm `turns`. The gripper's joint stays as it is in q.
        """
        return self.solve(q, self.home, point, yaw + self._flip if self.turns else None, rounds=20)


def _heading(closing: Floats) -> Floats:
    return np.asarray(np.arctan2(-closing[:, 0], closing[:, 1]))
