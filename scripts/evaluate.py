"""Score a run's policy, and draw where it misses."""

from typing import Any

from reacharm.experiments.evaluation import robustness
from reacharm.experiments.evaluation.evaluate import EvaluateOptions, default_out, evaluate
from reacharm.experiments.evaluation.results import describe
from reacharm.experiments.runs.own_code import OwnCode
from reacharm.scripts.cli import run
from reacharm.scripts.options import Parser, Report, report


def main(arguments: list[str]) -> None:
    parser = Parser("evaluate RUN", __doc__)
    parser.add_run("A run's folder. Figures go to RUN/evaluation unless --out is given.")
    parser.add_json()
    parser.add_settings("evaluation", EvaluateOptions.model_fields)
    given = parser.given(arguments)
    if "json" not in given or given.keys() & {"csv", "figures"}:
        given.setdefault("out", default_out(given["run"], OwnCode.split(given)[0]))
    report(_evaluate, given)


def _evaluate(**given: Any) -> Report:
    result = evaluate(**given)
    text = describe(result)
    if "robustness" in result:
        text += f"\n{robustness.describe(result['robustness'])}"
    return result, f"{text}\nSee {given['out']}." if given.get("out") else text


if __name__ == "__main__":
    run(main)
