"""The `obstacles` setting, and the bundled scenes."""

import math
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from reacharm.common.errors import unknown_name
from reacharm.common.settings import Settings
from reacharm.robot.description import Shape

MAX_OBSTACLES = 64
_Metres = Annotated[float, Field(ge=-100, le=100)]
_Size = Annotated[float, Field(ge=0.001, le=100)]

SCENES: dict[str, list[dict[str, Any]]] = {
    # Sized for arm3: three posts that it cannot swing past when stretched out, and a ball that it must duck.
    "posts": [
        {"box": [0.08, 0.08, 0.8], "center": [0.36, 0.0, 0.4]},
        {"box": [0.08, 0.08, 0.8], "center": [-0.18, 0.31, 0.4]},
        {"box": [0.08, 0.08, 0.8], "center": [-0.18, -0.31, 0.4]},
        {"sphere": 0.15, "center": [0.0, 0.0, 1.1]},
    ]
}


class Obstacle(Settings):
    """A box or a sphere, in metres in the base's frame."""

    center: tuple[_Metres, _Metres, _Metres]
    box: tuple[_Size, _Size, _Size] | None = None
    """The full lengths of its sides."""
    sphere: _Size | None = None
    """Its radius."""
    yaw: float = 0.0
    """Degrees by which it is turned about the vertical."""

    @model_validator(mode="after")
    def _has_one_shape(self) -> Self:
        if (self.box is None) == (self.sphere is None):
            raise ValueError("Give either box = [x, y, z] or sphere = radius.")
        return self

    @property
    def shape(self) -> Shape:
        origin, cosine, sine = np.eye(4), math.cos(math.radians(self.yaw)), math.sin(math.radians(self.yaw))
        origin[:2, :2], origin[:3, 3] = [[cosine, -sine], [sine, cosine]], self.center
        return (
            Shape("sphere", (self.sphere,), origin) if self.sphere else Shape("box", self.box or (), origin)
        )


def _look_up_scene(value: Any) -> Any:
    if isinstance(value, str) and value not in SCENES:
        raise ValueError(f"{unknown_name('scene', value, SCENES)} Your own go in a config file.")
    if isinstance(value, list | tuple) and len(value) > MAX_OBSTACLES:
        raise ValueError(f"There can be at most {MAX_OBSTACLES}, but got {len(value):,}.")
    return SCENES[value] if isinstance(value, str) else value


Obstacles = Annotated[tuple[Obstacle, ...], BeforeValidator(_look_up_scene)]
