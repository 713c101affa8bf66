"""The tasks, one to a file. Start reading at `task.py`."""

from reacharm.common.errors import InputError, unknown_name
from reacharm.common.user_code import CUSTOM
from reacharm.envs.config import TaskConfig
from reacharm.envs.tasks.pick import Pick
from reacharm.envs.tasks.push import Push
from reacharm.envs.tasks.reach import Reach
from reacharm.envs.tasks.reach_down import ReachDown
from reacharm.envs.tasks.reach_pose import ReachPose
from reacharm.envs.tasks.stack import Stack
from reacharm.envs.tasks.tabletop import TabletopTask
from reacharm.envs.tasks.task import Episode, Task
from reacharm.envs.tasks.track import Track

__all__ = [
    "Episode",
    "Pick",
    "Push",
    "Reach",
    "ReachDown",
    "ReachPose",
    "Stack",
    "TabletopTask",
    "Task",
    "Track",
    "find_task",
]

TASKS: dict[str, type[Task]] = {"reach": Reach, "push": Push, "pick": Pick, "stack": Stack}
_REACH_GOALS = {"point": Reach, "pose": ReachPose, "down": ReachDown, "moving": Track}


def find_task(config: TaskConfig, own: object = None) -> type[Task]:
    """The class that `config` names, or else the user's `own`."""
    if own is not None:
        if not (isinstance(own, type) and issubclass(own, Task)):
            raise InputError(f"Your own task must be a subclass of Task, but got {own!r}.")
        return own
    if config.name.startswith(CUSTOM):
        raise InputError(
            f"The task {config.name!r} is someone's own. If you trust it, give --task FILE.py:CLASS."
        )
    if config.name not in TASKS:
        raise InputError(f"{unknown_name('task', config.name, TASKS)} Give your own as FILE.py:CLASS.")
    return _REACH_GOALS[config.goal] if config.name == "reach" else TASKS[config.name]
