"""Train an arm to reach, then evaluate and film it. Settings left out follow from the arm and agent."""

import json
import sys
from contextlib import redirect_stdout

from reacharm import experiments
from reacharm.agents.registry import AGENTS
from reacharm.envs.config import TaskConfig
from reacharm.experiments.runs.config import RunConfig
from reacharm.robot.config import ArmConfig
from reacharm.scripts.cli import run
from reacharm.scripts.options import Parser


def main(arguments: list[str]) -> None:
    parser = Parser("train", __doc__)
    parser.add_argument(
        "--out", metavar="RUN", help="A new folder for the run. If left out, one under runs/."
    )
    parser.add_argument("--config", metavar="FILE.toml", help="Settings, which flags override.")
    parser.add_argument("--agent", metavar="NAME", help=f"One of {', '.join(AGENTS)}. The first if left out.")
    parser.add_argument(
        "--resume", metavar="RUN", help="Go on with a run, to a new total if --steps is given."
    )
    parser.add_json()
    parser.add_settings("arm", ArmConfig.model_fields, skip=("joints", "links"))
    parser.add_argument("--task", metavar="NAME", help=TaskConfig.model_fields["name"].description)
    parser.add_settings("task", TaskConfig.model_fields, skip=("name", "scales"))
    parser.add_settings("run", RunConfig.model_fields)
    seen = {"name"}
    for name, (model, _) in AGENTS.items():
        parser.add_settings(
            f"{name}{'' if len(seen) == 1 else ', besides those above'}", model.model_fields, seen
        )
        seen |= model.model_fields.keys()

    given = parser.given(arguments)
    as_json = given.pop("json", False)
    with redirect_stdout(sys.stderr):  # whatever an env prints is no result
        if "resume" in given:
            trained = experiments.resume(given.pop("resume"), **given)
        else:
            trained = experiments.train(**given)

    from reacharm.experiments.evaluation.results import describe

    if as_json:
        print(json.dumps(trained.result, indent=2))
    else:
        pictures = [
            str(path) for name in ("curves.png", "rollout.mp4") if (path := trained.folder / name).exists()
        ]
        print(f"{describe(trained.result)}\nSee {' and '.join(pictures)}.")


if __name__ == "__main__":
    run(main)
