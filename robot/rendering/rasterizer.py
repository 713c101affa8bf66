"""Triangles into pixels, row by row with a depth buffer. PyBullet's renderer takes several times as long.

Depth is kept as its inverse, which changes evenly across a triangle's picture, and is 0 where nothing is.
"""

import numpy as np

from reacharm.common.arrays import Array, Floats


def rasterize(vertices: Floats, faces: Array, inverse_depths: Array) -> tuple[Array, Array]:
    """Draw into the buffer `inverse_depths` (height, width). Returns the flat indices and values drawn.

    The rows of `vertices` (4, n) are x and y in pixels, inverse depth, and a value to interpolate.
    `faces` (3, m) are seen from the side on which their corners run anticlockwise.
    """
    height, width = inverse_depths.shape
    x, y = vertices[:2].astype(np.float32).take(faces, axis=1)
    facing = (x[1] - x[0]) * (y[2] - y[0]) < (x[2] - x[0]) * (y[1] - y[0])
    # Many of a fine mesh's faces lie between the centres of two rows or two columns.
    seen = facing & (np.ptp(x.round(), axis=0) > 0) & (np.ptp(y.round(), axis=0) > 0)
    faces = faces.compress(seen, axis=1)
    downwards = np.take_along_axis(faces, vertices[1].take(faces).argsort(axis=0, kind="stable"), axis=0)
    top, middle, bottom = vertices[[1, 0, 2, 3]].take(downwards, axis=1).swapaxes(0, 1)

    # A level cut through its middle corner leaves two halves, each with one left and one right edge.
    across = top + (bottom - top) * ((middle[0] - top[0]) / (bottom[0] - top[0]))
    on_the_left = middle[1] < across[1]
    left, right = np.where(on_the_left, middle, across), np.where(on_the_left, across, middle)
    cut = np.vstack([middle[:1], left[1:], right[1:]])
    top, bottom = (np.vstack([corner, corner[1:]]) for corner in (top, bottom))
    _, rows, spans = _scan(np.hstack([top, cut]), np.hstack([cut, bottom]), height)

    left, right = np.split(spans.astype(np.float32), 2)
    span, columns, (depths, values) = _scan(left, right, width)
    pixels = (rows * width).take(span) + columns
    np.maximum.at(inverse_depths.reshape(-1, copy=False), pixels, depths)
    nearest = depths == inverse_depths.take(pixels)
    return pixels[nearest], values[nearest]


def _scan(start: Array, end: Array, size: int) -> tuple[Array, Array, Array]:
    """Step along lines whose ends (k, lines) are a coordinate, and then values to interpolate.

    For each of `size` pixel centres that a line passes, returns the line, the pixel and values (k - 1, n).
    """
    first, stop = (np.ceil(side[0] - 0.5).clip(0, size) for side in (start, end))
    counts = (stop - first).clip(min=0).astype(int)
    slopes = (end[1:] - start[1:]) / (end[0] - start[0]).clip(min=1e-9)
    line = np.repeat(np.arange(len(counts)), counts)
    pixels = np.arange(len(line)) + (first.astype(int) - counts.cumsum() + counts).take(line)
    values = slopes.take(line, axis=1)
    values *= pixels.astype(values.dtype) - (start[0] - 0.5).take(line)
    values += start[1:].take(line, axis=1)
    return line, pixels, values
