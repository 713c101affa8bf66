"""Measuring the fingertips: how far apart they are, where their middle is, and how far out they end."""

import numpy as np

from reacharm.common.arrays import Floats
from reacharm.robot.loading.fingers import Fingers, Hand

PAD_SHARE = 0.25
"""The part of a finger's length, at its end, that grips."""
WIDEST_TURN = np.radians(60)
"""Fingertips at a wider angle to each other would squeeze an object out, so the opening ends there."""
STEPS = 41


class Pads:
    """Its arrays have a row for each of `shares`, which run from closed to open as in `Fingers.at`."""

    def __init__(self, hand: Hand, fingers: Fingers) -> None:
        self._hand, self._fingers = hand, fingers
        self._corners = [self._pad_corners(side) for side in fingers.sides]
        shares = np.linspace(0, 1, STEPS)
        turns = np.unwrap([self._turn(share) for share in shares])
        gaps = np.array([self._measure(share)[0] for share in shares])
        # Past the point where the fingers meet, they stop each other.
        last_shut = max(np.flatnonzero(gaps[: gaps.argmax()] <= 0), default=0)
        first = np.interp(0, gaps[last_shut : last_shut + 2], shares[last_shut : last_shut + 2])
        facing = abs(turns - turns[last_shut]) <= WIDEST_TURN
        last = shares[np.where(facing & (shares >= first), gaps, -np.inf).argmax()]
        self.shares = np.linspace(first, last, 9)
        gaps, self.middles, self.ends = np.array([self._measure(share) for share in self.shares]).T
        self.gaps = gaps.clip(0).round(6)
        across = np.cross(fingers.closing, fingers.approach)
        self._widths = [self._placed(corners, first) @ across for corners in self._corners]
        self._across = across

    @property
    def can_grip(self) -> bool:
        """Whether the two sides face each other, and close most of the way."""
        overlap = min(map(np.max, self._widths)) > max(map(np.min, self._widths))
        return bool(overlap and self.gaps[-1] > 2 * self.gaps[0] + 1e-3)

    def point(self, gap: float, depth: float) -> Floats:
        """The middle (3,) of a `gap`, `depth` metres in from the furthest that the fingertips get."""
        sideways = (min(map(np.max, self._widths)) + max(map(np.min, self._widths))) / 2
        middle, end = np.interp(gap, self.gaps, self.middles), self.ends.max()
        fingers = self._fingers
        return np.asarray(
            sideways * self._across + middle * fingers.closing + (end - depth) * fingers.approach
        )

    def _pad_corners(self, side: list[str]) -> dict[str, Floats]:
        """The corners of the outermost part of a side, in each body's own frame."""
        hand, shut, approach = self._hand, self._fingers.at(0), self._fingers.approach

        def heights(body: str, points: Floats) -> Floats:
            return np.asarray(hand.place(body, points, shut) @ approach)

        def extent(bodies: list[str]) -> Floats:
            return np.concatenate([heights(body, piece) for body in bodies for piece in hand.pieces[body]])

        moving = [body for bodies in self._fingers.sides for body in bodies if body != hand.body]
        level = extent(side).max() - PAD_SHARE * np.ptp(extent(moving))
        pads = {
            body: np.concatenate(
                [_beyond(piece, heights(body, piece) - level) for piece in hand.pieces[body]]
            )
            for body in side
        }
        return {body: corners for body, corners in pads.items() if len(corners)}

    def _placed(self, corners: dict[str, Floats], share: float) -> Floats:
        positions = self._fingers.at(share)
        return np.concatenate([self._hand.place(body, points, positions) for body, points in corners.items()])

    def _measure(self, share: float) -> tuple[float, float, float]:
        """The gap and its middle along the closing axis, and the fingers' end along the approach."""
        lower, upper = (self._placed(corners, share) for corners in self._corners)
        low, high = (lower @ self._fingers.closing).max(), (upper @ self._fingers.closing).min()
        return high - low, (low + high) / 2, (np.vstack([lower, upper]) @ self._fingers.approach).max()

    def _turn(self, share: float) -> float:
        """Radians by which one pad has turned against the other since they were shut."""
        fingers, angles = self._fingers, []
        for corners in self._corners:
            body = list(corners)[-1] if len(corners) == 1 else self._hand.far_end(list(corners))[0]
            shut, now = (self._hand.pose(body, fingers.at(at))[:3, :3] for at in (0, share))
            pointing = now @ shut.T @ fingers.approach
            angles.append(np.arctan2(pointing @ fingers.closing, pointing @ fingers.approach))
        return float(angles[1] - angles[0])


def _beyond(corners: Floats, heights: Floats) -> Floats:
    """Points whose hull is the part of the hull of `corners` (n, 3) in which `heights` (n,) is positive."""
    out = heights > 0
    shares = heights[out, None] / (heights[out, None] - heights[None, ~out])
    crossings = corners[out, None] + shares[..., None] * (corners[None, ~out] - corners[out, None])
    return np.vstack([corners[out], crossings.reshape(-1, 3)])
