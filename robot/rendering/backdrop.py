"""What stays still in a picture: the sky, the floor, the table and obstacles, and the shadows on them."""

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFilter

from reacharm.common.arrays import Array, Floats
from reacharm.robot.description import Shape
from reacharm.robot.rendering.camera_model import Box, CameraModel, silhouettes

SKY_COLORS = np.array([(36, 46, 72), (66, 80, 112)])
"""At the top and the bottom of the picture."""
FLOOR_COLOR, GRID_COLOR, TABLE_COLOR = (126, 143, 173), (190, 204, 228), (172, 148, 122)
SHADOW_COLOR, SHADOW_OPACITY = (16, 20, 34), 105
EMPTY_DEPTH = 0.999
"""From here on, a depth buffer's pixel shows nothing."""


class Backdrop:
    """A floor at `height` metres. Unless `solid`, it is only a grid to judge depth by, with no shadow."""

    def __init__(self, camera: CameraModel, height: float, solid: bool, coarseness: int) -> None:
        """The floor and shadows are soft, so they are worked out for one pixel in `coarseness` each way."""
        self.height = height
        """Of the ground that shadows fall on: the floor, until there is a table."""
        self._camera, self._solid, self._coarseness = camera, solid, coarseness
        self._floor_depths = camera.level_depths(height if solid else -np.inf)
        self._picture = self._paint_floor().resize(camera.size, Image.Resampling.NEAREST)
        self.depth_buffer = np.ones(camera.size[::-1], np.float32)
        self._unlit = Image.new("L", camera.size)
        """Where no more shadow falls."""

    def add_table(self, table: Shape) -> None:
        """Each ray enters the box where it has passed the near face on all three axes."""
        rotation, half = table.origin[:3, :3], np.divide(table.size, 2)
        eye = (self._camera.eye - table.origin[:3, 3]) @ rotation
        rays = np.einsum("ij,i...->j...", rotation.astype(np.float32), self._camera.rays())
        with np.errstate(divide="ignore", invalid="ignore"):
            low, high = ((side - eye).astype(np.float32)[:, None, None] / rays for side in (-half, half))
        entries = np.minimum(low, high)
        depths = entries.max(axis=0)
        seen = (depths > 0) & (depths < np.maximum(low, high).min(axis=0))
        seen &= depths < 1.001 * self._floor_depths
        top = seen & (entries[2] == depths)

        color = TABLE_COLOR if table.color is None else tuple(round(255 * part) for part in table.color[:3])
        light = np.where(top, 1, np.where(entries[0] == depths, 0.7, 0.55)).astype(np.float32)
        self.height, self._solid = float(table.origin[2, 3] + half[2]), True
        glow = self._glow(*self._ground(self._coarseness))
        light *= 0.45 + 0.55 * np.asarray(Image.fromarray(glow).resize(self._camera.size, 0))
        self._picture.paste(SHADOW_COLOR, mask=Image.fromarray(seen))
        self._picture.paste(color, mask=_mask(light * seen))
        # A little too far, or it would hide what is drawn on it.
        self.depth_buffer[seen] = self._camera.depth_buffer_value(1.002 * depths[seen])
        self._unlit = _mask(~top)

    def add_obstacles(self, outlines: Floats, colors: Array, depths: Array) -> None:
        """From their outlines, and a photograph of the whole picture. The floor hides what is sunk in it."""
        floor = self._camera.depth_buffer_value(self._floor_depths).clip(max=EMPTY_DEPTH)
        seen = depths < np.minimum(floor, self.depth_buffer)
        self.depth_buffer[seen] = depths[seen]
        self._picture = self.with_shadow(outlines)
        self._picture.paste(Image.fromarray(colors), mask=Image.fromarray(seen))
        if shadow := self._shadow(outlines):
            self._unlit.paste(ImageChops.lighter(shadow[1], self._unlit.crop(shadow[0])), shadow[0])
        self._unlit.paste(255, mask=Image.fromarray(seen))

    def with_shadow(self, outlines: Floats) -> Image.Image:
        """A new picture, shaded by convex shapes given as points (shapes, points, 3)."""
        picture = self._picture.copy()
        if shadow := self._shadow(outlines):
            box, mask = shadow
            picture.paste(SHADOW_COLOR, box, ImageChops.subtract(mask, self._unlit.crop(box)))
        return picture

    def _shadow(self, outlines: Floats) -> tuple[Box, Image.Image] | None:
        """Where the shapes' shadow falls on the ground, and its opacity there."""
        step, camera = self._coarseness, self._camera
        above = np.maximum(outlines, (-np.inf, -np.inf, self.height))
        pixels, _ = camera.project(above - (above[..., 2:] - self.height) * camera.toward_light)
        softness = min(camera.size) / 200
        box = camera.box_around(pixels, 3 * softness)
        if box is None or not self._solid:
            return None

        size = box[2] - box[0], box[3] - box[1]
        mask = Image.new("L", (size[0] // step + 1, size[1] // step + 1))
        draw = ImageDraw.Draw(mask)
        for polygon in silhouettes((pixels - box[:2]) / step):
            draw.polygon(polygon.ravel().tolist(), fill=SHADOW_OPACITY)
        mask = mask.filter(ImageFilter.GaussianBlur(softness / step))
        return box, mask.resize(size, Image.Resampling.NEAREST, (0, 0, size[0] / step, size[1] / step))

    def _ground(self, step: int) -> Array:
        """x and y (2, rows, columns) of the ground at one pixel in `step` each way."""
        camera = self._camera
        away = camera.level_depths(self.height, step) * camera.rays(step)[:2]
        return np.asarray(camera.eye[:2, None, None] + away, np.float32)

    def _glow(self, x: Array, y: Array) -> Array:
        """From 1 under the subject to 0 far from it."""
        middle_x, middle_y, _ = self._camera.center.tolist()
        return np.exp(-((x - middle_x) ** 2 + (y - middle_y) ** 2) / (1.25 * self._camera.radius) ** 2)

    def _paint_floor(self) -> Image.Image:
        x, y = self._ground(self._coarseness)
        glow, spacing = self._glow(x, y), _round_length(self._camera.radius / 4)
        lines = np.maximum(_grid_lines(x / spacing), _grid_lines(y / spacing))
        sky = np.linspace(*SKY_COLORS, len(x))[:, None].round().astype(np.uint8)
        picture = Image.fromarray(sky).resize(x.shape[::-1])
        picture.paste(FLOOR_COLOR, mask=_mask(glow * self._solid))
        picture.paste(GRID_COLOR, mask=_mask(0.3 * glow * lines))
        return picture


def _mask(opacity: Array) -> Image.Image:
    return Image.fromarray((255 * opacity).astype(np.uint8))


def _round_length(length: float) -> float:
    """The nearest of 1, 2 or 5 times a power of ten."""
    choices = 10 ** np.floor(np.log10(length)) * np.array([1, 2, 5, 10])
    return float(choices[np.argmin(abs(np.log(choices / length)))])


def _grid_lines(cells: Array) -> Array:
    """How much of each pixel is covered by thin lines drawn where `cells` (height, width) is whole."""
    cells_per_pixel = np.hypot(*np.gradient(cells)) + 1e-12
    return np.asarray((1 - abs(cells - cells.round()) / cells_per_pixel).clip(min=0))
