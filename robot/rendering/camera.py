"""Pictures of an arm, with no display needed.

PyBullet's software renderer is slow for every pixel, even an empty one. So it draws only the box around the
arm, and only when the arm has moved. It draws obstacles once, and Pillow draws the rest.
"""

from contextlib import closing

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image
from pydantic import Field

from reacharm.common.arrays import Array, Floats
from reacharm.common.errors import InputError
from reacharm.common.settings import Settings
from reacharm.robot.arm import Arm
from reacharm.robot.rendering.backdrop import EMPTY_DEPTH, Backdrop
from reacharm.robot.rendering.camera_model import Box, CameraModel, suitable_view
from reacharm.robot.rendering.markers import Markers
from reacharm.robot.rendering.visual_model import VisualModel, add_obstacles
from reacharm.robot.scene import Scene
from reacharm.robot.simulator.bullet import Client, pybullet

SUPERSAMPLING = 2
"""Pictures are drawn this many times too large and then shrunk, which smooths their edges."""
UNSEEN_MOTION = 0.25
"""In pixels. An arm that has moved less than this is not drawn again."""

Frame = NDArray[np.uint8]
"""Red, green and blue, (height, width, 3)."""


class CameraConfig(Settings):
    """The picture's size and point of view."""

    width: int = Field(default=640, ge=64, le=3840)
    """Width of the picture in pixels."""
    height: int = Field(default=480, ge=64, le=2160)
    """Height of the picture in pixels."""
    yaw: float | None = Field(default=None, ge=-360, le=360)
    """Where the camera stands, in degrees from the x axis towards the y axis. Suits the task if left out."""
    pitch: float | None = Field(default=None, ge=0, le=90)
    """How steeply the camera looks down, in degrees from 0 (level) to 90. Suits the arm if left out."""
    zoom: float = Field(default=1.0, ge=0.25, le=8)
    """Magnification. At 1 the arm just fits the picture wherever its task takes it."""


