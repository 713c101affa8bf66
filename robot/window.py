"""A live view of an arm in PyBullet's own window, where the mouse moves the camera."""

import subprocess
import sys

import numpy as np
from numpy.typing import ArrayLike

from reacharm.common.errors import InputError
from reacharm.robot.arm import Arm
from reacharm.robot.bullet import Client, pybullet
from reacharm.robot.camera import CameraConfig
from reacharm.robot.markers import TARGET_COLOR
from reacharm.robot.puppet import Puppet
from reacharm.robot.stage import FLOOR_COLOR


class Window:
    def __init__(self, arm: Arm) -> None:
        if not _can_open_window():
            raise InputError(
                "No display with OpenGL is available for a window: use render_mode='rgb_array' or record a video."
            )
        try:
            self._client = Client(pybullet.GUI)
        except pybullet.error:
            raise InputError("PyBullet allows one window in a process: close the other one first.") from None
        client = self._client.id
        # No side panels, and no dragging an arm that only mirrors the simulation.
        for feature in pybullet.COV_ENABLE_GUI, pybullet.COV_ENABLE_MOUSE_PICKING:
            pybullet.configureDebugVisualizer(feature, False, physicsClientId=client)

        self._puppet = Puppet(arm, self._client)
        envelope = self._puppet.envelope()
        center = (envelope.min(axis=0) + envelope.max(axis=0)) / 2
        radius = float(np.linalg.norm(envelope - center, axis=1).max())
        view = CameraConfig()
        # PyBullet's yaw starts from the -y axis, and its pitch is negative when looking down.
        pybullet.resetDebugVisualizerCamera(1.8 * radius, view.yaw + 90, -view.pitch, center.tolist(), client)

        self._target = self._add((*TARGET_COLOR, 170), pybullet.GEOM_SPHERE, radius=0.035 * radius)
        if arm.description.floor is not None:
            half_sides = (2 * radius, 2 * radius, 0.01 * radius)
            floor = self._add((*FLOOR_COLOR, 255), pybullet.GEOM_BOX, halfExtents=half_sides)
            self._move(floor, (center[0], center[1], arm.description.floor - half_sides[2]))

    def show(self, q: ArrayLike, target: ArrayLike) -> None:
        """Show the arm at `q` (joints,) and the target (3,). Does nothing once the window is closed."""
        if not self._client.close.alive:
            return
        try:
            self._puppet.pose(np.asarray(q, float))
            self._move(self._target, target)
        except pybullet.error:
            if pybullet.isConnected(self._client.id):
                raise
            self.close()  # the user has closed it

    def close(self) -> None:
        self._client.close()

    def _add(self, color: tuple[int, ...], kind: int, **size: object) -> int:
        client = self._client.id
        rgba = [channel / 255 for channel in color]
        shape = pybullet.createVisualShape(kind, rgbaColor=rgba, physicsClientId=client, **size)
        return int(pybullet.createMultiBody(baseVisualShapeIndex=shape, physicsClientId=client))

    def _move(self, body: int, point: ArrayLike) -> None:
        position = np.asarray(point, float).tolist()
        pybullet.resetBasePositionAndOrientation(body, position, (0, 0, 0, 1), self._client.id)


def _can_open_window() -> bool:
    """Try in another process, because PyBullet ends the one in which it fails."""
    trial = "import os, pybullet; os._exit(0 if pybullet.connect(pybullet.GUI) >= 0 else 1)"
    try:
        return subprocess.run([sys.executable, "-c", trial], capture_output=True, timeout=30).returncode == 0
    except subprocess.TimeoutExpired:
        return False
