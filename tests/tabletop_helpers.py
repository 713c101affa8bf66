"""The Panda at its table. Loading it and fitting the table take seconds, so each is done once."""

from functools import cache

import gymnasium
import numpy as np

from reacharm.envs.arguments import read_arguments
from reacharm.envs.controls import Tip
from reacharm.envs.trajectories import Trajectories
from reacharm.envs.vector import ArmVectorEnv

TASKS = ("push", "pick", "stack")


@cache
def panda(task):
    arm = {"arm": panda("pick").arm} if task == "stack" else {"urdf": "panda"}
    return read_arguments({"task": task, **arm})


def fitted(task):
    """Settings with which the table is not fitted again."""
    names = {"scales", "episode_seconds", "rate", "tolerance"}
    return panda(task).config.model_dump(include=names)


def make(task, kind="", **settings):
    return gymnasium.make(
        f"reacharm.envs:{task.title()}{kind}-v0", arm=panda(task).arm, **fitted(task) | settings
    )


def envs_of(task, count, **changes):
    definition = panda(task).changed(terminate_on_success=False, **changes)
    return ArmVectorEnv(count, definition=definition)


def play_script(envs, tamper=lambda action: action):
    """Whole episodes under the task's script."""
    controller = envs.controller
    script, (observations, info) = controller.task.script(controller.task), envs.reset(seed=0)
    assert isinstance(controller.control, Tip)
    infos = [info]
    for _ in range(envs.config.step_limit):
        action = controller.control.action_for(*script.move(controller.base_blocks_of(observations)))
        observations, _, _, _, info = envs.step(tamper(action).astype(np.float32))
        infos.append(info)
    envs.close()
    return Trajectories.of(infos, envs.config)
