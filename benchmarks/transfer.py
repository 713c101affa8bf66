"""Tell a skill from a quirk of the simulator: score runs at a table with a finer physics step, and in MuJoCo.

Every column has the same evaluation episodes, on the arm and objects as they are, with no randomisation.
"""

import argparse
from functools import partial
from pathlib import Path
from unittest.mock import patch

from runs import print_table
from table_in_mujoco import outcomes

from reacharm.envs import plant
from reacharm.experiments.evaluation.robustness import with_variation
from reacharm.experiments.problems.runner import Runner
from reacharm.experiments.runs.folder import open_run
from reacharm.experiments.runs.own_code import OwnCode
from reacharm.robot.simulator.contact import PHYSICS_STEP, ContactSimulator


def in_pybullet(run, plan, episodes, physics_step):
    """On one core, as the patch does not reach other processes."""
    with (
        patch.object(plant, "ContactSimulator", partial(ContactSimulator, physics_step=physics_step)),
        Runner.for_playing(run, plan, cores=1) as runner,
    ):
        return f"{100 * runner.problem.evaluate(runner.agent, episodes)['success_rate']:.1f}"


def in_mujoco(run, plan, episodes):
    ends = outcomes(run, plan.definition, episodes)
    success = f"{100 * ends.pop('succeeded', 0) / episodes:.1f}"
    return success + "".join(f"; {count} {end}" for end, count in ends.items())


COLUMNS = {
    "usual": ("PyBullet (%)", partial(in_pybullet, physics_step=PHYSICS_STEP)),
    "finer": ("Step four times finer (%)", partial(in_pybullet, physics_step=PHYSICS_STEP / 4)),
    "mujoco": ("MuJoCo (%)", in_mujoco),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("runs", nargs="+", type=Path)
parser.add_argument("--episodes", type=int, default=1000)
parser.add_argument("--only", nargs="+", choices=COLUMNS, default=list(COLUMNS))
asked = parser.parse_args()


def row(run):
    plan = open_run(run, OwnCode())
    exact = with_variation(plan, None)
    return [
        run.name,
        plan.config.caption,
        *(COLUMNS[name][1](run, exact, asked.episodes) for name in asked.only),
    ]


print_table(["Run", "Labels", *(COLUMNS[name][0] for name in asked.only)], [row(run) for run in asked.runs])
