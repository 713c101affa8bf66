"""A live view of an arm in PyBullet's own window, where the mouse moves the camera.

The window has a process to itself, because PyBullet ends its process when there is no display and, under X11,
when the user closes the window.
"""

import time
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from reacharm.common.arrays import Floats
from reacharm.common.errors import InputError, MachineError
from reacharm.common.workers import Worker
from reacharm.robot.arm import Arm
from reacharm.robot.description import Shape
from reacharm.robot.rendering.backdrop import FLOOR_COLOR, TABLE_COLOR
from reacharm.robot.rendering.camera_model import suitable_view
from reacharm.robot.rendering.markers import AXIS_COLORS, TARGET_AXES, TARGET_COLOR, TIP_AXES
from reacharm.robot.rendering.visual_model import VisualModel, add_looks, add_obstacles, move
from reacharm.robot.scene import Scene
from reacharm.robot.simulator.bullet import Client, pybullet, silenced


class Window:
    def __init__(self, arm: Arm, period: float = 0.02, scene: Scene = Scene()) -> None:
        """States are shown at least `period` seconds apart, or a simulation would be too fast to watch."""
        self._period, self._due, self._open = period, 0.0, True
        self._worker = Worker()
        self._view = self._worker.create(View, arm, scene)
        self.show((arm.lower + arm.upper) / 2, np.zeros(3))
        if not self._open:
            raise InputError(
                "There is no display with OpenGL for a window: use render_mode='rgb_array' or record a video."
            )

    def show(self, q: ArrayLike, target: ArrayLike, objects: ArrayLike | None = None) -> None:
        """Show the arm at `q` (joints,), the target (3,) or (7,) and objects (n, 7), unless it is closed."""
        if not self._open:
            return
        time.sleep(max(self._due - time.perf_counter(), 0))
        self._due = time.perf_counter() + self._period
        poses = np.reshape(() if objects is None else objects, (-1, 7))
        try:
            self._view.send("show", np.asarray(q, float), np.asarray(target, float), poses)
            self._view.receive()
        except MachineError:  # its process has ended
            self._open = False

    def close(self) -> None:
        self._open = False
        self._worker.close()


class View:
    """What the window's own process draws."""

    def __init__(self, arm: Arm, scene: Scene, mode: int = pybullet.GUI) -> None:
        self._arm, self.client = arm, Client(mode)
        world = self.client.id
        # No side panels, and no dragging an arm that only mirrors the simulation.
        for feature in pybullet.COV_ENABLE_GUI, pybullet.COV_ENABLE_MOUSE_PICKING:
            pybullet.configureDebugVisualizer(feature, False, physicsClientId=world)

        self._visuals = VisualModel(arm, self.client, scene)
        subject = self._visuals.subject()
        center = (subject.min(axis=0) + subject.max(axis=0)) / 2
        self._radius = radius = float(np.linalg.norm(subject - center, axis=1).max())
        yaw, pitch = suitable_view(subject, scene)
        # PyBullet's yaw starts from the -y axis, and its pitch is negative when looking down.
        pybullet.resetDebugVisualizerCamera(1.4 * radius, yaw + 90, -pitch, center.tolist(), world)
        light = (center + radius * np.array([0.5, -2, 4])).tolist()
        pybullet.configureDebugVisualizer(lightPosition=light, physicsClientId=world)

        ball = (Shape("sphere", (0.035 * radius,)),)
        self._target = self._add(scene.objects[0].shapes if scene.objects else ball, TARGET_COLOR, 0.5)
        if arm.description.floor is not None:
            floor = Shape("box", (4 * radius, 4 * radius, 0.02 * radius))
            # Just under a table at its level, or the two would flicker.
            floor.origin[:3, 3] = (*center[:2], arm.description.floor - 0.011 * radius)
            self._add((floor,), FLOOR_COLOR)
        if scene.table is not None:
            self._add((scene.table,), TABLE_COLOR)
        if scene.obstacles:
            add_obstacles(self.client, scene.obstacles)

    def show(self, q: Floats, target: Floats, objects: Floats) -> None:
        with silenced():
            self._visuals.place(q)
            self._visuals.place_objects(objects, np.ones(len(objects)))
            quaternion = objects[0, 3:] if len(objects) else (0, 0, 0, 1)
            move(self.client, self._target, np.r_[target[:3], quaternion])
            if len(target) == 7:
                tip = np.r_[self._arm.forward_kinematics(q), self._arm.tip_orientation(q)]
                for body, pose in zip(self.axes, (target, tip), strict=True):
                    move(self.client, body, pose)

    @cached_property
    def axes(self) -> tuple[int, int]:
        """The target's and the tip's. Only a pose goal has them."""
        return self._add_axes(TARGET_AXES, 0.006), self._add_axes(TIP_AXES, 0.014)

    def _add_axes(self, length: float, width: float) -> int:
        """Three bars, whose sizes are in radii of the scene."""
        bars = []
        for along, color in zip(np.eye(3), AXIS_COLORS, strict=True):
            origin, sides = np.eye(4), self._radius * np.where(along, length, width)
            origin[:3, 3] = along * sides / 2
            bars.append(Shape("box", tuple(sides), origin, color=(*np.divide(color, 255), 1.0)))
        return add_looks(self.client, {"axes": bars})[0]

    def _add(self, shapes: tuple[Shape, ...], color: tuple[int, ...], opacity: float = 1.0) -> int:
        painted = [replace(shape, color=(*np.divide(color, 255), opacity)) for shape in shapes]
        body, _ = add_looks(self.client, {"body": painted})
        pybullet.changeVisualShape(body, 0, specularColor=(0, 0, 0), physicsClientId=self.client.id)
        return body
