"""The fastest that an env could be: its PyBullet calls, with their arguments ready and nothing in between.

The calls are recorded, so they cannot drift from what `Simulator.step` does. The collision checks of
resets and inverse kinematics are left out, and so count against the env.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any
from unittest.mock import patch

from reacharm.robot import simulator
from reacharm.robot.simulator.bullet import pybullet

Call = Callable[[], object]


class _Recorder:
    """Stands in for the module `pybullet`."""

    def __init__(self) -> None:
        self.calls: list[Call] = []

    def __getattr__(self, name: str) -> Any:
        original = getattr(pybullet, name)
        setattr(self, name, partial(self._record, original) if callable(original) else original)
        return getattr(self, name)

    def _record(self, function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        self.calls.append(partial(function, *arguments, **keywords))
        return function(*arguments, **keywords)


def record_physics(work: Call) -> list[Call]:
    """Every PyBullet call that `Simulator.step` makes during `work`. Replay them before it closes."""
    recorder, step = _Recorder(), simulator.Simulator.step

    def recorded_step(*arguments: Any) -> Any:
        with patch.object(simulator, "pybullet", recorder):
            return step(*arguments)

    with patch.object(simulator.Simulator, "step", recorded_step):
        work()
    return recorder.calls


def replay(calls: Iterable[Call]) -> None:
    for call in calls:
        call()
