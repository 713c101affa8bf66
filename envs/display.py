"""Gymnasium's render modes. The renderer starts on first use, so an env that never renders never pays."""

from typing import Any

from reacharm.common.arrays import Array
from reacharm.common.errors import InputError, unknown_name
from reacharm.envs.tasks import Task

METADATA: dict[str, Any] = {"render_modes": ["rgb_array", "human"], "render_fps": 50}


class Display:
    def __init__(self, task: Task, mode: str | None) -> None:
        if mode is not None and mode not in METADATA["render_modes"]:
            raise InputError(unknown_name("render_mode", mode, METADATA["render_modes"]))
        self._task, self._mode = task, mode
        self._renderer: Any = None
        self._views: list[dict[str, Array]] = []

    def update(self, info: dict[str, Array]) -> None:
        """Take the info of a batch of arms. Under `human`, show the first in the window."""
        if self._mode is None:
            return
        shown = info.keys() & {"q", "target", "objects", *["object_scales"] * (self._mode == "rgb_array")}
        self._views = [{name: info[name][index].copy() for name in shown} for index in range(len(info["q"]))]
        if self._mode == "human":
            from reacharm.robot.rendering.window import Window

            task = self._task
            self._renderer = self._renderer or Window(task.arm, task.config.period, task.scene)
            self._renderer.show(**self._views[0])

    def pictures(self) -> tuple[Array, ...] | None:
        """Under `rgb_array`, an image (height, width, 3) of uint8 for each arm."""
        if self._mode != "rgb_array" or not self._views:
            return None
        from reacharm.robot.rendering.camera import Camera

        self._renderer = self._renderer or Camera(self._task.arm, scene=self._task.scene)
        return tuple(self._renderer.render(**view) for view in self._views)

    def close(self) -> None:
        if self._renderer is not None:
            self._renderer.close()
