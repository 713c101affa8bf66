"""Search for the settings with which an agent learns soonest, and write them for `train --config`."""

import json
import shlex

from reacharm.envs.config import TaskConfig
from reacharm.experiments.tuning.search import TuneOptions, tune
from reacharm.robot.config import ArmConfig
from reacharm.scripts.cli import run
from reacharm.scripts.options import Parser


def main(arguments: list[str]) -> None:
    parser = Parser("tune", __doc__)
    parser.add_argument("--agent", metavar="NAME", help="Any agent that learns. If left out, ddpg.")
    parser.add_json()
    parser.add_settings("search", TuneOptions.model_fields)
    parser.add_settings("arm", ArmConfig.model_fields, skip=("joints", "links"))
    parser.add_argument("--task", metavar="NAME", help=TaskConfig.model_fields["name"].description)
    parser.add_settings("task", TaskConfig.model_fields, skip=("name", "scales"))
    given = parser.given(arguments)
    as_json = given.pop("json", False)

    tuned = tune(**given)
    result = tuned.result
    if as_json:
        print(json.dumps(result, indent=2))
    else:
        print(
            f"{result['agent']}, {result['trials']} trials\n"
            f"  At the start  {result['first']['outcome']}\n"
            f"  Best          {result['best']['outcome']} (trial {result['best']['trial']})\n"
            f"Use it with: reacharm train --config {shlex.quote(str(tuned.file))}"
        )


if __name__ == "__main__":
    run(main)
