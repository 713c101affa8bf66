"""A live view of an arm in PyBullet's own window, where the mouse moves the camera.

The window has a process to itself, because PyBullet ends its process when there is no display and, under X11,
when the user closes the window.
"""

import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from reacharm.common.arrays import Floats
from reacharm.common.errors import InputError, MachineError
from reacharm.common.workers import Worker
from reacharm.robot.arm import Arm
from reacharm.robot.description import Joint, Link, Shape
from reacharm.robot.rendering.backdrop import FLOOR_COLOR, TABLE_COLOR
from reacharm.robot.rendering.framing import framing
from reacharm.robot.rendering.markers import AXIS_COLORS, TARGET_AXES, TARGET_COLOR, TIP_AXES
from reacharm.robot.rendering.surfaces import surface_of
from reacharm.robot.rendering.visual_model import OBSTACLE_COLOR, PLAIN_COLOR, VisualModel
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

        subject, yaw, pitch = framing(arm, VisualModel.of_arm(arm), scene)
        center = (subject.min(axis=0) + subject.max(axis=0)) / 2
        self._radius = radius = float(np.linalg.norm(subject - center, axis=1).max())
        # PyBullet's yaw starts from the -y axis, and its pitch is negative when looking down.
        pybullet.resetDebugVisualizerCamera(1.4 * radius, yaw + 90, -pitch, center.tolist(), world)
        light = (center + radius * np.array([0.5, -2, 4])).tolist()
        pybullet.configureDebugVisualizer(lightPosition=light, physicsClientId=world)

        links = {name: body.visuals or body.collisions for name, body in arm.bodies.links.items()}
        self._body = self._load(links, arm.bodies.joints)
        count = pybullet.getNumJoints(self._body, world)
        names = [pybullet.getJointInfo(self._body, index, world)[1].decode() for index in range(count)]
        self._joints = [names.index(joint.name) for joint in arm.bodies.joints]
        self.objects = [self._load({"object": each.shapes}) for each in scene.objects]
        marker = scene.objects[0].shapes if scene.objects else [Shape("sphere", (0.035 * radius,))]
        self._target = self._add(marker, (*np.divide(TARGET_COLOR, 255), 0.5))
        if arm.description.floor is not None:
            floor = Shape("box", (4 * radius, 4 * radius, 0.02 * radius))
            # Just under a table at its level, or the two would flicker.
            floor.origin[:3, 3] = (*center[:2], arm.description.floor - 0.011 * radius)
            self._add([floor], (*np.divide(FLOOR_COLOR, 255), 1.0))
        if scene.table is not None:
            self._add([scene.table], scene.table.color or TABLE_COLOR)
        if scene.obstacles:
            self._add(scene.obstacles, OBSTACLE_COLOR)
        if scene.decorations:
            self._load({"decorations": scene.decorations})

    def show(self, q: Floats, target: Floats, objects: Floats) -> None:
        world, positions = self.client.id, self._arm.movable_positions(q)[:, None].tolist()
        moves = [(self._target, np.r_[target[:3], objects[0, 3:] if len(objects) else (0, 0, 0, 1)])]
        moves += zip(self.objects, objects, strict=False)
        if len(target) == 7:
            tip = np.r_[self._arm.forward_kinematics(q), self._arm.tip_orientation(q)]
            moves += zip(self.axes, (target, tip), strict=True)
        with silenced():
            pybullet.resetJointStatesMultiDof(self._body, self._joints, positions, physicsClientId=world)
            for body, pose in moves:
                pybullet.resetBasePositionAndOrientation(body, pose[:3].tolist(), pose[3:].tolist(), world)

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
        return self._load({"axes": bars})

    def _add(self, shapes: Sequence[Shape], color: tuple[float, ...]) -> int:
        body = self._load({"body": [replace(shape, color=color) for shape in shapes]})
        pybullet.changeVisualShape(body, 0, specularColor=(0, 0, 0), physicsClientId=self.client.id)
        return body

    def _load(self, bodies: Mapping[str, Sequence[Shape]], joints: Sequence[Joint] = ()) -> int:
        links, joints = {name: Link(name) for name in bodies}, list(joints)
        with tempfile.TemporaryDirectory() as folder:
            for name, shapes in bodies.items():
                for shape in shapes:
                    # The window gives a link one colour, so each colour gets a link of its own.
                    if (part := f"{name} in {shape.color}") not in links:
                        links[part] = Link(part)
                        joints.append(Joint(part, "fixed", name, part))
                    links[part].visuals.append(_as_mesh(shape, Path(folder, f"{id(shape)}.obj")))
            return self.client.load(links.values(), joints)


def _as_mesh(shape: Shape, path: Path) -> Shape:
    """PyBullet draws a cylinder with few sides and shades it like a ball."""
    if shape.kind == "mesh":
        return shape
    surface_of(shape).mesh().export(path, include_normals=True)
    return Shape("mesh", (1.0, 1.0, 1.0), mesh=path, color=shape.color or PLAIN_COLOR)
