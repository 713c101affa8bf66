"""What stays still in a picture: the sky, the floor, the table and obstacles, and the shadows on them."""

from dataclasses import replace

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFilter

from reacharm.common.arrays import Array, Floats
from reacharm.robot.description import Shape
from reacharm.robot.rendering.camera_model import Box, CameraModel, silhouettes
from reacharm.robot.rendering.visual_model import OBSTACLE_COLOR, VisualModel
from reacharm.robot.scene import Scene

SKY_COLORS = np.array([(36, 46, 72), (66, 80, 112)])
"""At the top and the bottom of the picture."""
FLOOR_COLOR, GRID_COLOR, TABLE_COLOR = (126, 143, 173), (190, 204, 228), (0.72, 0.62, 0.51, 1.0)
SHADOW_COLOR, SHADOW_OPACITY = (16, 20, 34), 105
COARSENESS = 2
"""The floor and shadows have no sharp edges, so they are worked out for one pixel in this many each way."""
SLACK = 1.002
"""The ground counts as this much farther than it is, or it would hide what is drawn on it."""


class Backdrop:
    def __init__(self, camera: CameraModel, scene: Scene, height: float, solid: bool) -> None:
        """The floor is at `height` metres. Unless `solid`, it is only a grid to judge depth by."""
        self._camera, self._solid = camera, solid
        self.height = height
        """Of the ground that shadows fall on: the table, or else the floor."""
        self.picture = self._paint_floor().resize(camera.size, Image.Resampling.NEAREST)
        self.inverse_depths = np.zeros(camera.size[::-1], np.float32)
        self.inverse_depths[:] = solid / (SLACK * camera.level_depths(height))
        self._unlit = Image.new("L", camera.size)
        """Where no more shadow falls."""
        if scene.table is not None:
            self._add_table(replace(scene.table, color=scene.table.color or TABLE_COLOR))
        if shapes := [*(replace(each, color=OBSTACLE_COLOR) for each in scene.obstacles), *scene.decorations]:
            model = VisualModel([shapes], camera)
            outlines = model.outlines(np.eye(4)[None])
            self.picture = self.with_shadow(outlines)
            if shadow := self._shadow(outlines):
                self._unlit.paste(ImageChops.lighter(shadow[1], self._unlit.crop(shadow[0])), shadow[0])
            self._unlit.paste(255, mask=Image.fromarray(self._add(model)))

    def _add(self, model: VisualModel) -> Array:
        """Draw it for good, and return the pixels that it covers."""
        before = self.inverse_depths.copy()
        model.draw(np.eye(4)[None], self._camera, self.picture, self.inverse_depths)
        return np.asarray(self.inverse_depths > before)

    def _add_table(self, table: Shape) -> None:
        self.height, self._solid = float(table.origin[2, 3] + table.size[2] / 2), True
        covered = self._add(VisualModel([[table]], self._camera))
        top = abs(self.inverse_depths * self._camera.level_depths(self.height) - 1) < 1e-3
        self._unlit = _mask(~top)
        self.inverse_depths[covered] /= SLACK
        dimming = _mask(0.55 * (1 - self._glow(*self._camera.level_plane(self.height, COARSENESS))))
        dimming = ImageChops.darker(dimming.resize(self._camera.size), _mask(covered))
        self.picture.paste(SHADOW_COLOR, mask=dimming)

    def with_shadow(self, outlines: Floats) -> Image.Image:
        """A new picture, shaded by convex shapes given as points (shapes, points, 3)."""
        picture = self.picture.copy()
        if shadow := self._shadow(outlines):
            box, mask = shadow
            picture.paste(SHADOW_COLOR, box, ImageChops.subtract(mask, self._unlit.crop(box)))
        return picture

    def _shadow(self, outlines: Floats) -> tuple[Box, Image.Image] | None:
        """Where the shapes' shadow falls on the ground, and its opacity there."""
        step, camera = COARSENESS, self._camera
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

    def _glow(self, x: Array, y: Array) -> Array:
        """From 1 under the subject to 0 far from it."""
        middle_x, middle_y, _ = self._camera.center.tolist()
        squares = (x - middle_x) ** 2 + (y - middle_y) ** 2
        return np.asarray(np.exp(-squares / (1.25 * self._camera.radius) ** 2))

    def _paint_floor(self) -> Image.Image:
        x, y = self._camera.level_plane(self.height, COARSENESS)
        glow, spacing = self._glow(x, y), _round_length(self._camera.radius / 4)
        lines = np.maximum(_grid_lines(x / spacing), _grid_lines(y / spacing))
        sky = np.linspace(SKY_COLORS[0], SKY_COLORS[1], len(x))[:, None].round().astype(np.uint8)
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
