"""Gymnasium's render modes. The renderer starts on first use, so an env that never renders never pays."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from reacharm.common.arrays import Array, Floats
from reacharm.common.errors import InputError, unknown_name
from reacharm.envs.config import PERIOD
from reacharm.envs.obstacles import Obstacle
from reacharm.robot.arm import Arm
from reacharm.robot.scene import Scene

if TYPE_CHECKING:
    from reacharm.robot.rendering.camera import Camera
    from reacharm.robot.rendering.window import Window

METADATA: dict[str, Any] = {"render_modes": ["rgb_array", "human"], "render_fps": round(1 / PERIOD)}


class Display:
    def __init__(self, arm: Arm, mode: str | None, obstacles: Sequence[Obstacle]) -> None:
        if mode is not None and mode not in METADATA["render_modes"]:
            raise InputError(unknown_name("render_mode", mode, METADATA["render_modes"]))
        self._arm, self._mode = arm, mode
        self._scene = Scene(tuple(obstacle.shape for obstacle in obstacles))
        self._camera: Camera | None = None
        self._window: Window | None = None

    def picture(self, q: Floats, target: Floats) -> Array | None:
        """Under `rgb_array`, an image (height, width, 3) of uint8."""
        if self._mode != "rgb_array":
            return None
        if self._camera is None:
            from reacharm.robot.rendering.camera import Camera

            self._camera = Camera(self._arm, scene=self._scene)
        return self._camera.render(q, target)

    def update(self, q: Floats, target: Floats) -> None:
        """Under `human`, show this pose in the window."""
        if self._mode != "human":
            return
        if self._window is None:
            from reacharm.robot.rendering.window import Window

            self._window = Window(self._arm, PERIOD, self._scene)
        self._window.show(q, target)

    def close(self) -> None:
        for renderer in (self._camera, self._window):
            if renderer is not None:
                renderer.close()
