"""Show an arm's tip, joints, gripper, masses and repairs, and what looks wrong with it."""

import json
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table

from reacharm.common.errors import InputError
from reacharm.envs.arguments import run_named_by
from reacharm.experiments.runs.config_file import read_config_file
from reacharm.experiments.runs.plan import saved_arm
from reacharm.robot.config import ArmConfig
from reacharm.robot.inspection import report, save_picture, with_gripper
from reacharm.robot.loading import load_arm, open_arm
from reacharm.scripts.cli import run
from reacharm.scripts.options import Parser

COLUMNS = ("name", "type", "lower", "upper", "effort", "gravity_load", "speed", "damping", "friction")


def main(arguments: list[str]) -> None:
    parser = Parser("inspect FILE", __doc__)
    parser.add_argument("urdf", nargs="?", metavar="FILE", help=ArmConfig.model_fields["urdf"].description)
    parser.add_argument("--config", type=Path, metavar="FILE.toml", help="Overrides, in its [arm] section.")
    parser.add_argument("--picture", type=Path, metavar="FILE.png", help="Draw the arm, workspace and axes.")
    parser.add_json()
    parser.add_settings("arm", ArmConfig.model_fields, skip=("urdf", "joints", "links"))
    given = parser.given(arguments)
    as_json, picture, config = (given.pop(flag, None) for flag in ("json", "picture", "config"))

    if config is None and "urdf" not in given:
        parser.error("Give a FILE, or a --config that names one")
    from_file = _arm_section(config, may_be_saved="urdf" not in given) if config else ArmConfig()
    given["xacro_args"] = from_file.xacro_args | given.get("xacro_args", {})
    settings = ArmConfig.parse(from_file.model_dump() | given)
    arm = open_arm(folder) if (folder := run_named_by(settings)) else load_arm(settings)
    gripping = None if folder else with_gripper(settings)
    if picture:
        save_picture(arm, picture, gripping)
    if as_json:
        print(json.dumps(report(arm, gripping), indent=2))
    else:
        _print(report(arm, gripping))


def _arm_section(path: Path, may_be_saved: bool) -> ArmConfig:
    tables = read_config_file(path)
    section = (
        {"urdf": str(path.parent)} if may_be_saved and saved_arm(tables, path) else tables.get("arm", {})
    )
    try:
        return ArmConfig.parse(section)
    except InputError as error:
        raise InputError(f"{path}, in [arm]: {error}") from None


def _print(facts: dict[str, Any]) -> None:
    floor = "no floor" if facts["floor"] is None else f"floor at {round(facts['floor'], 3) + 0.0:g} m"
    print(f"{facts['name']}: tip {facts['tip']}, reach {facts['reach']:.2f} m, {floor}")
    print(f"{facts['collision_free_share']:.0%} of configurations are free of collisions.")
    print(f"The motors {'cannot' if facts['too_weak'] else 'can'} hold the arm up.\n")
    table = Table("joint", *(column.replace("_", " ") for column in COLUMNS[1:]), box=None, pad_edge=False)
    for joint in facts["joints"]:
        table.add_row(*(_cell(joint[column]) for column in COLUMNS))
    # Wide enough that no name is cut short.
    Console(width=1000, markup=False, emoji=False).print(table)
    print(f"\nGripper: {_describe(facts['gripper']) if facts['gripper'] else 'none'}")
    if top := facts["tabletop"]:
        height, (x, y) = round(top["height"], 3) + 0.0, top["center"]
        print(
            f"Table: at a height of {height:g} m, with cubes of {top['object_size']:g} m "
            f"in a square of {top['side']:g} m round x {x:g}, y {y:g}."
        )
    masses = ", ".join(f"{link['name']} {link['mass']:.3g}" for link in facts["links"] if link["mass"])
    print(f"\nMasses in kg, of which {facts['moving_mass']:.3g} move: {masses}")
    for heading in ("repairs", "warnings"):
        print(f"\n{heading.capitalize()}:{'' if facts[heading] else ' none'}")
        for line in facts[heading]:
            print(f"- {line}")


def _describe(gripper: dict[str, Any]) -> str:
    point = " ".join(f"{round(value, 4) + 0.0:g}" for value in gripper["grasp_point"])
    return (
        f"{gripper['joint']} opens it to {gripper['opening_m']:.3g} m at {round(gripper['open'], 3):g} and "
        f"shuts it at {round(gripper['closed'], 3):g}. Each side presses with {gripper['force']:.3g} N. "
        f"It grasps at {point} in {gripper['frame']}."
    )


def _cell(value: str | float | None) -> str:
    if value is None:
        return "none"
    return value if isinstance(value, str) else f"{value:.4g}"


if __name__ == "__main__":
    run(main)
