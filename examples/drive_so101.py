"""Drive LeRobot's SO-101 follower from a run. It has been tested on a simulated bus, and on no hardware.

The move is first rehearsed in simulation, and the real arm makes it only if that succeeds.
"""

import argparse
import math
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
from so101_follower import START_SECONDS, Bridge, Follower, Units

from reacharm.common.errors import InputError, RunError
from reacharm.common.user_code import load_code
from reacharm.envs.batch import Batch
from reacharm.envs.checks import checked_objects, finite_array
from reacharm.experiments import load_policy
from reacharm.experiments.runs.folder import open_run
from reacharm.experiments.runs.own_code import OwnCode


class Simulation:
    """The run's own simulated arm and scene."""

    def __init__(self, run):
        self._batch = Batch(open_run(Path(run), OwnCode()).definition, 1)
        self.task, self._plant = self._batch.task, self._batch.plant

    def restart(self, q, objects):
        self._plant.restart(0, q, 0.0, objects)
        self.touched = False

    def step(self, targets):
        self.touched |= self._plant.step(targets[None])[1][0]
        return self._plant.sensed.q[0]

    def objects(self):
        return self._plant.sensed.objects[0]

    def distance_to(self, target):
        return float(np.linalg.norm(self.task.achieved(self._plant.truth)[0][0] - target[:3]))

    def close(self):
        self._batch.close()


def lead_in(policy, task, q):
    """Targets that go smoothly, at half the limits, to where a task at a table starts."""
    if task.scales.tabletop is None:
        return [q]
    way = np.array(task.scales.tabletop.home) - q
    # Half a cosine wave peaks at π/2 times its mean speed.
    seconds = np.pi * np.maximum(abs(way) / policy.max_speed, np.sqrt(abs(way) / policy.max_acceleration))
    parts = np.linspace(0, np.pi, math.ceil(seconds.max() / policy.period) + 2)
    return [q + way * (1 - math.cos(part)) / 2 for part in [*parts, np.pi]]


def move(policy, task, q, target, step, objects):
    """`step` takes targets and gives the reading a period later. `objects` gives their poses."""
    for targets in lead_in(policy, task, q):
        step(targets)
    policy.reset()
    q = targets  # and not the reading, so that the policy's targets go on from these without a jump
    for _ in range(task.config.step_limit):
        q = step(policy.joint_targets(q, None, target, objects()))
    return q


def drive(options, stack):
    policy = load_policy(options.run)
    if not (getattr(policy, "max_speed", None) and policy.max_acceleration):
        raise InputError("A real arm needs a run that was trained with --max-speed and --max-acceleration.")
    units = Units(policy.arm, options.flip, [(name, number(text)) for name, text in options.offset])
    simulation = stack.enter_context(closing(Simulation(options.run)))
    task, tracker = simulation.task, load_code(options.tracker)
    q, target, objects = scene(options, task, tracker)
    if options.port:
        bridge = stack.enter_context(closing(Bridge(options.lerobot_python, options.port, options.id)))
        bridge.wait(START_SECONDS)
        follower = Follower(bridge, units, policy.arm, policy.period)
        q = follower.read()
    print(f"The tip starts at {policy.arm.forward_kinematics(q).round(3)} m, from {in_words(units, q)}.")

    simulation.restart(q, objects)
    end = move(policy, task, q, target, simulation.step, simulation.objects)
    miss = simulation.distance_to(target)
    verdict = f"In simulation it ends {1000 * miss:.1f} mm from {target.round(3)}"
    verdict += " and touches something on the way" if simulation.touched else ""
    print(f"{verdict}, at {in_words(units, end)}.")
    if options.dry_run:
        return
    if simulation.touched or miss > task.config.tolerance:
        raise RunError("The rehearsal failed, so nothing was sent.")

    def step_both(targets):
        simulation.step(targets)  # with no tracker, the cube is taken to move as the simulated one does
        return follower.step(targets)

    follower.engage()
    simulation.restart(q := follower.read(), objects)
    end = move(policy, task, q, target, step_both, tracker or simulation.objects)
    print(f"The tip ends at {policy.arm.forward_kinematics(end).round(3)} m. The servos hold it there.")


def scene(options, task, tracker):
    """The start, the target and the objects. A dry run draws those that are left out."""
    (q, target, objects), count = task.sample(np.random.default_rng(0)), len(task.scene.objects)
    if not options.dry_run and not (options.port and options.target):
        raise InputError("Give --port and --target, or else --dry-run.")
    if (options.cube or tracker) and not count:
        raise InputError("This run only reaches, so it would ignore --cube and --tracker.")
    if tracker is not None and not callable(tracker):
        raise InputError(f"--tracker takes FILE.py:FUNCTION, but got {tracker!r}.")
    if tracker:
        objects = checked_objects(tracker(), count)
    elif options.cube:
        turns = [(x, y, math.radians(yaw) / 2) for x, y, yaw in options.cube]
        poses = [[x, y, task.resting_height, 0, 0, math.sin(half), math.cos(half)] for x, y, half in turns]
        objects = checked_objects(poses, count)
    elif count and not options.dry_run:
        raise InputError("Say where the cube is, with --cube or --tracker.")
    return q, np.array(options.target or target), objects


def number(text):
    return float(finite_array("offset", text, ()))


def in_words(units, q):
    return ", ".join(f"{key} {value:.1f}" for key, value in units.to_lerobot(q).items())


def main(arguments):
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("run", help="A run's folder.")
    add("--dry-run", action="store_true", help="Only rehearse. With --port, from where the real arm is.")
    add("--port", help="As lerobot-find-port gives it.")
    add("--id", default="follower", help="The id under which LeRobot calibrated the arm.")
    add("--lerobot-python", default="python", help="The Python that has LeRobot.")
    add("--target", nargs=3, type=float, metavar=("X", "Y", "Z"), help="Metres, for the tip or the cube.")
    add("--cube", nargs=3, type=float, action="append", metavar=("X", "Y", "YAW"), help="Metres, degrees.")
    add("--tracker", metavar="FILE.py:FUNCTION", help="Gives the cube's pose each step, or None if lost.")
    add("--flip", nargs="+", default=[], metavar="JOINT", help="Joints that turn against the file's way.")
    offset = "What LeRobot reads at the middle of the file's range. [default: 0]"
    add("--offset", nargs=2, action="append", default=[], metavar=("JOINT", "DEGREES"), help=offset)
    options = parser.parse_args(arguments)
    try:
        with ExitStack() as stack:
            drive(options, stack)
    except KeyboardInterrupt:
        print("Stopped. Servos that were on hold their position.", file=sys.stderr)
        return 130
    except (InputError, RunError) as error:
        print(
            f"error: {error}" + " Servos that were on hold their position." * bool(options.port),
            file=sys.stderr,
        )
        return 2 if isinstance(error, InputError) else 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
