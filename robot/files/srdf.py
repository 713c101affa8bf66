"""The pairs of links that MoveIt's SRDF file says need no collision check."""

from pathlib import Path

from reacharm.common.errors import InputError
from reacharm.robot.files.xml_file import read_xml


def disabled_pairs(robot_file: Path, robot_name: str, folders: list[Path]) -> set[frozenset[str]]:
    """From the first SRDF with the file's or the robot's name in `folders`, or in their srdf/ or config/."""
    for folder in (top / inner for top in folders for inner in ("", "srdf", "config")):
        for path in sorted(folder.glob("*.srdf", case_sensitive=False)):
            is_namesake = path.name.split(".")[0] == robot_file.name.split(".")[0]
            try:
                root = read_xml(path)
            except InputError as error:
                if is_namesake:
                    raise InputError(f"in {path}: {error}") from None
                continue
            if is_namesake or root.get("name") == robot_name:
                pairs = root.iterfind("disable_collisions")
                return {frozenset((pair.get("link1", ""), pair.get("link2", ""))) for pair in pairs}
    return set()
