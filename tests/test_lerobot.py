"""examples/drive_so101.py over simulated servos: through a stand-in for LeRobot, and through LeRobot itself.

The second needs a Python that has LeRobot, named by LEROBOT_PYTHON. `make test-lerobot` sets one up.
"""

import _thread
import json
import os
import signal
import sys
from contextlib import ExitStack, closing
from types import SimpleNamespace

import numpy as np
import pytest
from feetech_bus import GOAL, IDS, RANGES, TORQUE, Servos, serial_port
from run_helpers import ROOT, RUN, tiny_run

from reacharm.common.errors import RunError

sys.path.append(str(ROOT / "examples"))
import drive_so101
import so101_follower

LEROBOT_PYTHON = os.environ.get("LEROBOT_PYTHON")
NAMES = "shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper"
TICK = 2 * np.pi / 4095
MIDDLES = np.mean(RANGES, axis=1)
# This arm's elbow turns against the file's way, and its wrist reads 10° where the file has 0.
MOUNTING = "--flip", "elbow_flex", "--offset", "wrist_flex", "10"
SIGNS, WRIST = np.array([1, 1, -1, 1, 1, 1]), np.radians([0, 0, 0, 10, 0, 0])
START = np.array([0.3, 0.2, 1.2, 1.0, 0.1, 0.2])
REACH = "--target", 0.2, -0.1, 0.2
PICK = "--target", 0.22, 0.03, 0.07, "--cube", 0.2, -0.03, 20


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder, limits = tmp_path_factory.mktemp("runs"), {"max_speed": 1, "max_acceleration": 5}
    settings = RUN | limits | {"urdf": ROOT / "examples/hobby_arm.urdf", "agent": "classical"}
    settings |= {"validation_episodes": 1, "evaluation_episodes": 1}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("reacharm.experiments.evaluation.figures.plot_learning_curves", lambda *_: None)
        reach = tiny_run(folder / "reach", settings, rate=30, episode_seconds=3)
        return {REACH: reach, PICK: tiny_run(folder / "pick", settings, task="pick")}


class StandIn:
    """For the bridge, where LeRobot is absent. Its clock jumps ahead instead of sleeping."""

    def __init__(self, servos):
        self.servos, self.now, (self.least, self.most) = servos, 0.0, RANGES[-1]

    def sleep(self, seconds):
        self.now += seconds

    def ask(self, message, seconds):
        if message == "engage":
            self.ask(self.ask("read", seconds), seconds)
            return self.servos.write(TORQUE, dict.fromkeys(IDS, b"\1"))
        if message == "read":
            if (ticks := self.servos.sense()) is None:
                raise RunError("LeRobot says: Failed to sync read.")
            values = [
                *((ticks - MIDDLES) * 360 / 4095)[:5],
                100 * (ticks[5] - self.least) / (self.most - self.least),
            ]
            return {f"{name}.pos": value for name, value in zip(NAMES, values, strict=True)}
        values = np.array([message.get(f"{name}.pos", np.nan) for name in NAMES])
        ticks = [
            *(values * 4095 / 360 + MIDDLES)[:5],
            self.least + values[5] / 100 * (self.most - self.least),
        ]
        goals = {servo: round(tick).to_bytes(2, "little") for servo, tick in enumerate(ticks, 1) if tick > 0}
        return self.servos.write(GOAL, goals)

    def wait(self, seconds):
        pass

    def close(self):
        pass


@pytest.fixture(params=["stand-in", "lerobot"])
def drive(request, runs, monkeypatch, tmp_path, capsys):
    """Runs the example against a "real" arm that is another simulation, behind servos that count ticks."""
    if request.param == "lerobot" and not LEROBOT_PYTHON:
        pytest.skip("LeRobot is absent; run make test-lerobot")
    stack = ExitStack()

    def connect(servos):
        if request.param == "stand-in":
            stand_in = StandIn(servos)
            monkeypatch.setattr(drive_so101, "Bridge", lambda *_: stand_in)
            clock = SimpleNamespace(monotonic=lambda: stand_in.now, sleep=stand_in.sleep)
            monkeypatch.setattr(so101_follower, "time", clock)
            return "--port", "none"
        calibration = {
            name: {"id": servo, "drive_mode": 0, "homing_offset": 0, "range_min": least, "range_max": most}
            for name, servo, (least, most) in zip(NAMES, IDS, RANGES, strict=True)
        }
        (folder := tmp_path / "robots/so_follower").mkdir(parents=True, exist_ok=True)
        (folder / "follower.json").write_text(json.dumps(calibration))
        # These classes use torch only to name a type, which spares the tests a second copy of it.
        (tmp_path / "torch.py").write_text("class Tensor: ...")
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))
        monkeypatch.setenv("HF_LEROBOT_CALIBRATION", str(tmp_path))
        return "--port", stack.enter_context(serial_port(servos)), "--lerobot-python", LEROBOT_PYTHON

    def run(job, *flags, **faults):
        world = stack.enter_context(closing(drive_so101.Simulation(runs[job])))
        arm, count = world.task.arm, world.task.arm.joint_count
        zeros, poses = MIDDLES + WRIST / TICK, []
        if arm.grasps:  # its calibrated range is its whole stroke
            zeros[5] = RANGES[5][0] - arm.description.gripper.closed / TICK
            poses = [0.2, -0.03, world.task.resting_height, 0, 0, np.sin(0.1745), np.cos(0.1745)]
        world.restart(START[:count], np.reshape(poses, (-1, 7)))

        def to_ticks(q):
            return np.rint(zeros + SIGNS * np.append(q, START[count:]) / TICK).astype(int).tolist()

        servos = Servos(
            to_ticks(START[:count]),
            lambda goal: to_ticks(world.step((SIGNS * (goal - zeros) * TICK)[:count])),
            **faults,
        )
        start = servos.ticks
        status = drive_so101.main([*map(str, (runs[job], *job, *MOUNTING, *connect(servos), *flags))])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err, servos=servos, world=world, start=start)

    with stack:
        yield run


