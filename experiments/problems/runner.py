"""A plan brought to life: its processes, its envs and its agent."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gymnasium import Space

from reacharm.agents.agent import Agent, Policy, Setup
from reacharm.agents.registry import agent_class
from reacharm.common.errors import InputError, damaged_if_wrong
from reacharm.common.state import is_finite, load_state
from reacharm.common.workers import Host, hosts, usable_cores
from reacharm.experiments.classical import Classical
from reacharm.experiments.problems.arm_problem import ArmProblem
from reacharm.experiments.problems.gymnasium_problem import GymnasiumProblem
from reacharm.experiments.problems.problem import Problem
from reacharm.experiments.runs import validation
from reacharm.experiments.runs.folder import POLICY, file_in
from reacharm.experiments.runs.plan import Plan
from reacharm.experiments.scripted import Scripted

MAX_DEFAULT_CORES = 8


@dataclass
class Runner[Player: Policy = Agent]:
    """An agent, the problem that it acts in, and the processes that simulate. `hosts[0]` is this process."""

    hosts: list[Host]
    problem: Problem
    agent: Player

    @classmethod
    @contextmanager
    def for_training(cls, plan: Plan) -> Iterator[Runner]:
        run = plan.config.run
        with _problem(plan, run.cores, training=True) as (processes, problem):
            validation.check_training(plan, problem)
            spaces = problem.observation_space, problem.action_space
            setup = Setup(*spaces, run.envs, run.steps, run.seed, run.device, problem.goals)
            agent = _build_agent(plan, setup)
            with _torch_threads(min(run.threads, len(processes) if plan.arm else usable_cores())):
                yield Runner(processes, problem, agent)

    @classmethod
    @contextmanager
    def for_playing(cls, folder: Path, plan: Plan, cores: int | None = None) -> Iterator[Runner]:
        """With the run's best policy."""
        with _problem(plan, cores, training=False) as (processes, problem):
            agent = trained_agent(folder, plan, problem.observation_space, problem.action_space)
            with _torch_threads(1):
                yield Runner(processes, problem, agent)

    @classmethod
    @contextmanager
    def for_policy(cls, policy: Policy, plan: Plan, cores: int | None = None) -> Iterator[Runner[Policy]]:
        """With a policy from elsewhere."""
        with _problem(plan, cores, training=False) as (processes, problem), _torch_threads(1):
            yield Runner(processes, problem, policy)


def trained_agent(folder: Path, plan: Plan, observations: Space[Any], actions: Space[Any]) -> Agent:
    """On the CPU, wherever it was trained."""
    path = file_in(folder, POLICY)
    if not path.exists():
        resume = shlex.join(["reacharm", "train", "--resume", str(folder), *plan.own.flags])
        raise InputError(f"{folder} has no {POLICY} yet. Go on training with: {resume}")
    weights = load_state(path)
    agent = _build_agent(plan, Setup(observations, actions))
    with damaged_if_wrong(path, "or belongs to another config"):
        if not is_finite(weights):
            raise ValueError("it holds a NaN or an infinity")
        agent.set_policy(weights)
    return agent


@contextmanager
def _problem(plan: Plan, cores: int | None, training: bool) -> Iterator[tuple[list[Host], Problem]]:
    cores = min(cores or MAX_DEFAULT_CORES, usable_cores())
    with hosts(cores if plan.arm else min(cores, 1 + training)) as processes:
        problem = ArmProblem(plan, processes, training) if plan.arm else GymnasiumProblem(plan, processes)
        with closing(problem):
            yield processes, problem


def _build_agent(plan: Plan, setup: Setup) -> Agent:
    validation.check_networks_fit(plan)
    if plan.config.agent.name == "classical":
        return (Scripted if plan.arm and plan.definition.task.script else Classical)(plan, setup)
    return (plan.own.agent or agent_class(plan.config.agent))(plan.config.agent, setup)


@contextmanager
def _torch_threads(count: int) -> Iterator[None]:
    """Left alone, torch would take the cores that simulate, and a result would depend on their number."""
    torch = sys.modules.get("torch")
    if torch is None:
        yield
        return
    threads = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
