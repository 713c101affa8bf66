"""An arm and its scene in viser. Nodes are named by number, as a name from a file may hold anything."""

import html
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import viser

from reacharm.common.arrays import Floats
from reacharm.common.errors import printable
from reacharm.robot.arm import Arm
from reacharm.robot.description import Shape
from reacharm.robot.mechanics.orientation import to_quaternion
from reacharm.robot.rendering.backdrop import TABLE_COLOR
from reacharm.robot.rendering.framing import framing
from reacharm.robot.rendering.surfaces import surface_of
from reacharm.robot.rendering.visual_model import OBSTACLE_COLOR, PLAIN_COLOR, VisualModel
from reacharm.robot.scene import Scene

type Color = tuple[float, ...]

COLLISION_COLOR, CONTACT_COLOR = (0.98, 0.7, 0.2, 1.0), (0.95, 0.1, 0.15, 1.0)
FIELD_OF_VIEW = np.pi / 3
_CAMERA_DISTANCE = 1.7  # in radii of what it must see


class ArmDrawing:
    def __init__(self, server: viser.ViserServer, arm: Arm, scene: Scene = Scene()) -> None:
        self._arm, self._frames = arm, []
        self._layers: dict[str, list[viser.FrameHandle]] = {}
        for index, (name, body) in enumerate(arm.bodies.links.items()):
            self._frames.append(server.scene.add_frame(node := f"/arm/{index}", show_axes=False))
            self._layers[name] = [
                add_shapes(server, f"{node}/visual", body.visuals or body.collisions),
                add_shapes(server, f"{node}/collision", body.collisions, COLLISION_COLOR, flat=True),
                add_shapes(server, f"{node}/contact", body.collisions, CONTACT_COLOR, flat=True),
            ]
        add_shapes(server, "/obstacles", scene.obstacles, OBSTACLE_COLOR)
        add_shapes(server, "/decorations", scene.decorations)
        if scene.table is not None:
            add_shapes(server, "/table", [scene.table], scene.table.color or TABLE_COLOR)
        if (floor := arm.description.floor) is not None:
            side, below = 4 * arm.reach, (0, 0, floor - 0.002 * arm.reach)  # or a table there would flicker
            server.scene.add_grid(
                "/floor", width=side, height=side, cell_size=0.1, section_size=0.5, position=below
            )
        camera = server.initial_camera
        camera.position, camera.look_at = viewpoint(arm, scene)
        camera.fov = FIELD_OF_VIEW
        self.collisions = server.gui.add_checkbox("Collision shapes", False)

    def show(self, q: Floats, touching: Collection[str] = ()) -> None:
        """The bodies named in `touching` turn red."""
        for frame, pose in zip(self._frames, self._arm.body_poses(q), strict=True):
            place(frame, np.r_[pose[:3, 3], to_quaternion(pose[:3, :3])])
        for name, layers in self._layers.items():
            shown = 2 if name in touching else int(self.collisions.value)
            for index, layer in enumerate(layers):
                layer.visible = index == shown


def add_shapes(
    server: viser.ViserServer,
    node: str,
    shapes: Sequence[Shape],
    color: Color | None = None,
    flat: bool = False,
) -> viser.FrameHandle:
    """One node that holds them all. `color` takes the place of their own."""
    frame = server.scene.add_frame(node, show_axes=False)
    for index, shape in enumerate(shapes):
        (*rgb, alpha), surface = color or shape.color or PLAIN_COLOR, surface_of(shape)
        style: dict[str, Any] = {"opacity": alpha if alpha < 1 else None, "flat_shading": flat}
        server.scene.add_mesh_simple(
            f"{node}/{index}", surface.vertices, surface.faces, color=np.array(rgb), **style
        )
    return frame


def place(node: Any, pose: Floats) -> None:
    """At a position (3,), or with a quaternion x, y, z, w too (7,). viser puts w first."""
    node.position = pose[:3]
    if len(pose) == 7:
        node.wxyz = np.roll(pose[3:], 1) / np.linalg.norm(pose[3:])


def pose_of(node: Any) -> Floats:
    return np.concatenate([node.position, np.roll(node.wxyz, -1)])


class Text:
    """Lines that are shown as they are written, whatever HTML or Markdown they hold."""

    def __init__(self, server: viser.ViserServer) -> None:
        self._handle = server.gui.add_html("")

    def show(self, *lines: str) -> None:
        style = "padding: 0 0.75em 0.5em; font-size: 0.85em; white-space: pre-line; overflow-wrap: anywhere"
        text = html.escape(printable("\n".join(filter(None, lines))))
        self._handle.content = f'<div style="{style}">{text}</div>'


def viewpoint(arm: Arm, scene: Scene) -> tuple[Floats, Floats]:
    """Where the camera starts, and the point that it looks at."""
    subject, *angles = framing(arm, VisualModel.of_arm(arm), scene)
    (yaw, pitch), center = np.radians(angles), (subject.min(axis=0) + subject.max(axis=0)) / 2
    distance = _CAMERA_DISTANCE * np.linalg.norm(subject - center, axis=1).max()
    away = np.array([np.cos(yaw) * np.cos(pitch), np.sin(yaw) * np.cos(pitch), np.sin(pitch)])
    return center + distance * away, center