class Camera:
    def __init__(self, arm: Arm, config: CameraConfig | None = None, scene: Scene = Scene()) -> None:
        self.config = config = config or CameraConfig()
        self._arm, self._scene, self._client = arm, scene, Client()
        self._visuals = VisualModel(arm, self._client, scene)

        subject, floor = self._visuals.subject(), arm.description.floor
        height = float(subject[:, 2].min()) if floor is None else floor
        yaw, pitch = suitable_view(subject, scene)
        if scene.region is None:  # room for the feet of plumb lines
            subject = np.vstack([subject, arm.workspace * (1, 1, 0) + (0, 0, height)])
        size = SUPERSAMPLING * config.width, SUPERSAMPLING * config.height
        yaw = yaw if config.yaw is None else config.yaw
        pitch = pitch if config.pitch is None else config.pitch
        self.model = CameraModel(subject, size, yaw, pitch, config.zoom)
        self._backdrop = Backdrop(self.model, height, solid=floor is not None, coarseness=SUPERSAMPLING)
        if scene.table is not None:
            self._backdrop.add_table(scene.table)
        if scene.obstacles:
            # In a world of their own, or PyBullet would draw them again with the arm.
            with closing(Client()) as world:
                outlines = add_obstacles(world, scene.obstacles)
                self._backdrop.add_obstacles(outlines, *self._photograph(world, (0, 0, *size)))

        # The picture as last drawn, how far away each of its pixels is, and where its outlines were.
        self._picture = Image.new("RGB", size)
        self._depth_buffer = self._backdrop.depth_buffer.copy()
        self._drawn_at: Floats = np.empty(0)

    def render(
        self,
        q: ArrayLike,
        target: ArrayLike | None = None,
        trail: ArrayLike | None = None,
        cloud: ArrayLike | None = None,
        path: ArrayLike | None = None,
        axes: bool = False,
        objects: ArrayLike | None = None,
        object_scales: ArrayLike | None = None,
    ) -> Frame:
        """The arm at `q` (joints,), with a target (3,), or (7,) with a quaternion x, y, z, w.

        The tip's `trail`, oldest first, a `cloud` of points and the target's `path` are each (n, 3).
        `axes` adds the world's axes and the direction of gravity. `objects` (n, 7) are the poses of the
        scene's, and `object_scales` (n,) factors on their sizes. With them, the target is the first's goal.
        """
        q = _checked("q", q, self._arm.joint_count, single=True)
        poses, scales = self._checked_objects(objects, object_scales)
        object_outlines = self._visuals.place_objects(poses, scales)
        self._draw(q, np.concatenate([self._visuals.outlines(q), *object_outlines]))
        picture = self._picture.copy()
        markers = Markers(picture, self._depth_buffer, self.model)
        if self._scene.region is not None:
            markers.region(self._scene.region)
        if cloud is not None and np.size(cloud):
            markers.cloud(_checked("cloud", cloud, 3, single=False))
        if path is not None and np.size(path):
            markers.path(_checked("path", path, 3, single=False))
        if trail is not None and np.size(trail):
            markers.trail(_checked("trail", trail, 3, single=False))
        if target is not None:
            target = _checked("target", target, 7 if np.size(target) == 7 else 3, single=True)
            markers.plumb_line(target[:3], self._backdrop.height)
            if object_outlines:
                markers.ghost(object_outlines[0] - poses[0, :3] + target[:3])
            else:
                markers.ball(target[:3])
            if len(target) == 7:
                markers.target_axes(target[:3], target[3:])
                markers.tip_axes(self._arm.forward_kinematics(q), self._arm.tip_orientation(q))
        if axes:
            markers.world_axes()
        return np.array(picture.reduce(SUPERSAMPLING))

    def close(self) -> None:
        self._client.close()

    def _checked_objects(self, objects: ArrayLike | None, scales: ArrayLike | None) -> tuple[Floats, Floats]:
        if objects is None or not np.size(objects):
            return np.empty((0, 7)), np.empty(0)
        poses, count = _checked("objects", objects, 7, single=False), len(self._scene.objects)
        if len(poses) != count:
            raise InputError(f"objects must have shape ({count}, 7) in this scene, but has {poses.shape}.")
        return poses, np.ones(count) if scales is None else _checked("object_scales", scales, count, True)

    def _draw(self, q: Floats, outlines: Floats) -> None:
        pixels, _ = self.model.project(outlines)
        before = self._drawn_at
        if pixels.shape == before.shape and abs(pixels - before).max() < UNSEEN_MOTION * SUPERSAMPLING:
            return
        self._picture = self._backdrop.with_shadow(outlines)
        self._depth_buffer[:] = self._backdrop.depth_buffer
        # The margin covers what bulges out between the points of an outline.
        box = self.model.box_around(pixels, margin=2 + self.config.zoom * min(self.model.size) / 150)
        if box is not None:
            self._visuals.place(q)
            colors, depths = self._photograph(self._client, box)
            behind = self._depth_buffer[box[1] : box[3], box[0] : box[2]]
            in_front = (depths < behind) & (depths < EMPTY_DEPTH)
            self._picture.paste(Image.fromarray(colors), box, Image.fromarray(in_front))
            np.minimum(behind, depths, out=behind)
        self._drawn_at = pixels

    def _photograph(self, world: Client, box: Box) -> tuple[Array, Array]:
        """PyBullet's colours (height, width, 4) and depth buffer (height, width) inside `box`."""
        width, height = box[2] - box[0], box[3] - box[1]
        _, _, colors, depths, _ = pybullet.getCameraImage(
            width,
            height,
            self.model.view_matrix(),
            self.model.projection_matrix(box),
            lightDirection=(self.model.toward_light - 0.6 * self.model.axes[2]).tolist(),
            lightAmbientCoeff=0.5,
            lightDiffuseCoeff=0.52,
            lightSpecularCoeff=0.03,
            renderer=pybullet.ER_TINY_RENDERER,
            flags=pybullet.ER_NO_SEGMENTATION_MASK,
            physicsClientId=world.id,
        )
        # A PyBullet built without NumPy returns flat tuples.
        return np.asarray(colors, np.uint8).reshape(height, width, 4), np.reshape(depths, (height, width))


def _checked(name: str, values: ArrayLike, width: int, single: bool) -> Floats:
    array = np.asarray(values, float)
    if array.ndim != (1 if single else 2) or array.shape[-1] != width:
        expected = f"({width},)" if single else f"(n, {width})"
        raise InputError(f"{name} must have shape {expected}, but has shape {array.shape}.")
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds NaN or infinity, which cannot be drawn.")
    return array
