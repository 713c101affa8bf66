"""LeRobot's SO-101 follower in a run's units, with every reading checked. drive_so101.py uses it."""

import json
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from queue import Empty, Queue
from threading import Thread

import numpy as np

from reacharm.common.errors import InputError, RunError, unknown_name

MOTORS = "shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper"
BRIDGE = Path(__file__).with_name("so101_bridge.py")
START_SECONDS, STALE_SECONDS = 60, 0.25
# A reading is wild if it is this many radians outside its range, or came faster than any such servo turns.
SLACK, TOP_SPEED = 0.15, 8.0
# Readings are frozen if not one tick changes for STALE_SECONDS, while a target moves by this many radians.
NOTICEABLE = 0.04


class Units:
    """LeRobot gives degrees from the middle of a joint's calibrated range, and the gripper from 0 to 100."""

    def __init__(self, arm, flipped=(), offsets=()):
        """`offsets` pairs a joint with the degrees that LeRobot reads at the middle of the file's range."""
        names = arm.joint_names
        for name in sorted({*names} - {*MOTORS}):
            raise InputError(f"This run's joint {name!r} is none of the SO-101's: {', '.join(MOTORS)}.")
        for name in sorted({*flipped, *dict(offsets)} - {*names}.difference(["gripper"])):
            raise InputError(unknown_name("joint", name, [each for each in names if each != "gripper"]))
        self.keys = [f"{name}.pos" for name in names]
        self.scale = np.radians([-1.0 if name in flipped else 1.0 for name in names])
        self.zero = (arm.lower + arm.upper) / 2 - self.scale * [dict(offsets).get(name, 0) for name in names]
        if arm.grasps:
            gripper = arm.description.gripper
            widest = arm.upper[-1] if gripper.open > gripper.closed else arm.lower[-1]
            self.zero[-1], self.scale[-1] = gripper.closed, (widest - gripper.closed) / 100

    def from_lerobot(self, observation):
        return self.zero + self.scale * np.array([observation[key] for key in self.keys], float)

    def to_lerobot(self, q):
        return dict(zip(self.keys, ((q - self.zero) / self.scale).tolist(), strict=True))


class Bridge:
    """LeRobot's pins clash with ours, so it runs in a Python of its own, at the other end of two pipes."""

    def __init__(self, python, port, name):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        try:  # in its own session, so that Ctrl-C cannot cut a packet short
            self._process = subprocess.Popen([python, BRIDGE, port, name], **pipes, start_new_session=True)
        except OSError as error:
            raise InputError(f"Cannot start {python}: {error.strerror}. Give --lerobot-python.") from None
        self._answers = Queue()
        Thread(target=self._listen, daemon=True).start()

    def ask(self, message, seconds):
        with suppress(BrokenPipeError):  # its last answer says why
            print(json.dumps(message), file=self._process.stdin, flush=True)
        return self.wait(seconds)

    def wait(self, seconds):
        try:
            answer = json.loads(self._answers.get(timeout=seconds))
        except Empty:
            raise RunError(f"The arm gave no answer within {seconds:g} s.") from None
        if "error" in answer:
            raise RunError(f"LeRobot says: {answer['error'].rstrip('.')}.")
        return answer

    def close(self):
        with suppress(BrokenPipeError):
            self._process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        self._process.kill()

    def _listen(self):
        with self._process.stdout as lines:
            for line in lines:
                self._answers.put(line)
        self._answers.put('{"error": "its process has ended"}')


class Follower:
    """A stale or wild reading raises RunError. Nothing more is sent, so the servos hold their targets."""

    def __init__(self, bridge, units, arm, period):
        self._bridge, self._units, self._arm, self._period = bridge, units, arm, period
        self._q = self._targets = self._changed = None
        self._read_at = 0.0

    def engage(self):
        """Switch the servos on, where they are."""
        self._bridge.ask("engage", START_SECONDS)

    def read(self):
        q, now = self._units.from_lerobot(self._bridge.ask("read", STALE_SECONDS)), time.monotonic()
        arm, last = self._arm, q if self._q is None else self._q
        in_range = (q >= arm.lower - SLACK) & (q <= arm.upper + SLACK)
        for joint in np.flatnonzero(~in_range):
            raise RunError(
                f"{arm.joint_names[joint]} reads {q[joint]:.2f} rad, outside its range of "
                f"{arm.lower[joint]:.2f} to {arm.upper[joint]:.2f}. Check --flip and --offset."
            )
        for joint in np.flatnonzero(abs(q - last) > TOP_SPEED * max(now - self._read_at, self._period)):
            raise RunError(f"{arm.joint_names[joint]} jumped from {last[joint]:.2f} to {q[joint]:.2f} rad.")
        if self._changed is None or (q != last).any():
            self._changed = None if self._targets is None else (now, self._targets)
        elif now - self._changed[0] > STALE_SECONDS:
            moved = abs(self._targets - self._changed[1])[: arm.joint_count - arm.grasps]  # a grip may stall
            if moved.max() > NOTICEABLE:
                raise RunError("The readings stay the same while the targets move.")
        self._q, self._read_at = q, now
        return q

    def step(self, targets):
        """Send the targets, and read the arm when it is time for the next. It never hurries to catch up."""
        started, self._targets = time.monotonic(), targets
        self._bridge.ask(self._units.to_lerobot(targets), STALE_SECONDS)
        time.sleep(max(started + self._period - time.monotonic(), 0))
        return self.read()
