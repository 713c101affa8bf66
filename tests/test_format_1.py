"""A run of format 1, which every later version must open. Never make it again: migrate it in `open_run`."""

import json
import shutil
import tomllib

import numpy as np
import pytest
from run_helpers import ROOT

from reacharm.experiments import evaluate, load_policy, record, resume
from reacharm.experiments.runs.folder import open_run, read_metrics
from reacharm.experiments.runs.old_runs import BEFORE_THEY_EXISTED
from reacharm.experiments.runs.own_code import OwnCode
from reacharm.experiments.runs.plan import make_plan

pytestmark = pytest.mark.usefixtures("one_core")


@pytest.fixture
def old_run(tmp_path):
    return shutil.copytree(ROOT / "tests/runs/format-1", tmp_path / "run")


def test_it_scores_as_it_did(old_run):
    """These move if the policy is given another observation than the one it learned on."""
    then, now = json.loads((old_run / "result.json").read_text()), evaluate(old_run)
    for name in ("median_error_m", "p95_error_m", "effort", "jitter", "peak_joint_speed"):
        assert now[name] == pytest.approx(then[name], rel=1e-3)


def test_it_loads_records_and_resumes(old_run):
    assert np.isfinite(load_policy(old_run).torque([0, 0, 0], [0, 0, 0], [0.3, 0.2, 0.6])).all()
    assert record(old_run, episodes=1, width=64, height=64).stat().st_size > 1000
    earlier = read_metrics(old_run)
    resume(old_run, steps=300, quiet=True)
    *kept, added = read_metrics(old_run)
    assert (kept, added["steps"]) == (earlier, 300)


def test_its_config_means_the_same_whether_opened_or_given_to_train(old_run):
    config = open_run(old_run, OwnCode()).config
    assert make_plan({}, old_run / "config.toml").config == config
    assert (config.agent.momentum, config.agent.weight_decay, config.agent.policy_rate) == (0.9, 0, 1)


def test_every_newer_setting_says_what_it_was_before(old_run):
    """If this fails, give your new setting a row in experiments/runs/old_runs.py."""
    then = tomllib.loads((old_run / "config.toml").read_text())
    for section, now in open_run(old_run, OwnCode()).config.tables().items():
        assert now.keys() - then[section].keys() - {"scales"} <= BEFORE_THEY_EXISTED.get(section, {}).keys()
