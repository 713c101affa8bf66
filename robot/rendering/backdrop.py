"""What lies behind the arm in a picture: the background, the floor, obstacles and shadows."""

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFilter

from reacharm.common.arrays import Array, Floats
from reacharm.robot.rendering.camera_model import Box, Lens

SKY_COLORS = np.array([(36, 46, 72), (66, 80, 112)])
"""At the top and the bottom of the picture."""
FLOOR_COLOR = (126, 143, 173)
GRID_COLOR = (190, 204, 228)
SHADOW_COLOR = (16, 20, 34)
SHADOW_OPACITY = 105
EMPTY_DEPTH = 0.999
"""From here on, a depth buffer's pixel shows nothing."""


class Stage:
    """A floor at `height` metres. Unless `solid`, it is only a grid to judge depth by, with no shadow."""

    def __init__(self, lens: Lens, height: float, solid: bool, coarseness: int) -> None:
        """Nothing here has a sharp edge, so it is worked out for one pixel in `coarseness` each way."""
        self.height = height
        self._lens, self._solid, self._coarseness = lens, solid, coarseness
        # Over the viewer's left shoulder, so that the side in view is lit from any yaw.
        right = lens.axes[0]
        self.toward_light: Floats = np.array([0, 0, 1]) - 0.35 * right + 0.4 * np.cross(right, [0, 0, 1])
        self._backdrop = self._paint_backdrop().resize(lens.size, Image.Resampling.NEAREST)
        self.depth_buffer = np.ones(lens.size[::-1], np.float32)
        """How far away the obstacles are at each pixel, and 1 where there is none."""
        self._unlit: Image.Image | None = None

    def place(self, outlines: Floats, colors: Array, depths: Array) -> None:
        """Add the obstacles for good, from their outlines and a photograph of the whole picture."""
        rows, columns = np.nonzero(depths < EMPTY_DEPTH)
        if self._solid:  # the floor hides what is sunk into it
            rays = self._lens.rays(np.column_stack([columns, rows]) + 0.5)
            above = depths[rows, columns] < self._lens.depth_buffer_value(self._floor_depths(rays))
            rows, columns = rows[above], columns[above]
        self.depth_buffer[rows, columns] = depths[rows, columns]
        covered = Image.fromarray(self.depth_buffer < EMPTY_DEPTH)

        outlines = np.maximum(outlines, (-np.inf, -np.inf, self.height))
        self._backdrop = self.with_shadow(outlines)
        self._backdrop.paste(Image.fromarray(colors), mask=covered)
        # The arm's shadow on the floor must neither cover an obstacle nor darken its shadow further.
        self._unlit = Image.new("L", self._lens.size)
        if shadow := self._shadow(outlines):
            self._unlit.paste(shadow[1], shadow[0])
        self._unlit.paste(255, mask=covered)

    def with_shadow(self, outlines: Floats) -> Image.Image:
        """A new picture of the stage, shaded by convex shapes given as points (shapes, points, 3)."""
        picture = self._backdrop.copy()
        if shadow := self._shadow(outlines):
            box, mask = shadow
            if self._unlit is not None:
                mask = ImageChops.subtract(mask, self._unlit.crop(box))
            picture.paste(SHADOW_COLOR, box, mask)
        return picture

    def _shadow(self, outlines: Floats) -> tuple[Box, Image.Image] | None:
        """Where the shapes' shadow falls on the floor, and its opacity there."""
        step = self._coarseness
        heights = (outlines[..., 2:] - self.height).clip(min=0)
        pixels, _ = self._lens.project(outlines - heights * self.toward_light)
        softness = min(self._lens.size) / 200
        box = self._lens.box_around(pixels, 3 * softness)
        if box is None or not self._solid:
            return None

        size = box[2] - box[0], box[3] - box[1]
        mask = Image.new("L", (size[0] // step + 1, size[1] // step + 1))
        draw = ImageDraw.Draw(mask)
        for polygon in _convex_polygons((pixels - box[:2]) / step):
            draw.polygon(polygon.ravel().tolist(), fill=SHADOW_OPACITY)
        mask = mask.filter(ImageFilter.GaussianBlur(softness / step))
        return box, mask.resize(size, Image.Resampling.NEAREST, (0, 0, size[0] / step, size[1] / step))

    def _floor_depths(self, rays: Floats) -> Floats:
        # Rays that miss the floor are taken to meet it very far away, where it has faded out.
        return np.asarray((self._lens.eye[2] - self.height) / (-rays[..., 2]).clip(min=1e-6))

    def _paint_backdrop(self) -> Image.Image:
        lens, step = self._lens, self._coarseness
        columns, rows = (np.arange(step / 2, side, step) for side in lens.size)
        rays = lens.rays(np.stack(np.meshgrid(columns, rows), axis=-1))
        depths = self._floor_depths(rays)
        x, y = (lens.eye[axis] + depths * rays[..., axis] for axis in (0, 1))
        glow = np.exp(-(((x - lens.center[0]) ** 2 + (y - lens.center[1]) ** 2) / (1.25 * lens.radius) ** 2))

        spacing = _round_length(lens.radius / 4)
        lines = np.maximum(_grid_lines(x / spacing), _grid_lines(y / spacing))
        sky = SKY_COLORS[0] + np.outer(rows / lens.size[1], SKY_COLORS[1] - SKY_COLORS[0])
        picture = Image.fromarray(sky[:, None].round().astype(np.uint8)).resize((len(columns), len(rows)))
        for color, opacity in (FLOOR_COLOR, glow * self._solid), (GRID_COLOR, 0.3 * glow * lines):
            picture.paste(color, mask=Image.fromarray((255 * opacity).astype(np.uint8)))
        return picture


def _round_length(length: float) -> float:
    """The nearest of 1, 2 or 5 times a power of ten."""
    choices = 10 ** np.floor(np.log10(length)) * np.array([1, 2, 5, 10])
    return float(choices[np.argmin(abs(np.log(choices / length)))])


def _grid_lines(cells: Floats) -> Floats:
    """How much of each pixel is covered by thin lines drawn where `cells` (height, width) is whole."""
    cells_per_pixel = np.hypot(*np.gradient(cells)) + 1e-12
    return np.asarray((1 - abs(cells - cells.round()) / cells_per_pixel).clip(min=0))


def _convex_polygons(points: Floats) -> Floats:
    """Corners (shapes, 48, 2), in order, around points (shapes, n, 2): the outermost in each direction."""
    angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    outermost = np.argmax(np.column_stack([np.cos(angles), np.sin(angles)]) @ points.swapaxes(1, 2), axis=2)
    return np.take_along_axis(points, outermost[..., None], axis=1)
