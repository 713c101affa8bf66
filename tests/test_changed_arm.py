"""`evaluate --urdf` and `train --init`."""

import tomllib

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from run_helpers import ROOT, RUN, assert_refused, flags, reacharm, tiny_run

from reacharm.common.state import load_state
from reacharm.experiments import evaluate, load_policy

pytestmark = pytest.mark.usefixtures("no_curves", "one_core")

ARM3 = ROOT / "urdf/arm3.urdf"


@pytest.fixture
def longer(tmp_path):
    """arm3 with 3 cm more forearm."""
    text = ARM3.read_text().replace('<origin xyz="0 0 0.35"/>', '<origin xyz="0 0 0.38"/>')
    (path := tmp_path / "longer.urdf").write_text(text)
    return path


def config_of(run):
    return tomllib.loads((run / "config.toml").read_text())


def test_a_longer_link_is_missed_by_its_extra_length(longer, tmp_path):
    settings = {"agent": "classical", "control": "position", "integral": 4, "tip_offset": [0, 0, 0.05]}
    run = tiny_run(tmp_path / "run", RUN | settings)
    own = evaluate(run)
    assert own["median_error_m"] < 0.001
    assert evaluate(run, urdf=ARM3)["median_error_m"] == pytest.approx(own["median_error_m"], abs=1e-5)
    result = evaluate(run, urdf=longer)
    assert result["median_error_m"] == pytest.approx(0.03, abs=0.002) and result["success_rate"] == 0
    assert "longer.urdf" in reacharm("evaluate", run, "--urdf", longer, "--json", "--vary", "noise", 0).out


def test_a_file_with_other_joints_is_refused(shared_run):
    assert_refused(reacharm("evaluate", shared_run, "--json", "--urdf", "kuka"), "drives", "lbr_iiwa_joint_7")
    assert_refused(reacharm("evaluate", shared_run, "--json", "--urdf", "absent.urdf"), "no such file")


def test_a_new_run_takes_the_weights_and_the_choices_and_derives_the_rest_anew(longer, tmp_path):
    old = tiny_run(tmp_path / "old", max_speed=2, rate=25, tolerance=0.02, policy_rate=0.5)
    new = tiny_run(tmp_path / "new", RUN, init=old, urdf=longer, randomize=True, seed=5, warmup_steps=1000)
    before, after = (load_state(run / "checkpoint.safetensors")["loop"]["agent"] for run in (old, new))
    best = load_state(old / "policy.safetensors")["weights"]
    for name in ("policy", "actor", "target_actor"):
        assert_array_equal(after[name]["weights"], best)
    assert_array_equal(after["critic0"]["weights"], before["critic0"]["weights"])

    old_task, new_task = config_of(old)["task"], config_of(new)["task"]
    for name in ("max_speed", "rate", "tolerance", "control", "episode_seconds"):
        assert new_task[name] == old_task[name]
    assert new_task["servo_stiffness"] != old_task["servo_stiffness"] and "vary" in new_task
    assert load_policy(new).arm.reach > load_policy(old).arm.reach + 0.02


def test_it_learns_on_and_resumes_without_the_old_run(run, tmp_path):
    new = tiny_run(tmp_path / "new", RUN, init=run, warmup_steps=40, batch_size=16)
    old_weights = load_state(run / "policy.safetensors")["weights"]
    weights = load_state(new / "checkpoint.safetensors")["loop"]["agent"]["policy"]["weights"]
    assert 0.8 < np.corrcoef(weights, old_weights)[0, 1] < 1
    run.rename(tmp_path / "moved")
    assert reacharm("train", "--resume", new, "--steps", 240).status == 0


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"urdf": "kuka"}, "by 7 joints"),
        ({"hidden": [9]}, "hidden layers [9]"),
        ({"init": "absent"}, "not a run"),
    ],
)
def test_weights_that_do_not_fit_are_refused(changes, cause, shared_run, tmp_path):
    outcome = reacharm("train", *flags(RUN | {"init": shared_run} | changes), "--out", tmp_path / "new")
    assert_refused(outcome, cause)
    assert not (tmp_path / "new").exists()
