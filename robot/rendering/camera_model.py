"""Where the camera stands, and how the world maps to its pixels.

Pixels count right and down from the picture's top left corner, so the first one's centre is (0.5, 0.5).
"""

import numpy as np

from reacharm.common.arrays import Array, Floats

DISTANCE_IN_RADII = 4.0
FILL = 0.93
"""How much of the picture's tighter side the subject takes at a zoom of 1."""

Box = tuple[int, int, int, int]
"""Left, top, right and bottom, in pixels."""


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
        self.near = self.radius
        # Over the viewer's left shoulder, so that the side in view is lit from any yaw.
        self.toward_light: Floats = np.array([0, 0, 1]) - 0.35 * right + 0.4 * np.cross(right, [0, 0, 1])
        self.toward_lamp = self.toward_light - 0.6 * forward
        """Shades surfaces, and is nearer the viewer than the light that casts shadows."""

        seen = self.axes @ (coordinates - self.eye[:, None])
        slopes = seen[:2] / seen[2]
        low, high = slopes.min(axis=1), slopes.max(axis=1)
        self.focal_length = zoom * FILL / float(((high - low) / size).max())
        self.principal_point: Floats = np.array(size) / 2 - self.focal_length * (low + high) / 2

    def project(self, points: Floats) -> tuple[Floats, Floats]:
        """Pixels (..., 2) and depths (...) in metres along the line of sight, of points (..., 3)."""
        seen = self.axes @ points.reshape(-1, 3).T - self.axes @ self.eye[:, None]
        depths = np.maximum(seen[2], self.near)
        pixels = seen[:2] * (self.focal_length / depths) + self.principal_point[:, None]
        return pixels.T.reshape(*points.shape[:-1], 2), depths.reshape(points.shape[:-1])

    def level_depths(self, height: float, step: int = 1) -> Array:
        """The depth (rows, 1) of a level plane, at one row in `step`. Very great above its horizon."""
        descents = -(self._slopes(1, step)[:, None] * self.axes[1, 2] + self.axes[2, 2])
        return np.asarray(abs(self.eye[2] - height) / descents.clip(min=1e-6), np.float32)

    def level_plane(self, height: float, step: int) -> Array:
        """Its x and y (2, rows, columns), at one pixel in `step` each way."""
        right, down, forward = self.axes[:, :2, None, None]
        rays = self._slopes(0, step) * right + (self._slopes(1, step)[:, None] * down + forward)
        return np.asarray(self.eye[:2, None, None] + self.level_depths(height, step) * rays, np.float32)

    def box_around(self, pixels: Floats, margin: float) -> Box | None:
        """The part of the picture within `margin` of the bounds of pixels (..., 2), if there is any."""
        flat = np.ascontiguousarray(pixels.reshape(-1, 2).T)
        low, high = flat.min(axis=1, initial=np.inf), flat.max(axis=1, initial=-np.inf)
        left, top = np.floor(low - margin).clip(0, self.size).astype(int).tolist()
        right, bottom = np.ceil(high + margin).clip(0, self.size).astype(int).tolist()
        return (left, top, right, bottom) if left < right and top < bottom else None

    def _slopes(self, axis: int, step: int) -> Floats:
        pixels = np.arange(step / 2, self.size[axis], step)
        return np.asarray((pixels - self.principal_point[axis]) / self.focal_length)
