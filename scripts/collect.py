"""Write a run's episodes as a Minari dataset."""

from reacharm.experiments.collecting import CollectOptions, collect
from reacharm.scripts.cli import run
from reacharm.scripts.options import Parser, report


def main(arguments: list[str]) -> None:
    parser = Parser("collect RUN --out DIR", __doc__)
    parser.add_run()
    parser.add_settings("dataset", CollectOptions.model_fields)
    report(lambda **given: (None, str(collect(**given))), parser.given(arguments))


if __name__ == "__main__":
    run(main)
