"""Race agents over several seeds, on one task and equal cores, and write a report."""

from typing import Any

from reacharm.agents.registry import AGENTS
from reacharm.common.errors import RunError
from reacharm.experiments.comparison.race import CompareOptions, compare
from reacharm.experiments.comparison.tables import as_text
from reacharm.scripts.cli import run
from reacharm.scripts.options import Parser, Report, report


def main(arguments: list[str]) -> None:
    parser = Parser("compare", __doc__)
    usual = "[default: ddpg, dqn, their counterparts and classical]"
    variant = "For a variant, add settings after commas: ddpg,n_steps=3."
    entries = {
        "--agents": ("NAME", f"Any of {', '.join(AGENTS)}; FILE.py:CLASS; or NAME:PRESET. {variant} {usual}"),
        "--configs": ("FILE.toml", "Settings to race, each under its file's name."),
        "--runs": ("RUN", "Finished runs to rank as they are."),
    }
    for flag, (metavar, text) in entries.items():
        parser.add_argument(flag, nargs="+", action="extend", metavar=metavar, help=text)
    parser.add_json()
    parser.add_settings("race", CompareOptions.model_fields)
    parser.add_arm_and_task()
    results = report(_compare, parser.given(arguments))
    if failed := sum(len(entry["failures"]) for entry in results["agents"].values()):
        raise RunError(f"{failed} of the runs failed. The same command tries only those again.")


def _compare(**given: Any) -> Report:
    compared = compare(**given)
    return compared.results, f"{as_text(compared.results)}\nSee {compared.folder / 'report.html'}."


if __name__ == "__main__":
    run(main)
