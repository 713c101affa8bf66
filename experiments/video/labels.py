"""Lines of text in the corners of a video's frame."""

import math
from collections import Counter
from functools import lru_cache
from typing import Literal

from PIL import Image, ImageDraw, ImageFont

from reacharm.envs.trajectories import Trajectories
from reacharm.experiments.video.fonts import drawable
from reacharm.robot.rendering.camera import Frame

BRIGHT, DIM, GOOD, BAD = (240, 244, 250), (176, 188, 208), (104, 232, 156), (255, 176, 64)

Corner = Literal["top left", "top right", "bottom left"]


class Labels:
    def __init__(self, frame: Frame) -> None:
        self.picture = Image.fromarray(frame)
        self._unit = min(self.picture.width / 640, self.picture.height / 480)
        self._filled: Counter[Corner] = Counter()

    def write(self, corner: Corner, text: str, color: tuple[int, ...] = BRIGHT, small: bool = False) -> None:
        """Add a line, next to those already in that corner, and shrunk if it would not fit."""
        width, height = self.picture.size
        margin = round(16 * self._unit)
        room = width // 2 - margin if "top" in corner else width - 2 * margin
        font_size = max(14 * self._unit, 10) if small else max(24 * self._unit, 12)
        mask = _lettering(text, round(font_size), room)
        inset = margin // 2 + self._filled[corner]
        left = margin if "left" in corner else width - margin - mask.width
        top = inset if "top" in corner else height - inset - mask.height
        self.picture.paste(color, (left, top), mask)
        self._filled[corner] += mask.height


def limits_in_words(trajectories: Trajectories, tolerance: float, conjunction: str) -> str:
    """Such as "10 mm", or for a pose goal "10 mm and 5°"."""
    angle = f" {conjunction} {math.degrees(trajectories.angle_tolerance):g}°"
    return f"{1000 * tolerance:g} mm{'' if trajectories.angle is None else angle}"


@lru_cache(maxsize=256)  # most lines are the same from frame to frame
def _lettering(text: str, font_size: int, room: int) -> Image.Image:
    """One line of text as a mask, at most `room` pixels wide."""
    line, file = drawable(" ".join(text.split()))
    font = _font(file, font_size)
    ascent, descent = font.getmetrics()
    mask = Image.new("L", (int(font.getlength(line)) + 1, ascent + descent + 1))
    ImageDraw.Draw(mask).text((0, 0), line, fill=255, font=font)
    mask.thumbnail((room, mask.height))
    return mask


@lru_cache
def _font(file: str, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(file, size)
