"""`evaluate`, `record` and `load_policy`, against independent calculation."""

import csv
import json
from xml.etree import ElementTree

import gymnasium
import numpy as np
import pytest
from PIL import Image
from run_helpers import assert_refused, contents, reacharm
from scipy.stats import binomtest

from reacharm.common.errors import InputError
from reacharm.envs.trajectories import Trajectories
from reacharm.experiments import evaluate, load_policy, record
from reacharm.experiments.evaluation import results
from reacharm.experiments.problems.problem import EVALUATION_SEED
from reacharm.experiments.runs.plan import make_plan
from reacharm.experiments.video import recording

pytestmark = pytest.mark.usefixtures("one_core")


@pytest.fixture(scope="module")
def plan():
    return make_plan({})


@pytest.fixture
def played():
    """Five episodes of 2 s. The last half second is samples 75 to 100."""
    distance = np.full((5, 101), 0.3)
    distance[0, 20:] = 0.001  # settles at 0.4 s
    distance[1, 75:] = 0.008  # just in time
    distance[2, 76:] = 0.002  # a sample too late
    distance[3, 10:] = 0.003  # but touches something
    distance[4, 30:] = 0.03  # never near enough
    target = np.broadcast_to([0.1, 0.2, 0.3], (5, 101, 3))
    q, qd, torque = np.zeros((3, 5, 101, 3))
    qd[2, 5] = -9, 3, 0
    torque[:, 1:, 0] = 5  # half of the waist's limit
    torque[:, 1::2, 2] = 0.8  # a tenth of the elbow's, on and off
    contact = np.zeros((5, 101), bool)
    contact[3, 4] = True
    tip = target + distance[..., None] * [0.6, 0, -0.8]
    return Trajectories(0.02, target, tip, q, qd, torque, contact, distance)


