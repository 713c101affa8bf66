"""Search for the hyperparameters with which an agent learns soonest, and write them for `train --config`."""

from typing import Any

from reacharm.experiments.tuning.search import TuneOptions, tune
from reacharm.scripts.cli import run
from reacharm.scripts.options import Parser, Report, report


def main(arguments: list[str]) -> None:
    parser = Parser("tune", __doc__)
    parser.add_argument("--agent", metavar="NAME", help="One that learns, or FILE.py:CLASS. [default: ddpg]")
    parser.add_json()
    parser.add_settings("search", TuneOptions.model_fields)
    parser.add_arm_and_task()
    report(_tune, parser.given(arguments))


def _tune(**given: Any) -> Report:
    tuned = tune(**given)
    result = tuned.result
    return result, (
        f"{result['agent']}, {result['trials']} trials\n"
        f"  At the start  {result['first']['outcome']}\n"
        f"  Best          {result['best']['outcome']} (trial {result['best']['trial']})\n"
        f"Use it with: {tuned.command}"
    )


if __name__ == "__main__":
    run(main)