@pytest.mark.parametrize(("job", "rate"), [(REACH, 30), (PICK, 10)], ids=["reach", "pick"])
def test_it_starts_where_the_arm_is_keeps_the_limits_and_arrives(drive, job, rate):
    done = drive(job)
    assert done.status == 0, done
    assert done.world.distance_to(np.array(job[1:4])) < done.world.task.config.tolerance
    assert not done.world.touched and done.servos.are_on
    np.testing.assert_allclose(done.servos.goals_when_switched_on, done.start, atol=1)
    path = np.array([done.start, done.start, *done.servos.goals])
    # Whole ticks may add one to a step, and two to its change. So may switching on.
    assert 0.5 / rate / TICK < abs(np.diff(path, axis=0)).max() <= 1 / rate / TICK + 2
    assert abs(np.diff(path, 2, axis=0)).max() <= 5 / rate**2 / TICK + 3


def frozen_from(first, kept):
    return lambda count, ticks: kept.setdefault(min(count, first), ticks)


def interrupt():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts by ignoring it
    _thread.interrupt_main()


FAULTS = {
    "silent": (lambda count, ticks: ticks if count < 20 else None, 1, ""),
    "frozen": (frozen_from(20, {}), 1, "stay the same"),
    "jump": (lambda count, ticks: [ticks[0] + 900 * (count == 20), *ticks[1:]], 1, "shoulder_pan jumped"),
    "outside": (lambda count, ticks: [0 if count == 20 else ticks[0], *ticks[1:]], 1, "outside its range"),
    "ctrl-c": (lambda count, ticks: (count == 20 and interrupt()) or ticks, 130, "Stopped"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_it_holds_position_after_a_fault(drive, name):
    fault, status, words = FAULTS[name]
    done = drive(REACH, fault=fault)
    assert done.status == status and words in done.err and "hold" in done.err and done.err.count("\n") == 1
    assert done.servos.are_on and 15 < len(done.servos.goals) <= (30 if name == "frozen" else 19)


def test_a_dry_run_or_a_refusal_writes_nothing(drive):
    done = drive(REACH, "--dry-run")
    assert (done.status, done.servos.writes, done.servos.readings) == (0, 0, 1)
    assert "elbow_flex.pos -68.7, wrist_flex.pos 67.3" in done.out and "In simulation it ends" in done.out
    done = drive(PICK, "--target", 0.2, 0, 0.6)
    assert (done.status, done.servos.writes) == (1, 0) and "rehearsal failed" in done.err


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "Give --port and --target"),
        ("--dry-run --flip elbow", "did you mean 'elbow_flex'"),
        ("--dry-run --offset elbow_flex ten", "offset must be numbers"),
        ("--dry-run --cube 0.2 0 0", "would ignore --cube"),
        ("--dry-run --target 3 0 0", "out of the arm's reach"),
        ("--port none --target 0.2 0 0.2 --lerobot-python absent", "Cannot start absent"),
    ],
)
def test_a_mistake_gets_one_line(flags, cause, runs, capsys):
    assert drive_so101.main([str(runs[REACH]), *flags.split()]) == 2
    assert cause in (err := capsys.readouterr().err) and err.count("\n") == 1


def test_a_run_without_limits_and_a_python_without_lerobot_are_refused(runs, shared_run, capsys):
    assert drive_so101.main([str(shared_run), "--dry-run"]) == 2
    flags = "--port", "none", "--lerobot-python", sys.executable
    assert drive_so101.main([*map(str, (runs[REACH], *REACH, *flags))]) == 1
    assert "--max-speed" in (err := capsys.readouterr().err) and "No module named 'lerobot'" in err
