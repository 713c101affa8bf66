"""Settings that follow from the arm and the task, and named recipes."""

from typing import Any

from reacharm.agents.baselines.config import SB3DDPGConfig, SB3SACConfig
from reacharm.agents.config import AgentConfig, DDPGConfig, OffPolicyConfig, QLearningConfig
from reacharm.common.errors import InputError
from reacharm.common.processor import favours_onednn
from reacharm.envs.config import TaskConfig
from reacharm.envs.controller import Controller
from reacharm.envs.rewards import REWARDS
from reacharm.experiments.runs.config import RunConfig, Tables

Values = dict[str, Any]

TRAINING_TASK = {"terminate_on_success": False, "frame": "task"}
"""An episode that goes on after arrival teaches holding."""
PLAIN_TASK = {"control": "torque", "guidance": "none", "reward": "dense", "terminate_on_success": True}

# Following a course on the exact arm is easy, so DDPG may hurry: large steps, averaged into a steady policy.
_HASTY: Values = {
    "hidden": (48, 48, 48),
    "discount": 0.65,
    "learning_rate": 0.013,
    "momentum": 0.7,
    "weight_decay": 0.02,
    "batch_size": 160,
    "actor_delay": 3,
    "warmup_steps": 500,
    "target_rate": 0.3,
    "policy_rate": 0.025,
    "noise_spread": 3.0,
    "saturation_penalty": 0.0015,
}
# Few joints are soon near the goal, where errors are small. A squared loss would dwell on the way there.
_FEW_JOINTS: Values = {"loss": "huber", "huber_width": 0.02, "noise_scale": 0.12}
_FEW_JOINTS |= {"smoothness_penalty": 6.0, "smoothness_ramp": 4000}
# Many take longer to simulate, which leaves time for more updates.
_MANY_JOINTS: Values = {"updates_per_step": 1 / 8, "noise_scale": 0.2, "smoothness_ramp": 9000}
# The baselines' quickest settings there. They have no Huber loss, but can forget the first, wild steps.
_BASELINE_FEW_JOINTS: Values = {"momentum": 0.7, "replay_size": 4000}
_BASELINE_MANY_JOINTS: Values = {
    "hidden": (37, 37, 37),
    "discount": 0.64,
    "learning_rate": 0.011,
    "momentum": 0.73,
    "weight_decay": 0.04,
    "batch_size": 144,
    "updates_per_step": 0.095,
    "actor_delay": 4,
    "target_rate": 0.2,
    "noise_scale": 0.22,
    "noise_spread": 2.7,
}
# With no course to follow, an agent must look, and stray, far enough to find its way round a joint limit.
_FAR_SIGHTED: Values = {
    "discount": 0.96,
    "n_steps": 3,
    "hindsight": 0.6,
    "batch_size": 256,
    "learning_rate": 4e-3,
    "actor_learning_rate": 1.5e-3,
    "noise": "ornstein-uhlenbeck",
    "noise_scale": 0.5,
    "smoothness_penalty": 0.3,
}
# The last millimetres need a wider network, and more practice on the targets that were really set.
_PRECISE: Values = {"hidden": (112, 112, 112), "hindsight": 0.3, "discount": 0.95, "learning_rate": 3e-3}
_ON_A_VARIED_ARM: Values = {"discount": 0.85, "smoothness_penalty": 6.0}
_ON_A_VARIED_ARM |= {"speed_gain": 0.45, "stiffness": 0.25, "integral": 4.0}  # for classical
_ON_VARIED_SERVOS: Values = {"hidden": (64, 64, 64), "discount": 0.7, "learning_rate": 0.01}
_ON_VARIED_SERVOS |= {"loss": "huber", "huber_width": 0.05, "smoothness_penalty": 3.0}
# Cautious values, for an env of which we know nothing.
_ANY_ENV: Values = {
    "discount": 0.99,
    "n_steps": 3,
    "hidden": (128, 128),
    "batch_size": 128,
    "learning_rate": 2e-3,
    "actor_learning_rate": 1e-3,
    "updates_per_step": 0.5,
    "target_rate": 0.02,
    "noise_spread": 1.0,
    "smoothness_penalty": 0.0,
    "smoothing_noise": 0.2,
    "smoothing_limit": 0.5,
}


