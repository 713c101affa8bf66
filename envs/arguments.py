"""The keyword arguments of `gymnasium.make`, which are the settings of `[arm]` and `[task]` side by side."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from reacharm.common.errors import InputError, unknown_name
from reacharm.common.user_code import load_code, name_of
from reacharm.envs.config import TaskConfig
from reacharm.envs.controller import Controller
from reacharm.envs.rewards import Reward
from reacharm.envs.scaling import check_can_hold, slowed
from reacharm.envs.tasks import Task, find_task
from reacharm.robot.arm import Arm
from reacharm.robot.config import ArmConfig
from reacharm.robot.loading import load_arm, open_arm
from reacharm.robot.loading.pipeline import gripper_mode
from reacharm.robot.loading.storage import NOTES_FILE


class Definition(NamedTuple):
    """All that an env is made from. It can be sent to another process."""

    arm: Arm
    config: TaskConfig
    task: type[Task]
    reward: Reward | None = None
    """The user's own, in place of the one that `config` names."""
    is_goal_env: bool = False
    """Whether observations are a goal env's dictionaries."""
    simulated_arm: Arm | None = None
    """What is simulated in place of `arm`, which stays the controller's model."""

    def controller(self, count: int = 1) -> Controller:
        return Controller(self.task(self.arm, self.config, count))

    def changed(self, **settings: Any) -> Definition:
        return self._replace(config=self.task.fit(self.config.model_copy(update=settings), self.arm))


def define(arm: Arm | dict[str, Any], config: TaskConfig, task: object = None) -> Definition:
    """From a loaded arm or the settings of one. `task` is the user's own class, if any."""
    kind = find_task(config, task)
    arm = _if_suited(arm, kind) if isinstance(arm, Arm) else arm_for(kind, config, arm)
    check_can_hold(config := kind.fit(config, slowed(arm, config)), arm)
    return Definition(arm, config, kind)


def arm_for(kind: type[Task], config: TaskConfig, settings: dict[str, Any]) -> Arm:
    """From the settings of `[arm]`, with its gripper as the task needs it."""
    parsed = ArmConfig.parse({"urdf": kind.default_arm} | settings)
    if folder := run_named_by(parsed):
        return _if_suited(open_arm(folder), kind)
    return load_arm(parsed, kind.gripper, config.size if config.object_size else None)


def _if_suited(arm: Arm, kind: type[Task]) -> Arm:
    if (mode := gripper_mode(arm)) != kind.gripper:
        raise InputError(
            f"This arm was prepared with its gripper {mode}, and this task needs it {kind.gripper}. "
            f"Give its URDF, or load the arm with gripper={kind.gripper!r}."
        )
    return arm


def run_named_by(arm: ArmConfig) -> Path | None:
    """`urdf` may be a run's folder, for the arm that is saved in it."""
    if not Path(arm.urdf, NOTES_FILE).exists():
        return None
    for setting in sorted(arm.model_dump(exclude_defaults=True).keys() - {"urdf"}):
        raise InputError(f"The arm in {arm.urdf} is prepared already, so {setting} would be ignored.")
    return Path(arm.urdf)


def read_arguments(settings: dict[str, Any]) -> Definition:
    """`arm` may be a loaded `Arm`, `task` a class and `reward` a function, or each of those FILE.py:NAME."""
    if "definition" in settings:
        return Definition(*settings["definition"])
    settings = {name: os.fspath(v) if isinstance(v, os.PathLike) else v for name, v in settings.items()}
    arm = settings.pop("arm", None)
    if arm is not None and not isinstance(arm, Arm):
        raise InputError(f"arm takes a loaded Arm; for a name or a file, use urdf={arm!r}.")
    valid = ["task", *TaskConfig.model_fields, *([] if arm else ArmConfig.model_fields)]
    for name in sorted(settings.keys() - valid):
        raise InputError(unknown_name("option", name, valid))
    own = {name: code for name in ("task", "reward") if callable(code := load_code(settings.get(name)))}
    settings |= {name: name_of(code) for name, code in own.items()}
    settings |= {"name": settings["task"]} if "task" in settings else {}
    config = TaskConfig.parse(TaskConfig.known(settings))
    return define(arm or ArmConfig.known(settings), config, own.get("task"))._replace(
        reward=own.get("reward")
    )
