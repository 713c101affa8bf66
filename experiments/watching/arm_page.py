"""The page of a URDF: a slider for each joint, and the tip, the gripper and the contacts that follow."""

import numpy as np
import viser

from reacharm.common.arrays import Floats
from reacharm.common.errors import printable
from reacharm.experiments.watching.drawing import ArmDrawing, Text, place
from reacharm.robot.config import ArmConfig
from reacharm.robot.inspection import with_gripper
from reacharm.robot.loading import load_arm
from reacharm.robot.simulator import Simulator

_DIGITS = 3


class PosedArm:
    """An arm with its gripper driven, if it has one. Every q (joints,) is for that arm."""

    def __init__(self, config: ArmConfig) -> None:
        self._reaching = load_arm(config)
        self.arm = with_gripper(config) or self._reaching
        self.gripper = self.arm.description.gripper if self.arm.grasps else None
        self._simulator = Simulator(self.arm)

    def first_configuration(self) -> Floats:
        """The file's zero, as far as the limits allow, with the gripper open."""
        q = np.zeros(self.arm.joint_count).clip(self.arm.lower, self.arm.upper)
        return q if self.gripper is None else np.append(q[:-1], self.gripper.open)

    def tip(self, q: Floats) -> Floats:
        """The pose (7,) of the point that reaches."""
        arm, by_name = self._reaching, dict(zip(self.arm.joint_names, q, strict=True))
        own = [by_name.get(name, 0.0) for name in arm.joint_names]
        return np.concatenate([arm.forward_kinematics(own), arm.tip_orientation(own)])

    def contacts(self, q: Floats) -> list[tuple[str, ...]]:
        return sorted(self._simulator.touching_pairs(q))

    def describe(self, q: Floats) -> list[str]:
        lines = [f"The tip, {self._reaching.description.tip}, is at {_point(self.tip(q))} m."]
        if self.gripper is not None:
            gap, point = 1000 * self.gripper.gap_at(q[-1]), _point(self.arm.forward_kinematics(q))
            lines.append(f"The gripper is open by {gap:.0f} mm, and grasps at {point} m.")
        return lines + (
            [f"{one} touches {other}." for one, other in self.contacts(q)] or ["Nothing touches."]
        )

    def close(self) -> None:
        self._simulator.close()


class ArmPage:
    def __init__(self, posed: PosedArm, server: viser.ViserServer) -> None:
        self._posed, arm = posed, posed.arm
        Text(server).show(arm.description.name)
        self.sliders = []
        for index, start in enumerate(posed.first_configuration()):
            low, high, value = (
                round(float(each), _DIGITS) for each in (arm.lower[index], arm.upper[index], start)
            )
            name, unit = printable(arm.joint_names[index]), "metres" if arm.prismatic[index] else "radians"
            self.sliders.append(server.gui.add_slider(name, low, high, 10**-_DIGITS, value, hint=unit))
        self._drawing, self._status = ArmDrawing(server, arm), Text(server)
        self.tip = server.scene.add_frame("/tip", axes_length=0.1 * arm.reach, axes_radius=0.004 * arm.reach)
        self._grasp = server.scene.add_icosphere(
            "/grasp", radius=0.012 * arm.reach, color=(40, 190, 110), visible=arm.grasps
        )
        self._shown: object = None
        self.update(0.0)

    def update(self, seconds: float) -> None:
        posed, values = self._posed, [slider.value for slider in self.sliders]
        if self._shown == (wanted := (values, self._drawing.collisions.value)):
            return
        self._shown, q = wanted, np.array(values, float).clip(posed.arm.lower, posed.arm.upper)
        self._drawing.show(q, {name for pair in posed.contacts(q) for name in pair})
        place(self.tip, posed.tip(q))
        place(self._grasp, posed.arm.forward_kinematics(q))
        self._status.show(*posed.describe(q))


def _point(pose: Floats) -> str:
    return " ".join(f"{round(value, 3) + 0.0:.3f}" for value in pose[:3])
