"""Open a run or an arm in the browser: drag the target and the policy follows, or move each joint."""

from reacharm.experiments.watching.server import WatchOptions, watch
from reacharm.robot.config import ArmConfig
from reacharm.scripts.cli import run
from reacharm.scripts.options import Parser


def main(arguments: list[str]) -> None:
    parser = Parser("watch RUN|FILE", __doc__)
    parser.add_run("A run's folder, which may still be training; or a URDF, a xacro file or an arm's name.")
    parser.add_settings("server", WatchOptions.model_fields)
    parser.add_settings("arm, for a FILE", ArmConfig.model_fields, skip=("urdf", "joints", "links"))
    given = parser.given(arguments)
    watch(given.pop("run"), **given)


if __name__ == "__main__":
    run(main)
