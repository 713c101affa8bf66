"""Score a run's policy, and draw where it misses."""

import json
import sys
from contextlib import redirect_stdout

from reacharm.experiments.evaluation import robustness
from reacharm.experiments.evaluation.evaluate import EvaluateOptions, default_out, evaluate
from reacharm.experiments.evaluation.results import describe
from reacharm.experiments.runs.own_code import OwnCode
from reacharm.scripts.cli import run
from reacharm.scripts.options import Parser


def main(arguments: list[str]) -> None:
    parser = Parser("evaluate RUN", __doc__)
    parser.add_argument(
        "run", metavar="RUN", help="A run's folder. Figures go to RUN/evaluation unless --out is given."
    )
    parser.add_argument("--env", metavar="ID", help="The run's env again, if its id imports a package.")
    parser.add_json()
    parser.add_settings("evaluation", EvaluateOptions.model_fields)
    given = parser.given(arguments)
    as_json = given.pop("json", False)
    if not as_json or given.keys() & {"csv", "figures"}:
        given.setdefault("out", default_out(given["run"], OwnCode.split(given)[0]))

    with redirect_stdout(sys.stderr):  # whatever an env prints is no result
        result = evaluate(**given)
    print(json.dumps(result, indent=2) if as_json else describe(result))
    if not as_json and "robustness" in result:
        print(robustness.describe(result["robustness"]))
    if not as_json and given["out"] is not None:
        print(f"See {given['out']}.")


if __name__ == "__main__":
    run(main)
