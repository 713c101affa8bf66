"""What is drawn over a picture of the arm: the target and its path, the trail, axes and a cloud."""

import numpy as np
from PIL import Image, ImageDraw

from reacharm.common.arrays import Array, Flags, Floats
from reacharm.robot.mechanics.orientation import to_matrix
from reacharm.robot.rendering.camera_model import CameraModel, silhouettes

TARGET_COLOR = (255, 82, 112)
TRAIL_COLORS = np.array([(80, 140, 220), (130, 240, 255)])
"""At the oldest end and at the tip."""
CLOUD_COLORS = np.array([(70, 150, 255), (150, 255, 215)])
"""At the lowest point and the highest."""
PATH_COLOR, REGION_COLOR = (255, 190, 205), (255, 255, 255)
AXIS_COLORS = ((255, 72, 60), (70, 225, 90), (95, 175, 255))
"""Of x, y and z, as in RViz."""
TARGET_AXES, TIP_AXES = 0.18, 0.12
"""Their lengths, in radii of the scene. The target's are longer, so that both show once they line up."""
WORLD_AXES = 0.3
GRAVITY_COLOR = (255, 215, 110)
HIDDEN_OPACITY = 100


class Markers:
    """Draws things in the world onto `picture`, except where the buffer of `inverse_depths` hides them."""

    def __init__(self, picture: Image.Image, inverse_depths: Array, camera: CameraModel) -> None:
        self._draw = ImageDraw.Draw(picture, "RGBA")
        self._inverse_depths, self._camera = inverse_depths, camera
        self._stroke = max(min(camera.size) / 240, 2.0)

    def cloud(self, points: Floats) -> None:
        pixels, depths = self._camera.project(points)
        colors = _blend(CLOUD_COLORS, (points[:, 2] - points[:, 2].min()) / (np.ptp(points[:, 2]) or 1.0))
        for index in np.flatnonzero(self._in_view(pixels, depths)):
            self._draw.circle(pixels[index].tolist(), 0.6 * self._stroke, (*colors[index], 130))

    def trail(self, points: Floats) -> None:
        self._line(points, TRAIL_COLORS, widths=(0.3, 1.4))

    def path(self, points: Floats) -> None:
        self._line(points, np.array([(*PATH_COLOR, 120)] * 2), widths=(0.5, 0.5))

    def region(self, corners: Floats) -> None:
        for side in zip(corners, np.roll(corners, 1, axis=0), strict=True):
            self._line(np.array(side), np.array([(*REGION_COLOR, 80)] * 2), widths=(0.4, 0.4))

    def target_axes(self, point: Floats, quaternion: Floats) -> None:
        """Thin, and each with a dot at its end."""
        for end, color in self._axes(point, quaternion, TARGET_AXES, width=0.5):
            pixel, depth = self._camera.project(end[None])
            opacity = 255 if self._in_view(pixel, depth)[0] else HIDDEN_OPACITY
            self._draw.circle(pixel[0].tolist(), 1.3 * self._stroke, (*color, opacity))

    def tip_axes(self, point: Floats, quaternion: Floats) -> None:
        self._axes(point, quaternion, TIP_AXES, width=1.4)

    def world_axes(self) -> None:
        """Named, at the origin, with an arrow for gravity in the picture's corner."""
        size = 9 * self._stroke
        axes = self._axes(np.zeros(3), np.array([0.0, 0.0, 0.0, 1.0]), WORLD_AXES, width=0.7)
        for name, (end, color) in zip("xyz", axes, strict=True):
            pixel = self._camera.project(1.12 * end)[0].tolist()
            self._draw.text(
                pixel, name, color, anchor="mm", font_size=size, stroke_width=2, stroke_fill="black"
            )
        x, top, bottom = 3 * size, 2 * size, 4 * size
        self._draw.text((x, top - size), "gravity", GRAVITY_COLOR, anchor="mm", font_size=size)
        self._draw.line((x, top, x, bottom), GRAVITY_COLOR, round(self._stroke))
        self._draw.regular_polygon((x, bottom, size / 2), 3, rotation=180, fill=GRAVITY_COLOR)

    def plumb_line(self, point: Floats, ground: float) -> None:
        """Its foot shows how far into the picture the point is."""
        foot = np.array([point[0], point[1], ground])
        angles = np.linspace(0, 2 * np.pi, 33)
        circle = np.column_stack([np.cos(angles), np.sin(angles), np.zeros(33)])
        for line in foot + 0.035 * self._camera.radius * circle, np.array([foot, point]):
            self._line(line, np.array([TARGET_COLOR] * 2), widths=(0.5, 0.5))

    def ghost(self, outlines: Floats) -> None:
        """The silhouette of an object (shapes, points, 3), through which the real one shows."""
        corners = silhouettes(self._camera.project(outlines.reshape(1, -1, 3))[0])[0].tolist()
        self._draw.polygon(corners, (*TARGET_COLOR, 45))
        self._draw.line([*corners, *corners[:2]], TARGET_COLOR, round(0.6 * self._stroke), joint="curve")

    def ball(self, point: Floats) -> None:
        pixel, depth = self._camera.project(point)
        radius = max(0.017 * self._camera.radius * self._camera.focal_length / float(depth), self._stroke)
        center = pixel.tolist()
        if self._in_view(pixel[None], depth[None])[0]:
            self._draw.circle(center, radius, TARGET_COLOR)
            self._draw.circle((pixel - 0.3 * radius).tolist(), 0.3 * radius, (255, 255, 255, 150))
        # The ring shows through the arm, since the tip hides the ball once it arrives.
        self._draw.circle(center, 2.7 * radius, outline=TARGET_COLOR, width=round(self._stroke))

    def _axes(
        self, point: Floats, quaternion: Floats, length: float, width: float
    ) -> list[tuple[Floats, tuple[int, int, int]]]:
        """Draw a frame's three axes, and return the end and the colour of each."""
        ends = point + length * self._camera.radius * to_matrix(quaternion).T
        for end, color in zip(ends, AXIS_COLORS, strict=True):
            # A tip's frame often lies inside the last link, so what is hidden still shows faintly.
            self._line(np.array([point, end]), np.array([color] * 2), (width, width), HIDDEN_OPACITY)
        return list(zip(ends, AXIS_COLORS, strict=True))

    def _line(
        self, points: Floats, colors: Array, widths: tuple[float, float], hidden_opacity: int = 0
    ) -> None:
        """A line through points (n, 3), whose colour and width change from one end to the other."""
        # Short, even pieces are each either hidden or not, and a tip at rest adds none.
        steps = np.linalg.norm(np.diff(self._camera.project(points)[0], axis=0), axis=1)
        travelled = np.concatenate([[0], np.cumsum(steps)])
        fractions = np.linspace(0, 1, int(np.clip(travelled[-1] / (3 * self._stroke), 25, 2000)))
        even = np.column_stack([np.interp(fractions * travelled[-1], travelled, axis) for axis in points.T])
        pixels, depths = self._camera.project(even)
        in_view = self._in_view(pixels, depths)

        # Pillow's wide lines leave notches where they meet; four-sided pieces share their corners.
        along = np.gradient(pixels, axis=0)
        across = along[:, ::-1] * (1, -1) / np.linalg.norm(along, axis=1, keepdims=True).clip(min=1e-9)
        half_widths = self._stroke / 2 * np.interp(fractions, (0, 1), widths)[:, None]
        left, right = pixels + half_widths * across, pixels - half_widths * across
        corners = np.hstack([left[:-1], left[1:], right[1:], right[:-1]]).tolist()
        fills = _blend(colors, fractions)
        for piece, seen in enumerate((in_view[:-1] & in_view[1:]).tolist()):
            if seen:
                self._draw.polygon(corners[piece], tuple(fills[piece]))
            elif hidden_opacity:
                self._draw.polygon(corners[piece], (*fills[piece], hidden_opacity))

    def _in_view(self, pixels: Floats, depths: Floats) -> Flags:
        columns, rows = pixels.clip(0, np.subtract(self._camera.size, 1)).astype(int).T
        return np.asarray(1 / depths > self._inverse_depths[rows, columns])


def _blend(colors: Array, fractions: Floats) -> list[list[int]]:
    """For each fraction, the colour that far from the first of the two `colors` to the second."""
    return list((colors[0] + np.outer(fractions, colors[1] - colors[0])).astype(int).tolist())
