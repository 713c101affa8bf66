"""Race agents over several seeds, on one task and equal cores, and write a report."""

import json

from reacharm.agents.registry import AGENTS
from reacharm.common.errors import RunError
from reacharm.envs.config import TaskConfig
from reacharm.experiments.comparison.race import CompareOptions, compare
from reacharm.experiments.comparison.tables import as_text
from reacharm.robot.config import ArmConfig
from reacharm.scripts.cli import run
from reacharm.scripts.options import Parser


def main(arguments: list[str]) -> None:
    parser = Parser("compare", __doc__)
    entries = {
        "--agents": (
            "NAME",
            f"Any of {', '.join(AGENTS)}; or NAME:PRESET, such as sb3-ddpg:stock. With no entries at all: "
            "ddpg, dqn, their counterparts and classical.",
        ),
        "--configs": ("FILE.toml", "Settings to race, each under its file's name."),
        "--runs": ("RUN", "Finished runs to rank as they are."),
    }
    for flag, (metavar, text) in entries.items():
        parser.add_argument(flag, nargs="+", action="extend", metavar=metavar, help=text)
    parser.add_json()
    parser.add_settings("race", CompareOptions.model_fields)
    parser.add_settings("arm", ArmConfig.model_fields, skip=("joints", "links"))
    parser.add_argument("--task", metavar="NAME", help=TaskConfig.model_fields["name"].description)
    parser.add_settings("task", TaskConfig.model_fields, skip=("name", "scales"))
    given = parser.given(arguments)
    as_json = given.pop("json", False)

    compared = compare(**given)
    results = compared.results
    print(
        json.dumps(results, indent=2)
        if as_json
        else f"{as_text(results)}\nSee {compared.folder / 'report.html'}."
    )
    if failed := sum(len(entry["failures"]) for entry in results["agents"].values()):
        raise RunError(f"{failed} of the runs failed. The same command tries only those again.")


if __name__ == "__main__":
    run(main)
