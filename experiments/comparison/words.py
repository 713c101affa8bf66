"""The task, and where each contender's settings came from, as a paper would state them."""

import inspect
import re
import tomllib
from importlib.resources import files
from pathlib import Path

from reacharm.envs.tasks import Task
from reacharm.envs.trajectories import HOLD_SECONDS
from reacharm.experiments.runs.plan import Plan

NOT_STATED = "Not stated"
_ACTIONS = {
    "torque": "each joint's torque",
    "computed-torque": "each joint's acceleration, which the arm's model turns into torques",
    "position": "a step in each servo's target",
    "tip": "the tool's velocity, which becomes targets for the servos",
}
_GUIDANCE = {
    "ik": "Its observation and reward use a joint goal from inverse kinematics.",
    "none": "It gets no joint goal.",
}


def task_in_words(plan: Plan) -> str:
    controller = plan.definition.controller()
    task, arm, config = controller.task, controller.arm, controller.config
    joints = f"{arm.joint_count - arm.grasps} joints" + " and a gripper" * arm.grasps
    inputs, outputs = controller.observation_space.shape[0], controller.control.action_size
    action = _ACTIONS[str(config.control)] + ", and last the gripper" * arm.grasps
    varied = ", ".join(config.vary.model_dump(exclude_none=True)) if config.vary else ""
    near = f"the {'object' if task.scene.objects else 'tip'} stays within {1000 * config.tolerance:g} mm"
    if config.angle_tolerance:
        near += f" and {config.angle_tolerance:g}°"
    near += " of the target"
    if type(task).conditions is not Task.conditions and not config.angle_tolerance:
        near += ", and the task's other conditions hold,"
    sentences = [
        _purpose(type(task)),
        f"The arm is {arm.description.name}, with {joints}.",
        f"Obstacles: {len(task.scene.obstacles)}." * bool(task.scene.obstacles),
        f"An episode lasts {config.episode_seconds:g} s.",
        f"At {config.rate:g} Hz, the policy observes {inputs} numbers and gives {outputs}: {action}.",
        _GUIDANCE[str(config.guidance)],
        f"These vary between episodes: {varied}." * bool(varied),
        f"It succeeds if {near} for all of the last {HOLD_SECONDS:g} s, with no forbidden contact.",
        f"Every run is scored on the same {plan.config.run.evaluation_episodes:,} episodes.",
    ]
    return " ".join(filter(None, sentences))


def tuning_of_defaults(plan: Plan) -> str:
    """The search behind an agent's settings, before any that the user changed."""
    if (preset := plan.config.run.preset) is not None:
        return f"Untuned: the preset {preset}"
    budgets = tomllib.loads((files(__package__) / "tuning_budgets.toml").read_text(encoding="utf-8"))
    stated = (budgets.get(recipe, {}).get(plan.config.agent.name) for recipe in plan.recipes)
    return next(filter(None, stated), NOT_STATED)


def tuning_of_file(path: Path) -> str:
    """`tune` says in a file's first line how many trials it ran."""
    note = re.match(r"# Trial \d+, the best of (\d+) by reacharm tune", path.read_text(encoding="utf-8-sig"))
    return f"The best of {note[1]} trials by reacharm tune, as its file says" if note else NOT_STATED


def _purpose(task: type[Task]) -> str:
    """The first sentence of the class's docstring, or else of its file's."""
    module = inspect.getmodule(task)  # a user's FILE.py:CLASS has none
    text = task.__doc__ or (module.__doc__ if module else None)
    first = re.split(r"(?<=\.)\s", " ".join((text or f"The task is {task.__name__}.").split()))[0]
    return first.replace("`", "")
