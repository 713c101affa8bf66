"""Which contacts of the arm with itself are real, and whether they leave it room to move."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np

from reacharm.common.arrays import Floats
from reacharm.common.errors import InputError, unknown_name
from reacharm.robot.arm import Arm
from reacharm.robot.config import ArmConfig
from reacharm.robot.description import Description
from reacharm.robot.loading.repairs import report
from reacharm.robot.loading.tree import chain_to
from reacharm.robot.simulator import FLOOR, Simulator

SAMPLES = 200
# Shares of the configurations in which a pair touches.
NEARLY_ALWAYS, MOSTLY, OFTEN = 0.9, 0.5, 0.1
# Shares of the configurations that must be free: of the arm's own contacts, and of the floor's too.
LEAST_FREE, LEAST_FREE_WITH_FLOOR = 0.25, 0.05

type Pair = tuple[str, str]


def ignore_false_contacts(
    robot: Description, config: ArmConfig, neighbours: list[Pair], disabled: set[frozenset[str]]
) -> None:
    """`neighbours` are bodies whose shapes are guesses, and `disabled` the SRDF's pairs of links."""
    arm = Arm(replace(robot, ignored_pairs=[]))
    configurations = arm.random_poses(SAMPLES)
    touches = _touches(arm, configurations)
    ignored: dict[Pair, None] = dict.fromkeys(robot.ignored_pairs)

    def ignore(reason: str, pairs: Iterable[Pair]) -> None:
        new = sorted({(min(pair), max(pair)) for pair in pairs} - ignored.keys())
        ignored.update(dict.fromkeys(new))
        report(robot, f"Ignored contact {reason}", map(" with ".join, new))

    def own_pairs(share: float) -> list[Pair]:
        pairs = (pair for pair in touches if FLOOR not in pair and pair not in ignored)
        return [pair for pair in pairs if len(touches[pair]) >= share * SAMPLES]

    ignore("as you asked", _bodies_of(arm, config.ignore_pairs))
    ignore(
        "between parts that always overlap",
        (p for p in touches if len(touches[p]) >= NEARLY_ALWAYS * SAMPLES),
    )
    ignore("between tubes that are close neighbours", neighbours)
    ignore("as the SRDF says", _disabled_bodies(arm, disabled, configurations, touches))
    as_drawn = _touches(arm, np.clip(0, arm.lower, arm.upper)[None])
    nested = [pair for pair in own_pairs(0) if pair in own_pairs(MOSTLY) or _is_telescope(robot, pair)]
    ignore("between parts that are drawn one inside the other", (pair for pair in nested if pair in as_drawn))
    if suspects := own_pairs(OFTEN):
        from reacharm.robot.loading.surfaces import surfaces_meet  # slow to import

        apart = (pair for pair in suspects if not surfaces_meet(arm, pair, configurations[touches[pair]]))
        ignore("between parts whose collision shapes overlap, but not their real ones", apart)
    robot.ignored_pairs = list(ignored)

    _check_room({pair: touches[pair] for pair in own_pairs(0)}, LEAST_FREE)
    if config.floor == "auto":
        _check_room({pair: touches[pair] for pair in touches if pair not in ignored}, LEAST_FREE_WITH_FLOOR)


def _touches(arm: Arm, configurations: Floats) -> dict[Pair, list[int]]:
    """For each sorted pair of bodies, the rows of `configurations` in which it touches, if there are any."""
    touches = defaultdict(list)
    with closing(Simulator(arm)) as simulator:
        for row, q in enumerate(configurations):
            for a, b in sorted(simulator.touching_pairs(q)):
                touches[a, b].append(row)
    return dict(touches)


def _bodies_of(arm: Arm, pairs: Iterable[Pair]) -> Iterator[Pair]:
    bodies = {link: body for link, (body, _) in arm.bodies.placements.items()}
    bodies |= {} if arm.description.floor is None else {FLOOR: FLOOR}
    for pair in pairs:
        for name in pair:
            if name not in bodies:
                raise InputError(f"--ignore-pair: {unknown_name('link', name, bodies)}")
        if bodies[pair[0]] != bodies[pair[1]]:
            yield bodies[pair[0]], bodies[pair[1]]


def _disabled_bodies(
    arm: Arm, disabled: set[frozenset[str]], configurations: Floats, touches: dict[Pair, list[int]]
) -> Iterator[Pair]:
    """A body is several links. Give the pairs of bodies that touch only where their links are disabled."""
    robot, solids = arm.description, defaultdict[str, list[str]](list)
    for name, (body, _) in arm.bodies.placements.items():
        solids[body] += [name] if robot.links[name].collisions else []
    for a, b in touches if disabled else ():
        excused = {
            link
            for own, other in ((a, b), (b, a))
            for link in solids[own]
            if solids[other] and all(frozenset((link, partner)) in disabled for partner in solids[other])
        }
        rest = robot.links | {name: replace(robot.links[name], collisions=[]) for name in excused}
        if excused and (a, b) not in _touches(Arm(replace(robot, links=rest)), configurations[touches[a, b]]):
            yield a, b


def _is_telescope(robot: Description, pair: Pair) -> bool:
    """Whether one body only slides within the other."""
    inner, outer = sorted((chain_to(robot, body) for body in pair), key=len)
    carries = [joint.name for joint in outer[: len(inner)]] == [joint.name for joint in inner]
    between = [joint for joint in outer[len(inner) :] if joint.kind != "fixed"]
    return carries and all(joint.kind == "prismatic" for joint in between)


def _check_room(touches: dict[Pair, list[int]], least_free: float) -> None:
    free = 1 - len({row for rows in touches.values() for row in rows}) / SAMPLES
    if free < least_free:
        worst = sorted(touches, key=lambda pair: -len(touches[pair]))[:4]
        blame = ", ".join(f"{a} touches {b} in {len(touches[a, b]) / SAMPLES:.0%}" for a, b in worst)
        advice = (
            "Set the floor's height with --floor, or turn the arm with --mount-rpy."
            if FLOOR in worst[0]
            else f"If the real parts don't touch, pass --ignore-pair {' '.join(worst[0])}. "
            "If they do, narrow the ranges under [arm.joints.NAME]."
        )
        raise InputError(f"only {free:.0%} of its configurations are free of contact: {blame}. {advice}")
