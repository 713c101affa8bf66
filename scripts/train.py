"""Train an arm, then evaluate and film it. Settings left out come from a recipe for the task."""

from typing import Any

from reacharm import experiments
from reacharm.agents.registry import AGENTS
from reacharm.envs.config import TaskConfig
from reacharm.experiments.runs.config import RunConfig
from reacharm.robot.config import ArmConfig
from reacharm.scripts.cli import run
from reacharm.scripts.options import Parser, Report, default_of, report

_DEFAULTS = {
    name: default_of(field)
    for section in (ArmConfig, TaskConfig, RunConfig)
    for name, field in section.model_fields.items()
}
USUAL_HELP = """\
usage: reacharm train [options]

Train an arm, then evaluate and film it.

  --urdf FILE        A URDF or xacro file, or a bundled arm. {urdf}
  --task NAME        reach, push, pick, stack or FILE.py:CLASS. {name}
  --goal KIND        For reach: point, pose, down or moving. {goal}
  --control KIND     torque, computed-torque, position or tip. [default: varies]
  --guidance KIND    ik (inverse kinematics) or none. [default: by the task]
  --reward NAME      dense, distance, sparse or FILE.py:NAME. {reward}
  --max-speed N      Limit servos, in rad/s. Also --max-acceleration and --rate.
  --randomize        Domain randomisation of masses, friction, delay and more.
  --env ID           Train on a Gymnasium env instead of an arm.
  --agent NAME       ddpg, td3, dqn... or FILE.py:CLASS. [default: ddpg]
  --steps N          The budget of env steps. [default: by the recipe]
  --seed N           The same seed gives the same run. {seed}
  --config FILE.toml Settings and hyperparameters, which flags override.
  --out RUN          A new folder for the run. [default: runs/ARM]
  --resume RUN       Go on with a run, to a new total if --steps is given.
  --init RUN         Start from a run's weights, on a changed arm or task.
  --help all         Every option, with each agent's hyperparameters.

examples:
  reacharm train --task pick --urdf my_arm.urdf --randomize --out runs/pick
  reacharm train --reward rewards.py:gentle --agent td3"""


def main(arguments: list[str]) -> None:
    if {"-h", "--help"} & {*arguments} and "all" not in arguments:
        print(USUAL_HELP.format_map(_DEFAULTS))
        return
    parser = Parser("train", f"{__doc__} A recipe may replace the defaults that are shown here.")
    parser.add_argument("--out", metavar="RUN", help="A new folder for the run. [default: runs/ARM]")
    parser.add_argument("--config", metavar="FILE.toml", help="Settings, which flags override.")
    parser.add_argument(
        "--agent", metavar="NAME", help=f"{', '.join(AGENTS)} or FILE.py:CLASS. [default: ddpg]"
    )
    parser.add_argument(
        "--resume", metavar="RUN", help="Go on with a run, to a new total of --steps if given."
    )
    parser.add_json()
    parser.add_arm_and_task()
    parser.add_settings("run", RunConfig.model_fields)
    seen = {"name"}
    for name, (model, _) in AGENTS.items():
        title = f"{'further ' * (len(seen) > 1)}hyperparameters of {name}"
        parser.add_settings(title, model.model_fields, skip=seen)
        seen |= model.model_fields.keys()
    report(_train, parser.given(arguments))


def _train(resume: str | None = None, **given: Any) -> Report:
    trained = experiments.train(**given) if resume is None else experiments.resume(resume, **given)

    from reacharm.experiments.evaluation.results import describe

    pictures = [
        str(path) for name in ("curves.png", "rollout.mp4") if (path := trained.folder / name).exists()
    ]
    return trained.result, f"{describe(trained.result)}\nSee {' and '.join(pictures)}."


if __name__ == "__main__":
    run(main)
