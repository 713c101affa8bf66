"""Pictures of an arm and its scene, with no display needed."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from reacharm.common.arrays import Floats
from reacharm.common.errors import InputError
from reacharm.common.settings import Settings
from reacharm.robot.arm import Arm
from reacharm.robot.mechanics.orientation import to_matrix
from reacharm.robot.rendering.backdrop import Backdrop
from reacharm.robot.rendering.camera_model import DISTANCE_IN_RADII, CameraModel
from reacharm.robot.rendering.framing import framing
from reacharm.robot.rendering.markers import Markers
from reacharm.robot.rendering.visual_model import VisualModel
from reacharm.robot.scene import Scene

SUPERSAMPLING = 2
"""Pictures are drawn this many times too large and then shrunk, which smooths their edges."""
UNSEEN_MOTION = 0.25
"""In pixels. What has moved less than this is not drawn again."""

Frame = NDArray[np.uint8]
"""Red, green and blue, (height, width, 3)."""
Placed = tuple[VisualModel, Floats]
"""With the transforms of its bodies."""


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
        self._arm, self._scene = arm, scene
        self._visuals = VisualModel.of_arm(arm)
        self._objects = [VisualModel([each.shapes]) for each in scene.objects]

        (subject, yaw, pitch), floor = framing(arm, self._visuals, scene), arm.description.floor
        height = float(subject[:, 2].min()) if floor is None else floor
        if scene.region is None:  # room for the feet of plumb lines
            subject = np.vstack([subject, arm.workspace * (1, 1, 0) + (0, 0, height)])
        yaw = yaw if config.yaw is None else config.yaw
        pitch = pitch if config.pitch is None else config.pitch
        size = SUPERSAMPLING * config.width, SUPERSAMPLING * config.height
        self.model = CameraModel(subject, size, yaw, pitch, config.zoom)
        self._backdrop = Backdrop(self.model, scene, height, solid=floor is not None)

        # The bodies as last drawn, and where their outlines were.
        self._picture, self._inverse_depths = self._backdrop.picture, self._backdrop.inverse_depths.copy()
        self._drawn_at: Floats = np.empty(0)
        # The last frame, and what its markers were.
        self._frame: Frame = np.empty(0, np.uint8)
        self._marked: object = None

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
        if target is not None:
            target = _checked("target", target, 7 if np.size(target) == 7 else 3, single=True)
        lines = {
            name: _checked(name, points, 3, single=False)
            for name, points in {"cloud": cloud, "path": path, "trail": trail}.items()
            if points is not None and np.size(points)
        }
        placed = self._placed_objects(objects, object_scales)
        moved = self._draw([(self._visuals, self._arm.body_poses(q)), *placed])
        aim = None if target is None else target.tolist()
        marked = axes, aim, {name: self._cells(lines[name]) for name in lines}
        if moved or marked != self._marked:
            picture = self._picture.copy()
            markers = Markers(picture, self._inverse_depths, self.model)
            if self._scene.region is not None:
                markers.region(self._scene.region)
            for name, points in lines.items():
                getattr(markers, name)(points)
            if target is not None:
                self._mark_target(markers, target, q, placed)
            if axes:
                markers.world_axes()
            self._frame, self._marked = np.asarray(picture.reduce(SUPERSAMPLING)), marked
        return self._frame.copy()

    def close(self) -> None:
        """A camera holds only memory, but closes as a window does."""

    def _cells(self, points: Floats) -> list[tuple[float, ...]]:
        """The cells of a grid, too fine to see, that points pass through. A tip at rest adds none."""
        side = UNSEEN_MOTION * SUPERSAMPLING * DISTANCE_IN_RADII * self.model.radius / self.model.focal_length
        return list(dict.fromkeys(map(tuple, (points / side).round().tolist())))

    def _mark_target(self, markers: Markers, target: Floats, q: Floats, objects: list[Placed]) -> None:
        markers.plumb_line(target[:3], self._backdrop.height)
        if objects:
            model, transform = objects[0]
            markers.ghost(model.outlines(transform) - transform[0, :3, 3] + target[:3])
        else:
            markers.ball(target[:3])
        if len(target) == 7:
            markers.target_axes(target[:3], target[3:])
            markers.tip_axes(self._arm.forward_kinematics(q), self._arm.tip_orientation(q))

    def _placed_objects(self, objects: ArrayLike | None, scales: ArrayLike | None) -> list[Placed]:
        if objects is None or not np.size(objects):
            return []
        poses, count = _checked("objects", objects, 7, single=False), len(self._objects)
        if len(poses) != count:
            raise InputError(f"objects must have shape ({count}, 7) in this scene, but has {poses.shape}.")
        scales = np.ones(count) if scales is None else _checked("object_scales", scales, count, single=True)
        transforms = np.tile(np.eye(4), (count, 1, 1, 1))
        for transform, pose, scale in zip(transforms, poses, scales, strict=True):
            transform[0, :3] = np.column_stack([scale * to_matrix(pose[3:]), pose[:3]])
        return list(zip(self._objects, transforms, strict=True))

    def _draw(self, bodies: list[Placed]) -> bool:
        """Returns whether they had moved enough to be drawn again."""
        outlines = np.concatenate([model.outlines(transforms) for model, transforms in bodies])
        pixels, before = self.model.project(outlines)[0], self._drawn_at
        if pixels.shape == before.shape and abs(pixels - before).max() < UNSEEN_MOTION * SUPERSAMPLING:
            return False
        self._picture, self._drawn_at = self._backdrop.with_shadow(outlines), pixels
        self._inverse_depths[:] = self._backdrop.inverse_depths
        for model, transforms in bodies:
            model.draw(transforms, self.model, self._picture, self._inverse_depths)
        return True


def _checked(name: str, values: ArrayLike, width: int, single: bool) -> Floats:
    array = np.asarray(values, float)
    if array.ndim != (1 if single else 2) or array.shape[-1] != width:
        expected = f"({width},)" if single else f"(n, {width})"
        raise InputError(f"{name} must have shape {expected}, but has shape {array.shape}.")
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds NaN or infinity, which cannot be drawn.")
    return array
