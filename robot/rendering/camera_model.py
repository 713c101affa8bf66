"""Where the camera stands, and how the world maps to its pixels.

Pixels count right and down from the picture's top left corner, so the first one's centre is (0.5, 0.5).
"""

import numpy as np

from reacharm.common.arrays import Array, Floats
from reacharm.robot.scene import Scene

DISTANCE_IN_RADII = 4.0
FILL = 0.93
"""How much of the picture's tighter side the subject takes at a zoom of 1."""

Box = tuple[int, int, int, int]
"""Left, top, right and bottom, in pixels."""


def suitable_view(subject: Floats, scene: Scene) -> tuple[float, float]:
    """Yaw and pitch in degrees, for points (n, 3). Flat things are seen from higher up."""
    if scene.region is not None:
        x, y, _ = scene.region.mean(axis=0)
        return float(np.degrees(np.arctan2(y, x))) - 55, 26
    x, y, z = (np.ptp(coordinate) for coordinate in subject.T)
    return -55, float(np.interp(z / max(x, y), (0.1, 0.5), (50, 18)))


def silhouettes(pixels: Floats) -> Floats:
    """Corners (shapes, 48, 2), in order, around pixels (shapes, n, 2): the outermost in each direction."""
    angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    outermost = np.argmax(np.column_stack([np.cos(angles), np.sin(angles)]) @ pixels.swapaxes(1, 2), axis=2)
    return np.take_along_axis(pixels, outermost[..., None], axis=1)


class CameraModel:
    """A pinhole camera that fits the points `subject` (n, 3) into `size` pixels. Angles are in degrees."""

    def __init__(self, subject: Floats, size: tuple[int, int], yaw: float, pitch: float, zoom: float) -> None:
        self.size = size
        # Rows of coordinates: NumPy reduces along them many times faster than down narrow columns.
        coordinates = np.ascontiguousarray(subject.T)
        self.center: Floats = (coordinates.min(axis=1) + coordinates.max(axis=1)) / 2
        self.radius = float(np.linalg.norm(coordinates - self.center[:, None], axis=0).max())

        yaw, pitch = np.radians([yaw, pitch])
        forward = -np.array([np.cos(pitch) * np.cos(yaw), np.cos(pitch) * np.sin(yaw), np.sin(pitch)])
        right = np.array([-np.sin(yaw), np.cos(yaw), 0.0])
        self.axes = np.array([right, np.cross(forward, right), forward])
        """Rows: the picture's right, its down, and the line of sight."""
        self.eye: Floats = self.center - DISTANCE_IN_RADII * self.radius * forward
        self.near, self.far = self.radius, 50 * self.radius
        # Over the viewer's left shoulder, so that the side in view is lit from any yaw.
        self.toward_light: Floats = np.array([0, 0, 1]) - 0.35 * right + 0.4 * np.cross(right, [0, 0, 1])

        seen = self.axes @ (coordinates - self.eye[:, None])
        slopes = seen[:2] / seen[2]
        low, high = slopes.min(axis=1), slopes.max(axis=1)
        self.focal_length = zoom * FILL / float(((high - low) / size).max())
        self.principal_point: Floats = np.array(size) / 2 - self.focal_length * (low + high) / 2

    def project(self, points: Floats) -> tuple[Floats, Floats]:
        """Pixels (..., 2) and depths (...) in metres along the line of sight, of points (..., 3)."""
        seen = (points - self.eye) @ self.axes.T
        depths = seen[..., 2].clip(min=self.near)
        return self.principal_point + self.focal_length * seen[..., :2] / depths[..., None], depths

    def rays(self, step: int = 1) -> Array:
        """The way (3, rows, columns) for each metre of depth, through one pixel in `step` each way."""
        right, down, forward = self.axes[..., None, None].astype(np.float32)
        return np.asarray(self._slopes(0, step) * right + (self._slopes(1, step)[:, None] * down + forward))

    def level_depths(self, height: float, step: int = 1) -> Array:
        """The depth (rows, 1) at which rays come down to `height`. Very great for those that never do."""
        descents = -(self._slopes(1, step)[:, None] * self.axes[1, 2] + self.axes[2, 2])
        return np.asarray((self.eye[2] - height) / descents.clip(min=1e-6), np.float32)

    def _slopes(self, axis: int, step: int) -> Array:
        pixels = np.arange(step / 2, self.size[axis], step)
        return np.asarray((pixels - self.principal_point[axis]) / self.focal_length, np.float32)

    def box_around(self, pixels: Floats, margin: float) -> Box | None:
        """The part of the picture within `margin` of the bounds of pixels (..., 2), if there is any."""
        flat = pixels.reshape(-1, 2)
        left, top = np.floor(flat.min(axis=0) - margin).clip(0, self.size).astype(int).tolist()
        right, bottom = np.ceil(flat.max(axis=0) + margin).clip(0, self.size).astype(int).tolist()
        return (left, top, right, bottom) if left < right and top < bottom else None

    # The same camera in OpenGL's terms, which PyBullet uses: y up, z backwards, matrices by columns.

    def view_matrix(self) -> list[float]:
        matrix = np.eye(4)
        matrix[:3, :3] = self.axes * [[1], [-1], [-1]]
        matrix[:3, 3] = -matrix[:3, :3] @ self.eye
        return list(matrix.T.flat)

    def projection_matrix(self, box: Box) -> list[float]:
        """An off-centre projection that sees `box` and nothing else."""
        # PyBullet samples a pixel at its bottom left corner; the shift moves that to its centre.
        corners = np.reshape(box, (2, 2)) + np.array([0.5, -0.5])
        (left, top), (right, bottom) = (corners - self.principal_point) / self.focal_length
        near, far = self.near, self.far
        matrix = [
            [2 / (right - left), 0, (right + left) / (right - left), 0],
            [0, 2 / (bottom - top), (bottom + top) / (top - bottom), 0],
            [0, 0, (far + near) / (near - far), 2 * far * near / (near - far)],
            [0, 0, -1, 0],
        ]
        return list(np.array(matrix).T.flat)

    def depth_buffer_value(self, depths: Floats) -> Floats:
        """What the depth buffer holds, from 0 at `near` to 1 at `far`, for depths in metres."""
        return self.far * (1 - self.near / depths) / (self.far - self.near)
