"""RRT-Connect (Kuffner and LaValle, 2000) with shortcutting. It knows nothing of arms."""

from collections.abc import Callable, Iterable

import numpy as np

from reacharm.common.arrays import Floats

IsClear = Callable[[Floats, Floats], bool]
"""Whether the straight line between two points is free."""

_SHORTCUTS = 24


class _Tree:
    def __init__(self, roots: Floats) -> None:
        self.points, self._parents = roots, [-1] * len(roots)

    def grow(self, towards: Floats, step: float, is_clear: IsClear) -> bool:
        """Add a point up to `step` from the nearest one, if the way there is free."""
        distances = np.linalg.norm(self.points - towards, axis=1)
        parent = int(distances.argmin())
        start = self.points[parent]
        end = start + (towards - start) * min(step / (distances[parent] + 1e-12), 1.0)
        if grew := is_clear(start, end):
            self.points = np.vstack([self.points, end])
            self._parents.append(parent)
        return grew

    def newest_branch(self) -> list[Floats]:
        """From the newest point back to its root."""
        branch, index = [], len(self.points) - 1
        while index >= 0:
            branch.append(self.points[index])
            index = self._parents[index]
        return branch


def connect(
    start: Floats, goals: Floats, samples: Iterable[Floats], is_clear: IsClear
) -> list[Floats] | None:
    """A path from `start` to one of `goals` (n, size), or None if the random `samples` run out first.

    A tree grows from each end in turn, and the other tree tries to reach its new point.
    """
    trees = _Tree(start[None]), _Tree(goals)
    for turn, sample in enumerate(samples):
        growing, other = trees[turn % 2], trees[1 - turn % 2]
        # Long steps cross open space, and short ones find the way out of a corner.
        if growing.grow(sample, 0.6 / 4 ** (turn % 3), is_clear) and other.grow(
            growing.points[-1], np.inf, is_clear
        ):
            return trees[0].newest_branch()[::-1] + trees[1].newest_branch()[1:]
    return None


def shorten(path: list[Floats], is_clear: IsClear, random: np.random.Generator) -> list[Floats]:
    """Cut across between random places on the path, and keep only the corners that are needed."""
    path = _without_needless_corners(path, is_clear)
    for _ in range(_SHORTCUTS if len(path) > 2 else 0):
        first, last = np.sort(random.choice(len(path) - 1, 2, replace=False))
        a, b = (path[leg] + random.random() * (path[leg + 1] - path[leg]) for leg in (first, last))
        if is_clear(a, b):
            path = [*path[: first + 1], a, b, *path[last + 1 :]]
    return _without_needless_corners(path, is_clear)


def _without_needless_corners(path: list[Floats], is_clear: IsClear) -> list[Floats]:
    kept = [0]
    while (here := kept[-1]) < len(path) - 1:
        in_sight = (
            there for there in range(len(path) - 1, here + 1, -1) if is_clear(path[here], path[there])
        )
        kept.append(next(in_sight, here + 1))
    return [path[index] for index in kept]