def read_csv(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_each_measure(played, plan):
    result = results.summarise(played, plan.definition.controller().task, "ddpg", 0.01)
    expected = {
        "episodes": 5,
        "success_rate": 0.4,
        "success_rate_5cm": 0.6,
        "success_rate_2cm": 0.4,
        "success_rate_5mm": 0.2,
        "median_error_m": 0.003,
        "p95_error_m": 0.008 + 0.8 * (0.03 - 0.008),
        "median_settle_s": 1.5,
        "effort": ((0.5**2 + 0.1**2 / 2) / 3) ** 0.5,
        "jitter": 0.1,
        "peak_joint_speed": 9,
        "peak_speed_of_limit": 1.5,
        "contact_rate": 0.2,
    }
    assert {name: result[name] for name in expected} == pytest.approx(expected)
    assert result["jitter_by_joint"] == pytest.approx({"waist": 0, "shoulder": 0, "elbow": 0.1})
    assert result["failures"] == {
        "touched something": 1,
        "never came within the tolerance": 1,
        "did not stay within the tolerance": 1,
    }
    assert (result["control"], result["guidance"]) == ("torque", "ik")
    assert "40.0% at 10 mm (95% interval 11.8% to 76.9%)" in results.describe(result)

    strict = results.summarise(played, plan.definition.controller().task, "ddpg", 0.0001)
    assert strict["median_settle_s"] is None and "never settle" in results.describe(strict)


@pytest.mark.parametrize(("successes", "trials"), [(0, 1), (2, 5), (990, 1000), (1000, 1000)])
def test_the_interval_is_wilsons(successes, trials):
    expected = binomtest(successes, trials).proportion_ci(method="wilson")
    assert results.wilson_interval(successes, trials) == pytest.approx(tuple(expected))


def test_the_tables(played, plan, tmp_path):
    results.write_episodes(tmp_path / "episodes.csv", played, plan.arm, 0.01)
    rows = read_csv(tmp_path / "episodes.csv")
    assert [row["success"] for row in rows] == ["1", "1", "0", "0", "0"]
    assert [row["settle_s"] for row in rows] == ["0.4", "1.5", "1.52", "0.2", ""]
    results.write_trajectories(tmp_path / "trajectories.csv", played, plan.arm)
    rows = read_csv(tmp_path / "trajectories.csv")
    expected = {
        "episode": 2,
        "time_s": 0.1,
        "qd_waist": -9,
        "torque_elbow": 0.8,
        "tip_x": 0.28,
        "target_y": 0.2,
    }
    assert len(rows) == 505
    assert {name: float(rows[2 * 101 + 5][name]) for name in expected} == pytest.approx(expected)


def test_json_is_the_runs_result_and_writes_nothing(run):
    before = contents(run)
    assert reacharm("evaluate", run, "--json") == (0, (run / "result.json").read_text(), "")
    assert contents(run) == before
    other = json.loads(reacharm("evaluate", run, "--json", "--episodes", 65, "--tolerance", 1).out)
    assert (other["episodes"], other["tolerance_m"]) == (65, 1) and other["success_rate"] > 0


def test_figures_go_to_a_new_folder_each_time(run):
    for kind, folder in (("pdf", "evaluation"), ("svg", "evaluation-2")):
        assert reacharm("evaluate", run, "--figures", kind).out.endswith(f"See {run / folder}.\n")
    for name in ("misses", "rollout"):
        assert (run / f"evaluation/{name}.pdf").read_bytes().startswith(b"%PDF")
        assert ElementTree.parse(run / f"evaluation-2/{name}.svg").getroot().tag.endswith("svg")
    with pytest.raises(InputError, match="give out as well"):
        evaluate(run, figures="pdf")


def test_load_policy_commands_what_evaluation_recorded(shared_run, tmp_path):
    evaluate(shared_run, episodes=1, csv=True, out=tmp_path)
    table = np.genfromtxt(tmp_path / "trajectories.csv", delimiter=",", names=True)
    policy = load_policy(shared_run)
    assert (policy.joint_names, policy.period) == (["waist", "shoulder", "elbow"], 0.02)

    env = gymnasium.make("reacharm.envs:Reach-v0")
    _, info = env.reset(seed=EVALUATION_SEED)
    for row in table[1:]:
        torque = policy.torque(info["q"], info["qd"], info["target"])
        np.testing.assert_allclose(torque, [row[f"torque_{name}"] for name in policy.joint_names], atol=1e-3)
        info = env.step(torque / [10, 20, 8])[-1]
    assert info["distance"] == pytest.approx(table["distance_m"][-1], abs=1e-4)
    with pytest.raises(InputError, match="out of the arm's reach"):
        policy.torque(info["q"], info["qd"], [9, 0, 0])


def test_record_tours_the_targets(run, monkeypatch):
    filmed, record_video = [], recording.record_video
    monkeypatch.setattr(
        recording, "record_video", lambda *given: filmed.append(given[2]) or record_video(*given)
    )
    tour = ["--target", -0.3, "-2e-1", 0.5, "--target", 0.3, 0, 0.7, "--width", 96, "--height", 64]
    assert reacharm("record", run, *tour, "--out", run / "tour.gif").out == f"{run / 'tour.gif'}\n"
    assert filmed[0].target[:, -1].tolist() == [[-0.3, -0.2, 0.5], [0.3, 0, 0.7]]
    np.testing.assert_array_equal(filmed[0].q[1, 0], filmed[0].q[0, -1])
    with Image.open(run / "tour.gif") as video:
        assert video.size == (96, 64)

    assert record(run, target=np.array([0.3, 0, 0.7]), width=64, height=64) == run / "recording.mp4"
    assert len(filmed[1]) == 1
    assert_refused(reacharm("record", run, *tour, "--episodes", 1), "2 targets")
    assert_refused(reacharm("record", run, "--out", "a.avi"), ".mp4 or .gif")
    assert_refused(reacharm("record", run, "--target", 0, 0, 2.15), "1.000 m out")
    (run / "rollout.mp4").touch()
    assert_refused(reacharm("record", run, "--out", run / "rollout.mp4"), "run's own video")
