"""A live view of an arm in PyBullet's own window, where the mouse moves the camera.

The window has a process to itself, because PyBullet ends its process when there is no display and, under X11,
when the user closes the window. That process is sent the scene, then each pose, and ends with its input.
"""

import pickle
import subprocess
import sys
import time
import weakref
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from reacharm.common.arrays import Floats
from reacharm.common.errors import InputError, RunError
from reacharm.robot.arm import Arm
from reacharm.robot.description import Shape
from reacharm.robot.rendering.backdrop import FLOOR_COLOR
from reacharm.robot.rendering.camera import CameraConfig
from reacharm.robot.rendering.camera_model import suitable_pitch
from reacharm.robot.rendering.markers import AXIS_COLORS, TARGET_AXES, TARGET_COLOR, TIP_AXES
from reacharm.robot.rendering.visual_model import Puppet, add_looks, add_obstacles
from reacharm.robot.simulator.bullet import Client, pybullet, silenced

READY = "ready"


class Window:
    def __init__(self, arm: Arm, period: float = 0.02, obstacles: Sequence[Shape] = ()) -> None:
        """Poses are shown at least `period` seconds apart, or a simulation would be too fast to watch."""
        self._period, self._due = period, 0.0
        command = [sys.executable, "-P", "-m", __name__]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        self._end = weakref.finalize(self, _end, self._process)
        self._send((arm, obstacles))

        output = []
        for line in self._process.stdout or ():
            output.append(line.decode(errors="replace").strip())
            if output[-1] == READY:
                return
        self.close()
        if any(line.startswith("Traceback") for line in output):
            raise RunError(f"The window could not open: {output[-1]}")
        raise InputError(
            "There is no display with OpenGL for a window: use render_mode='rgb_array' or record a video."
        )

    def show(self, q: ArrayLike, target: ArrayLike) -> None:
        """Show the arm at `q` (joints,) and the target (3,) or (7,). Does nothing once it is closed."""
        if self._process.poll() is None:
            time.sleep(max(self._due - time.perf_counter(), 0))
            self._due = time.perf_counter() + self._period
            self._send((np.asarray(q, float), np.asarray(target, float)))

    def close(self) -> None:
        self._end()

    def _send(self, message: object) -> None:
        assert self._process.stdin is not None
        with suppress(OSError):  # the window has just gone
            pickle.dump(message, self._process.stdin)
            self._process.stdin.flush()


def _end(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.communicate()  # closes the pipes and waits


class _Scene:
    """What the window's own process draws."""

    def __init__(self, arm: Arm, obstacles: Sequence[Shape], client: Client) -> None:
        self._arm, self._client = arm, client
        # No side panels, and no dragging an arm that only mirrors the simulation.
        for feature in pybullet.COV_ENABLE_GUI, pybullet.COV_ENABLE_MOUSE_PICKING:
            pybullet.configureDebugVisualizer(feature, False, physicsClientId=client.id)

        self._puppet = Puppet(arm, self._client)
        envelope = self._puppet.envelope()
        center = (envelope.min(axis=0) + envelope.max(axis=0)) / 2
        radius = float(np.linalg.norm(envelope - center, axis=1).max())
        # PyBullet's yaw starts from the -y axis, and its pitch is negative when looking down.
        yaw, pitch = CameraConfig().yaw + 90, -suitable_pitch(envelope)
        pybullet.resetDebugVisualizerCamera(1.4 * radius, yaw, pitch, center.tolist(), client.id)
        light = (center + radius * np.array([0.5, -2, 4])).tolist()
        pybullet.configureDebugVisualizer(lightPosition=light, physicsClientId=client.id)

        self._target = self._add((*TARGET_COLOR, 170), pybullet.GEOM_SPHERE, radius=0.035 * radius)
        if arm.description.floor is not None:
            half_sides = (2 * radius, 2 * radius, 0.01 * radius)
            floor = self._add((*FLOOR_COLOR, 255), pybullet.GEOM_BOX, halfExtents=half_sides)
            self._move(floor, (center[0], center[1], arm.description.floor - half_sides[2]))
        if obstacles:
            add_obstacles(client, obstacles)
        self._radius = radius

    def show(self, q: Floats, target: Floats) -> None:
        self._puppet.pose(q)
        self._move(self._target, target[:3])
        if len(target) == 7:
            self._move(self._axes[0], target[:3], target[3:])
            self._move(self._axes[1], self._arm.forward_kinematics(q), self._arm.tip_orientation(q))

    @cached_property
    def _axes(self) -> tuple[int, int]:
        """The target's and the tip's. Only a pose goal has them."""
        return self._add_axes(TARGET_AXES, 0.006), self._add_axes(TIP_AXES, 0.014)

    def _add_axes(self, length: float, width: float) -> int:
        """Three bars, whose sizes are in radii of the scene."""
        bars = []
        for along, color in zip(np.eye(3), AXIS_COLORS, strict=True):
            origin, sides = np.eye(4), self._radius * np.where(along, length, width)
            origin[:3, 3] = along * sides / 2
            bars.append(Shape("box", tuple(sides), origin, color=(*np.divide(color, 255), 1.0)))
        return add_looks(self._client, {"axes": bars})[0]

    def _add(self, color: tuple[int, ...], kind: int, **size: object) -> int:
        client = self._client.id
        rgba = [channel / 255 for channel in color]
        shape = pybullet.createVisualShape(kind, rgbaColor=rgba, physicsClientId=client, **size)
        body = int(pybullet.createMultiBody(baseVisualShapeIndex=shape, physicsClientId=client))
        pybullet.changeVisualShape(body, -1, specularColor=(0, 0, 0), physicsClientId=client)
        return body

    def _move(self, body: int, point: ArrayLike, quaternion: ArrayLike = (0, 0, 0, 1)) -> None:
        pose = (np.asarray(part, float).tolist() for part in (point, quaternion))
        pybullet.resetBasePositionAndOrientation(body, *pose, self._client.id)


def _serve() -> None:
    arm, obstacles = pickle.load(sys.stdin.buffer)
    with silenced():
        scene = _Scene(arm, obstacles, Client(pybullet.GUI))
    print("", READY, sep="\n", flush=True)
    with silenced(), suppress(EOFError):
        while True:
            scene.show(*pickle.load(sys.stdin.buffer))


if __name__ == "__main__":
    _serve()
