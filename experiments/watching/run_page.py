"""The page of a run: things to drag, buttons, and live plots.

viser calls back on threads of its own. Those only leave a note, and `update` does the work.
"""

from collections import deque
from collections.abc import Callable
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
import viser
from matplotlib.colors import TABLEAU_COLORS

from reacharm.common.arrays import Floats
from reacharm.common.errors import InputError, printable
from reacharm.envs.tasks import Push
from reacharm.experiments.watching.drawing import ArmDrawing, Text, add_shapes, place, pose_of
from reacharm.experiments.watching.live_run import LiveRun
from reacharm.robot.description import Shape
from reacharm.robot.rendering.markers import TARGET_COLOR

LONGEST_FRAME = 0.2
"""Seconds. After a longer wait, as for a new route, the simulation does not hurry to catch up."""
REPORT_SECONDS = 0.25


class Handle:
    """Arrows by which the user moves something. While they are not held, they follow it."""

    def __init__(
        self, server: viser.ViserServer, node: str, move: Callable[[Floats], None], **style: Any
    ) -> None:
        self.move, self.held, self.moved, self.pose = move, False, False, np.eye(7)[6]
        self.arrows = server.scene.add_transform_controls(node, depth_test=False, **style)

        @self.arrows.on_update
        async def _(event: viser.TransformControlsEvent) -> None:  # async ones keep their order
            self.dragged(pose_of(self.arrows), held=event.phase != "end")

    def dragged(self, pose: Floats, held: bool) -> None:
        self.pose, self.held, self.moved = pose, held, True

    def follow(self, pose: Floats) -> None:
        if not self.held:
            place(self.arrows, pose)


class RunPage:
    def __init__(self, live: LiveRun, server: viser.ViserServer) -> None:
        self.live, gui = live, server.gui
        self._requests: deque[Callable[[], None]] = deque()
        self._owed, self._unreported, self._problem = 0.0, REPORT_SECONDS, ""
        self._before = live.view

        Text(server).show(str(live.folder), f"{live.arm.description.name} · {live.plan.config.caption}")
        self._actions = {"Step": self._step_once, "Reset": live.reset, "Shove": self._shove}
        gui.add_button_group("Arm", list(self._actions)).on_click(
            lambda event: self.request(event.target.value)
        )
        # Any, as viser's types hide that a value can be set.
        self.paused: Any = gui.add_checkbox("Pause", False)
        self.repeats: Any = gui.add_checkbox(
            "New episodes", True, hint="Reset at the time limit. A drag turns it off."
        )
        self._drawing = ArmDrawing(server, live.arm, live.task.scene)
        self._add_movables(server)
        self._status = Text(server)
        self._ago = live.period * np.arange(1 - len(live.history), 1)
        self._errors = _add_plot(gui, "Error (mm)", self._ago, ["error"], {"distr": 3})  # logarithmic
        limits = {"range": (-100, 100)}
        self._torques = _add_plot(gui, "Torque (% of limit)", self._ago, live.arm.joint_names, limits)
        self.update(0.0)

    def request(self, button: str) -> None:
        self._requests.append(self._actions[button])

    def update(self, seconds: float) -> None:
        live = self.live
        for handle in filter(None, [self.target_handle, *self.object_handles]):
            if handle.moved:
                handle.moved, self.repeats.value = False, False
                self._attempt(partial(handle.move, handle.pose))
        while self._requests:
            self._attempt(self._requests.popleft())
        self._owed += 0.0 if self.paused.value else min(seconds, LONGEST_FRAME)
        while self._owed >= live.period:
            if live.is_over and self.repeats.value:
                live.reset()
            self._owed, self._before = self._owed - live.period, live.view
            live.step()
            for handle in self.object_handles:
                if handle.held:  # or it would fall
                    handle.move(handle.pose)
        self._draw()
        self._unreported += seconds
        if self._unreported >= REPORT_SECONDS:
            self._unreported = 0.0
            self._report()

    def _attempt(self, action: Callable[[], None]) -> None:
        try:
            action()
            self._problem = ""
        except InputError as error:  # such as a target out of reach
            self._problem = str(error)
        self._before = self.live.view

    def _step_once(self) -> None:
        self.paused.value = True
        self.live.step()

    def _shove(self) -> None:
        self.repeats.value = False
        self.live.shove()

    def _add_movables(self, server: viser.ViserServer) -> None:
        task, size = self.live.task, 0.2 * self.live.arm.reach
        objects, has_orientation = task.scene.objects, task.target_size == 7
        marker = objects[0].shapes if objects else [Shape("sphere", (0.12 * size,))]
        self._target = add_shapes(server, "/target", marker, (*np.divide(TARGET_COLOR, 255), 0.5))
        self._tip = server.scene.add_frame(
            "/tip", axes_length=size / 2, axes_radius=size / 50, visible=has_orientation
        )
        self._objects = [
            add_shapes(server, f"/object{index}", each.shapes) for index, each in enumerate(objects)
        ]
        style = {"scale": size / (2 if objects else 1), "disable_rotations": not has_orientation}
        self.object_handles = [
            Handle(server, f"/object{index}_handle", partial(self.live.move_object, index), **style)
            for index in range(len(objects))
        ]
        self.target_handle = None
        if "target" in task.reset_options:  # or else it follows from the objects
            axes = (True, True, not isinstance(task, Push))
            self.target_handle = Handle(
                server, "/target_handle", self.live.move_target, active_axes=axes, **style
            )

    def _draw(self) -> None:
        """Between the last two steps, so that a slow control rate still looks smooth."""
        live, arm = self.live, self.live.arm
        q, target, objects = self._before.towards(live.view, self._owed / live.period)
        self._drawing.show(q)
        place(self._tip, np.r_[arm.forward_kinematics(q), arm.tip_orientation(q)])
        place(self._target, np.r_[target[:3], objects[0, 3:]] if len(objects) else target)
        if self.target_handle is not None:
            self.target_handle.follow(target)
        for index, pose in enumerate(objects):
            place(self._objects[index], pose)
            self.object_handles[index].follow(pose)

    def _report(self) -> None:
        live = self.live
        try:
            live.follow_training()
        except InputError as error:
            self._problem = str(error)
        errors, *torques = np.array(live.history).T
        self._errors.data = self._ago, np.maximum(1000 * errors, 0.1)
        self._torques.data = self._ago, *(100 * torque for torque in torques)
        self._status.show(
            f"Episode {live.episode}: error {1000 * live.error:.1f} mm.",
            "The arm has touched something." * live.touched,
            live.progress if live.policy else "Waiting for the run's first policy.",
            self._problem,
        )


def _add_plot(gui: viser.GuiApi, title: str, ago: Floats, names: list[str], scale: Any) -> Any:
    lines = zip(names, cycle(TABLEAU_COLORS.values()), strict=False)
    series: Any = ({"label": "s"}, *({"label": printable(name), "stroke": color} for name, color in lines))
    data = (ago, *(np.ones_like(ago) for _ in names))
    legend: Any = {"show": len(names) > 1, "live": False}
    axes: Any = ({"size": 28}, {"size": 44, "grid": {"width": 1}})
    scales: Any = {"x": {"time": False}, "y": scale}
    return gui.add_uplot(
        data, series, title=title, scales=scales, axes=axes, legend=legend, height=120, padding=(8, 12, 0, 0)
    )
