"""The keyword arguments of `gymnasium.make`, which are the settings of `[arm]` and `[task]` side by side."""

import os
from typing import Any

from reacharm.common.errors import InputError, unknown_name
from reacharm.common.user_code import name_of
from reacharm.envs.config import TaskConfig
from reacharm.envs.rewards import Reward
from reacharm.envs.scaling import check_can_hold, fit_task
from reacharm.robot.arm import Arm
from reacharm.robot.config import ArmConfig
from reacharm.robot.loading import load_arm


def read_arguments(settings: dict[str, Any]) -> tuple[Arm, TaskConfig, Reward | None]:
    """`arm` may be a loaded `Arm` in place of its settings, and `reward` a function in place of a name."""
    settings = dict(settings)
    arm: Arm | None = settings.pop("arm", None)
    if arm is not None and not isinstance(arm, Arm):
        raise InputError(f"arm takes a loaded Arm; for a name or a file, use urdf={arm!r}.")
    valid = [*TaskConfig.model_fields, *([] if arm else ArmConfig.model_fields)]
    for name in settings:
        if name not in valid:
            raise InputError(unknown_name("option", name, valid))
    reward = settings["reward"] if callable(settings.get("reward")) else None
    if reward is not None:
        settings["reward"] = name_of(reward)
    if isinstance(settings.get("urdf"), os.PathLike):
        settings["urdf"] = os.fspath(settings["urdf"])
    task = TaskConfig.parse({key: settings.pop(key) for key in TaskConfig.model_fields if key in settings})
    if arm is not None:
        return arm, fit_task(task, arm), reward
    arm = load_arm(ArmConfig.parse(settings))
    check_can_hold(task := fit_task(task, arm), arm)
    return arm, task, reward
