"""Steps a second of the envs and of training, and calls a second of a policy, each beside its reference.

    python benchmarks/throughput.py [--quick] [--only envs cores training policy] [--cpu-time]

Ours and the reference take turns. A ratio is the median over the turns, and above 1 where ours is faster.
"""

import gc
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from itertools import product
from typing import Any, Literal

import gymnasium
import numpy as np
import torch
import tyro
from bare_loop import record_physics, replay
from runs import print_table
from sbx_agents import SBXDDPG

from reacharm.agents.agent import HasOwnLoop, Setup
from reacharm.agents.baselines.matching import matched
from reacharm.agents.config import AgentConfig
from reacharm.agents.parts import onednn
from reacharm.agents.registry import agent_class
from reacharm.common.arrays import Array, Floats
from reacharm.common.workers import Host, hosts, usable_cores
from reacharm.envs.vector import ArmVectorEnv
from reacharm.experiments.classical import Classical
from reacharm.experiments.policy import ArmPolicy
from reacharm.experiments.problems.arm_problem import ArmProblem
from reacharm.experiments.runs.plan import Plan, make_plan
from reacharm.experiments.training.loop import Loop

Row = tuple[str, str, Floats]
"""What is measured, what against, and both rates a second in each turn (turns, 2)."""

ARMS = ("arm3", "kuka")
NO_RESETS = {"episode_seconds": 600, "terminate_on_success": False}
RESETS = {
    "no resets": NO_RESETS,
    "resets every 3 s": {"episode_seconds": 3, "terminate_on_success": False},
    "resets on arrival": {"episode_seconds": 3},
}
STEPS = {1: 600, 8: 151, 32: 151, 64: 75, 256: 20}
"""Steps in a turn, by the number of arms. Step 151 resets an episode of 3 s."""
TRAINING_SECONDS = 1.0
"""A turn of training."""


@dataclass(frozen=True)
class Options:
    quick: bool = False
    """Fewer sizes and turns."""
    only: tuple[Literal["envs", "cores", "training", "policy"], ...] = ("envs", "cores", "training", "policy")
    """Which parts to run."""
    cpu_time: bool = False
    """For a busy machine: stay on one core, and count CPU time."""

    @property
    def cores(self) -> int:
        return 1 if self.cpu_time else min(usable_cores(), 2)

    def now(self) -> float:
        return time.process_time() if self.cpu_time else time.perf_counter()

    def rate(self, count: int, work: Callable[[], object]) -> float:
        start = self.now()
        work()
        return count / (self.now() - start)

    def in_turn(self, *rates: Callable[[], float], turns: int = 5) -> Floats:
        """(turns, contenders)"""
        gc.freeze()  # or the collector would search the benchmark's own objects on a contender's time
        measured = [[rate() for rate in rates] for _ in range(turns - 2 * self.quick)]
        gc.unfreeze()
        return np.array(measured)


def reaching_actions(plan: Plan, count: int, task: dict[str, Any]) -> Array:
    """Actions (steps, count, joints) that reach and hold. Random ones would mostly time collisions."""
    with closing(ArmVectorEnv(count, arm=plan.arm, **task)) as envs:
        policy = Classical(plan, Setup(envs.single_observation_space, envs.single_action_space))
        observations, actions = envs.reset(seed=0)[0], []
        for _ in range(STEPS[count]):
            actions.append(policy.act(observations))
            observations = envs.step(actions[-1])[0]
    return np.array(actions)


def play(env: Any, actions: Array) -> None:
    for action in actions:
        env.step(action)


def env_rate(options: Options, env: Any, actions: Array) -> float:
    env.reset(seed=0)
    return options.rate(actions[..., 0].size, partial(play, env, actions))


def against_bare_loop(options: Options, env: Any, actions: Array) -> Floats:
    with closing(env):
        env.reset(seed=0)
        calls = record_physics(partial(play, env, actions))
        bare_rate = partial(options.rate, actions[..., 0].size, partial(replay, calls))
        return options.in_turn(partial(env_rate, options, env, actions), bare_rate)


def envs(options: Options) -> Iterator[Row]:
    cases = [(32, resets) for resets in RESETS]
    cases += [] if options.quick else [(count, "no resets") for count in (1, 8, 256)]
    for name in ARMS:
        plan = make_plan({"urdf": name, "agent": "classical"})
        for count, resets in cases:
            env = gymnasium.make_vec("reacharm.envs:Reach-v0", count, arm=plan.arm, **RESETS[resets])
            rates = against_bare_loop(options, env, reaching_actions(plan, count, RESETS[resets]))
            yield f"Vector env, {count} × {name}, {resets}", "bare loop", rates
        single = gymnasium.make("reacharm.envs:Reach-v0", arm=plan.arm, **NO_RESETS)
        rates = against_bare_loop(options, single, reaching_actions(plan, 1, NO_RESETS)[:, 0])
        yield f"Single env, {name}", "bare loop", rates


