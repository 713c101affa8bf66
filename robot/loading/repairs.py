"""Telling the user what we changed."""

from collections.abc import Iterable

from reacharm.robot.description import Description

MAX_NAMES = 12


def report(robot: Description, repair: str, names: Iterable[str]) -> None:
    """Add one line for all the links or joints that got the same repair, if there are any."""
    if listed := list(dict.fromkeys(names)):
        more = f" and {len(listed) - MAX_NAMES} more" if len(listed) > MAX_NAMES else ""
        robot.repairs.append(f"{repair}: {', '.join(listed[:MAX_NAMES])}{more}.")