def for_arm(controller: Controller, agent: type[AgentConfig]) -> Tables:
    """The caller drops the values that `agent` has no setting for."""
    arm, task = controller.arm, controller.config
    settings: Values = {"max_value": 0.0} if task.reward in REWARDS else {}
    settings["onednn"] = favours_onednn()
    run: Values = dict(agent.run_defaults)
    if task.control == "torque" and arm.joint_count > 3:
        run |= {"steps": 1_000_000, "validate_every": 50_000}
    elif _only_follows_a_course(task):
        settings |= _for_a_course(agent, few_joints=arm.joint_count <= 3)
        run |= {"envs": 64, "steps": 80_000} if issubclass(agent, DDPGConfig) else {}
        run |= {"steps": 36_000} if agent is SB3DDPGConfig else {}
    if task.guidance == "ik" and arm.joint_count > 3:
        # Every move has its own direction, and many joints have many. Holding is the same each time.
        run["episode_fraction"] = 0.4
    if task.reward == "sparse":
        settings |= _FAR_SIGHTED
        run |= {"steps": 800_000, "validate_every": 50_000}
    elif task.guidance == "none" or task.reward != "dense":
        settings |= _FAR_SIGHTED | _PRECISE
        run |= {"steps": 1_200_000, "validate_every": 50_000}
    if task.vary is not None:
        # Finding out what the arm is like takes longer to learn, and sensor noise always shows as jitter.
        steps = 3 * run.get("steps", RunConfig().steps) // 2
        run |= {"steps": steps, "validate_every": steps // 8, "max_jitter": None}
        # A return that ends before a delayed action acts teaches an arm to shake.
        settings["n_steps"] = max(settings.get("n_steps", 1), 1 + max(task.vary.delay or [0]))
        settings = _ON_A_VARIED_ARM | settings
        if task.control == "position" and task.guidance == "ik" and issubclass(agent, DDPGConfig):
            settings |= _HASTY | _MANY_JOINTS | _ON_VARIED_SERVOS
            run |= {"steps": 120_000, "validate_every": 40_000}
    # Relabelling calls the reward on old steps, which a user's own, if it has a memory, would get wrong.
    if task.reward not in REWARDS or not controller.can_relabel:
        settings["hindsight"] = 0.0
    if issubclass(agent, QLearningConfig):
        # The table can afford one block of the observation: the course error, or else the tip's direction.
        joints, block = arm.joint_count, controller.layout[controller.task.key_block]
        settings |= {"features": tuple(range(block.start, block.stop)), "feature_limit": 1.0}
        settings.pop("learning_rate", None)  # a network's is far too small for a table
        settings["levels"] = 5 if joints <= 3 else 3
    return {"agent": settings, "run": run}


def _for_a_course(agent: type[AgentConfig], few_joints: bool) -> Values:
    if issubclass(agent, DDPGConfig):
        return _HASTY | (_FEW_JOINTS if few_joints else _MANY_JOINTS)
    if few_joints:
        return _BASELINE_FEW_JOINTS if issubclass(agent, SB3DDPGConfig | SB3SACConfig) else {}
    return _BASELINE_MANY_JOINTS if issubclass(agent, SB3DDPGConfig) else {}


def _only_follows_a_course(task: TaskConfig) -> bool:
    extras = task.goal != "point" or task.obstacles or task.vary is not None or task.control == "position"
    return task.guidance == "ik" and task.reward == "dense" and not extras


def for_gymnasium(agent: type[AgentConfig]) -> Tables:
    run = {
        "envs": 4,
        "steps": 50_000,
        "validate_every": 2000,
        "validation_episodes": 20,
        "evaluation_episodes": 100,
    }
    return {"agent": _ANY_ENV if issubclass(agent, OffPolicyConfig) else {"discount": 0.99}, "run": run}


def preset(name: str | None, agent: type[AgentConfig], on_arm: bool) -> Tables:
    if name is None:
        return {}
    if name not in agent.presets:
        theirs = f"its presets are {', '.join(agent.presets)}" if agent.presets else "it has none"
        raise InputError(f"This agent has no preset {name!r}; {theirs}.")
    settings = dict(agent.presets[name])
    tables = {"run": settings.pop("run", {}), "agent": settings}
    return tables | {"task": PLAIN_TASK} if on_arm and name == "classic" else tables