def cores(options: Options) -> Iterator[Row]:
    if options.cores < 2:
        return
    with hosts(2) as processes:
        for name in ARMS:
            plan = make_plan({"urdf": name, "agent": "classical"})
            for count in (32,) if options.quick else (32, 64, 256):
                actions = reaching_actions(plan, count, NO_RESETS)
                two, one = (ArmVectorEnv(count, used, arm=plan.arm, **NO_RESETS) for used in (processes, 1))
                with closing(two), closing(one):
                    rates = options.in_turn(*(partial(env_rate, options, env, actions) for env in (two, one)))
                yield f"Vector env on two cores, {count} × {name}", "one core", rates


def matched_plans(settings: dict[str, Any]) -> list[Plan]:
    """Ours and stable-baselines3's, both with the baseline's settings."""
    plan = make_plan(settings)
    return [with_agent(plan, agent) for agent in matched(plan.config.agent, plan.config.run.envs)]


def with_agent(plan: Plan, agent: AgentConfig, **changes: Any) -> Plan:
    return replace(plan, config=replace(plan.config, agent=agent.model_copy(update=changes)))


def training_rate(
    options: Options, plan: Plan, processes: list[Host], threads: int = 1, agent_type: Any = None
) -> float:
    """Env steps a second, once the warm-up and any compiling are over, and with no validation."""
    plan = plan.with_run(threads=threads)
    config, marks = plan.config, []
    first = config.agent.warmup_steps + 10 * config.run.envs

    def go_on(done: int) -> bool:
        if done >= first:
            marks.append((done, options.now()))
        return len(marks) < 2 or marks[-1][1] - marks[0][1] < TRAINING_SECONDS

    torch.set_num_threads(threads)
    with closing(ArmProblem(plan, processes, training=True)) as problem:
        setup = Setup(problem.observation_space, problem.action_space, config.run.envs, config.run.steps)
        agent = (agent_type or agent_class(config.agent))(config.agent, setup)
        if isinstance(agent, HasOwnLoop):
            agent.run(problem.training_envs(), go_on)
        else:
            loop = Loop(agent, problem.training_envs())
            while go_on(loop.steps):
                loop.advance()
    done, seconds = np.subtract(marks[-1], marks[0])
    return float(done / seconds)


def training_contenders(options: Options, settings: dict[str, Any], processes: list[Host]) -> dict[str, Any]:
    """Rates to call, ours first. The second core simulates, or runs a second thread of torch."""
    ours, theirs = matched_plans(settings)
    rate, rounded = partial(training_rate, options), with_agent(ours, ours.config.agent, bfloat16=True)
    on_threads = partial(rate, theirs, processes, options.cores)
    contenders = {
        "ours": partial(rate, ours, processes),
        "ours on threads": partial(rate, ours, processes, options.cores),
        "ours in bfloat16": partial(rate, rounded, processes),
        "ours on threads in bfloat16": partial(rate, rounded, processes, options.cores),
        "stable-baselines3": partial(rate, theirs, processes),
        "stable-baselines3 on threads": on_threads,
        "stable-baselines3 on threads, with our oneDNN switch": onednn.products()(on_threads),
    }
    if settings["agent"] == "sb3-ddpg" and find_spec("sbx"):  # its DQN has layers of one width only
        contenders["SBX"] = partial(rate, theirs, processes, agent_type=SBXDDPG)
    return contenders


def training(options: Options) -> Iterator[Row]:
    with hosts(options.cores) as processes:
        for name, hidden in product(("ddpg", "dqn"), ((128, 128), (400, 300))):
            settings = {"agent": f"sb3-{name}", "hidden": hidden, "warmup_steps": 512}
            contenders = training_contenders(options, settings, processes)
            rates = options.in_turn(*contenders.values())
            for column, reference in list(enumerate(contenders))[1:]:
                yield f"Training {name}, {hidden[0]}×{hidden[1]}", reference, rates[:, [0, column]]


def policy(options: Options, calls: int = 1000) -> Iterator[Row]:
    """Ours goes from joint state to torque, and `predict` only from observation to action."""
    torch.set_num_threads(options.cores)
    for name in ARMS:
        plans = matched_plans({"urdf": name, "agent": "sb3-ddpg"})
        arm = plans[0].arm
        controller = plans[0].definition.controller()
        setup = Setup(controller.observation_space, controller.action_space)
        ours, theirs = (agent_class(plan.config.agent)(plan.config.agent, setup) for plan in plans)
        q = np.full(arm.joint_count, 0.3)
        torque = partial(ArmPolicy(controller, ours).torque, q, q, arm.forward_kinematics(2 * q))
        predict = partial(theirs.model.predict, controller.observation_space.sample(), deterministic=True)
        loops = (partial(replay, [call] * calls) for call in (torque, predict))
        rates = options.in_turn(*(partial(options.rate, calls, loop) for loop in loops))
        yield f"`policy.torque`, {name}", "stable-baselines3's `predict`", rates


def main(options: Options) -> None:
    parts = {"envs": envs, "cores": cores, "training": training, "policy": policy}
    rows = []
    for part in options.only:
        for measure, reference, rates in parts[part](options):
            medians = (f"{rate:,.0f}" for rate in np.median(rates, axis=0))
            rows.append([measure, reference, *medians, f"{np.median(rates[:, 0] / rates[:, 1]):.2f}"])
    print_table(["Measure", "Reference", "Ours, a second", "Reference, a second", "Ratio"], rows)


if __name__ == "__main__":
    main(tyro.cli(Options, description=__doc__))
