"""Resolution, dead band and backlash, against where a servo must come to rest."""

import tomllib

import numpy as np
import pytest
import tomli_w
from numpy.testing import assert_allclose, assert_array_equal
from run_helpers import assert_refused, reacharm, tiny_run

from reacharm.envs.single import ArmEnv
from reacharm.envs.vector import ArmVectorEnv
from reacharm.experiments.runs.folder import open_run
from reacharm.experiments.runs.own_code import OwnCode

NAMES = "resolution", "dead_band", "backlash"
START = 0.3


def rests(moves, **settings):
    """The first joint, which gravity does not load, after each move of its target. And its reading."""
    overdamped = 3 * np.array(ArmEnv(control="position").config.servo_damping)  # so that it does not coast
    env = ArmEnv(control="position", servo_damping=overdamped, **settings)
    env.reset(seed=0, options={"q": [START, 0.6, 0.9], "target": [0.3, 0.2, 0.6]})
    step, found = 1.25 * 0.02 * env.config.scales.speed[0], []
    for move in moves:
        for action in [move / step / 40] * 40 + [0] * 60:
            observation, *_, info = env.step([action, 0, 0])
        found.append(info["q"][0] - START)
    return found, observation[0] * env.arm.upper[0]


@pytest.mark.parametrize(
    ("vary", "expected"),
    [
        ({"resolution": 0}, [0.015, 0.215, 0.185, 0.085]),
        ({"resolution": 0.05}, [0.0, 0.2, 0.2, 0.1]),
        ({"dead_band": 0.02}, [0.0, 0.195, 0.195, 0.105]),
        ({"backlash": 0.05}, [0.0, 0.19, 0.19, 0.11]),
    ],
)
def test_a_joint_rests_where_the_error_leaves_it(vary, expected):
    assert_allclose(rests([0.015, 0.2, -0.03, -0.1], vary=vary)[0], expected, atol=3e-3)


def test_readings_come_in_whole_ticks():
    (rest,), reading = rests([0.2], vary={"resolution": 0.1, "dead_band": 0.03})
    assert rest == pytest.approx(0.17, abs=3e-3) and reading - START == pytest.approx(0.2, abs=1e-6)


def test_randomize_draws_them_for_servos_and_changes_no_other_draw():
    varied = ArmVectorEnv(100, control="position", randomize=True)
    without = ArmVectorEnv(100, control="position", randomize=True, vary=dict.fromkeys(NAMES, 0))
    for envs in (varied, without):
        envs.reset(seed=0)
    drawn, others = varied.get_state(), without.get_state()
    for name in ("q", "goal", "mass", "noise", "delay", "randoms"):
        assert_array_equal(drawn[name], others[name])
    for name in NAMES:
        shares = drawn[name] / getattr(varied.config.vary, name)[1]
        assert 0 <= shares.min() < 0.05 and 0.95 < shares.max() <= 1 and name not in others
    assert abs(np.corrcoef(drawn["resolution"][:, 0], drawn["mass"][:, 0])[0, 1]) < 0.3
    assert ArmEnv(control="torque", randomize=True).config.vary.backlash is None


def test_a_run_from_before_them_stays_without(tmp_path, no_curves):
    path = tiny_run(tmp_path / "run", control="position", randomize=True) / "config.toml"
    tables = tomllib.loads(path.read_text())
    assert all(tables["task"]["vary"].pop(name)[1] > 0 for name in NAMES)
    path.write_text(tomli_w.dumps(tables))
    vary = open_run(path.parent, OwnCode.of({})).definition.config.vary
    assert [getattr(vary, name) for name in NAMES] == [(0, 0)] * 3 and vary.mass == (0.75, 1.25)


def test_they_are_refused_without_servos(shared_run):
    assert_refused(reacharm("evaluate", shared_run, "--json", "--vary", "backlash", 0.01), "is for servos")
