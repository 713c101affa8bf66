"""Where the camera stands, and how the world maps to its pixels.

Pixels count right and down from the picture's top left corner, so the first one's centre is (0.5, 0.5).
"""

import numpy as np

from reacharm.common.arrays import Floats

DISTANCE_IN_RADII = 4.0
FILL = 0.93
"""How much of the picture's tighter side the subject takes at a zoom of 1."""

Box = tuple[int, int, int, int]
"""Left, top, right and bottom, in pixels."""


def suitable_pitch(subject: Floats) -> float:
    """Degrees to look down at points (n, 3): more if they lie flat, as a level planar arm's do."""
    x, y, z = (np.ptp(coordinate) for coordinate in subject.T)
    return float(np.interp(z / max(x, y), (0.1, 0.5), (50, 18)))


class Lens:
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
        self.near, self.far = self.radius, 2 * DISTANCE_IN_RADII * self.radius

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

    def rays(self, pixels: Floats) -> Floats:
        """The step (..., 3) for each metre of depth, from the eye through pixels (..., 2)."""
        return np.asarray((pixels - self.principal_point) / self.focal_length @ self.axes[:2] + self.axes[2])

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
