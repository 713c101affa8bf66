"""Write a run's policy as an ONNX file."""

from reacharm.experiments.exporting.writer import export
from reacharm.scripts.cli import run
from reacharm.scripts.options import Parser


def main(arguments: list[str]) -> None:
    parser = Parser("export RUN --out FILE.onnx", __doc__)
    parser.add_run()
    parser.add_argument("--out", metavar="FILE.onnx", required=True, help="Replaced if it exists.")
    parser.add_argument("--force", action="store_true", help="Even if it fails in most episodes.")
    print(export(**parser.given(arguments)))


if __name__ == "__main__":
    run(main)
