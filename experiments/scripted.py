"""`classical` for a task that brings a script. It sees the learners' observation, and has their actions."""

import numpy as np

from reacharm.agents.agent import Setup
from reacharm.common.arrays import Array
from reacharm.common.errors import InputError
from reacharm.envs.controller import turned
from reacharm.envs.controls import Tip
from reacharm.experiments.classical import Unlearned
from reacharm.experiments.runs.plan import Plan


class Scripted(Unlearned):
    def __init__(self, plan: Plan, setup: Setup) -> None:
        super().__init__(plan.config.agent, setup)
        self._controller = controller = plan.definition.controller()
        if not isinstance(controller.control, Tip):
            raise InputError(
                f"classical steers the tip in {controller.config.name}, so it needs --control tip."
            )
        script = controller.task.script
        assert script is not None
        for name in sorted(set(script.reads) - controller.layout.keys()):
            raise InputError(f"classical reads {name}, which this task's observation lacks.")
        self._control, self._script = controller.control, script(controller.task)

    def reset(self) -> None:
        self._script.reset()

    def act(self, observations: Array) -> Array:
        controller = self._controller
        blocks = controller.base_blocks_of(observations)
        action = self._control.action_for(*self._script.move(blocks))
        return np.asarray(
            turned(action, blocks["heading"], back=True) if controller.turns else action, np.float32
        )
