"""`watch` without a browser: the page's own server runs, and the test plays the user and the clock."""

import shutil
import socket
from contextlib import closing

import numpy as np
import psutil
import pytest
from run_helpers import PENDULUM, RUN, assert_refused, reacharm, tiny_run

from reacharm.experiments import evaluate
from reacharm.experiments.runs.folder import create_run
from reacharm.experiments.runs.own_code import OwnCode
from reacharm.experiments.runs.plan import make_plan
from reacharm.experiments.watching.arm_page import PosedArm
from reacharm.experiments.watching.live_run import SHOVE, LiveRun
from reacharm.experiments.watching.server import serve
from reacharm.robot.config import ArmConfig

pytestmark = pytest.mark.usefixtures("one_core", "no_curves")
CLASSICAL = RUN | {"agent": "classical", "evaluation_episodes": 1}


@pytest.fixture(scope="module")
def classical(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("reacharm.experiments.evaluation.figures.plot_learning_curves", lambda *_: None)
        return tiny_run(tmp_path_factory.mktemp("watched") / "run", CLASSICAL)


@pytest.fixture
def served(classical):
    with serve(classical, port=0) as served:
        yield served


def play(page, seconds):
    for _ in range(round(10 * seconds)):
        page.update(0.1)


def drag(handle, point, held=False):
    handle.dragged(np.array([*point, 0, 0, 0, 1.0]), held)


def tip(live):
    return live.arm.forward_kinematics(live.view.q)


def test_it_plays_the_evaluation_episodes_in_real_time(served, classical):
    page, live = served.page, served.page.live
    page.repeats.value = False
    for _ in range(live.task.config.step_limit):
        page.update(live.period * (1 + 1e-9))
    assert live.is_over and live.error == pytest.approx(evaluate(classical)["median_error_m"])
    page.repeats.value = True
    play(page, 0.1)
    assert live.episode == 2 and not live.is_over


def test_the_arm_follows_a_dragged_target_and_recovers_from_a_shove(served):
    page, live, point = served.page, served.page.live, (0.3, 0.2, 0.6)
    drag(page.target_handle, point)
    play(page, 3)
    assert live.episode == 1 and np.linalg.norm(tip(live) - point) < 0.01

    drag(page.target_handle, (5, 0, 0))  # out of reach, so the arrows spring back
    play(page, 0.3)
    np.testing.assert_allclose([live.view.target, page.target_handle.arrows.position], [point] * 2)

    page.request("Shove")
    page.update(0)
    assert np.linalg.norm(tip(live) - point) > SHOVE * live.arm.reach / 2
    play(page, 2)
    assert np.linalg.norm(tip(live) - point) < 0.01
    errors, *torques = np.array(live.history).T
    assert errors.max() > 0.05 > 0.01 > errors[-1]
    holding = live.arm.gravity_torque(live.view.q) / live.arm.effort
    np.testing.assert_allclose(np.array(torques)[:, -1], holding, atol=0.02)


def test_pause_step_and_reset(served):
    page, live = served.page, served.page.live
    start = live.view
    page.paused.value = True
    play(page, 0.3)
    np.testing.assert_array_equal(live.view.q, start.q)
    page.paused.value, before = False, list(live.history)
    page.request("Step")
    play(page, 0.3)
    assert page.paused.value and list(live.history)[:-1] == before[1:] and (live.view.q != start.q).all()
    page.request("Reset")
    page.update(0)
    assert live.episode == 2 and (live.view.target != start.target).all()


def test_it_listens_on_this_machine_alone_and_opens_no_tunnel(served, monkeypatch):
    port = served.server.get_port()
    sockets = psutil.Process().net_connections()
    assert {each.laddr.ip for each in sockets if each.laddr.port == port} == {"127.0.0.1"}
    monkeypatch.setattr(
        "viser.ViserServer.request_share_url", lambda *_: pytest.fail("It asked for a tunnel.")
    )
    assert served.server.request_share_url() is None


def test_it_waits_for_a_first_policy_and_takes_up_each_new_one(run, shared_run, tmp_path):
    other = tiny_run(tmp_path / "other", seed=1, steps=60) / "policy.safetensors"
    (policy := run / "policy.safetensors").unlink()
    with serve(run, port=0) as (_, _, page):
        live, start, seen = page.live, page.live.view.q, np.ones((1, 24), np.float32)
        play(page, 0.3)
        np.testing.assert_array_equal(live.view.q, start)
        shutil.copy(shared_run / policy.name, policy)
        play(page, 0.5)
        assert (live.view.q != start).all() and "200 steps" in live.progress
        first = live.policy.act(seen)
        other.replace(policy)
        play(page, 0.3)
        second = live.policy.act(seen)
        assert (second != first).any()
        policy.write_bytes(b"damaged")
        play(page, 0.3)
        np.testing.assert_array_equal(live.policy.act(seen), second)


@pytest.mark.parametrize("goal", ["moving", "pose"])
def test_other_goals_follow_a_drag(goal, tmp_path):
    arm = {"urdf": "kuka"} if goal == "pose" else {}
    with closing(
        LiveRun(tiny_run(tmp_path, CLASSICAL | arm, goal=goal, episode_seconds=1.5), OwnCode())
    ) as live:
        q = 0.8 * live.view.q
        live.move_target(pose := np.r_[live.arm.forward_kinematics(q), live.arm.tip_orientation(q)])
        for _ in range(150):
            live.step()
        np.testing.assert_allclose(live.view.target, pose[: live.task.target_size])
        assert np.linalg.norm(tip(live) - pose[:3]) < 0.01


def test_a_cube_stays_where_it_is_held_and_then_falls(tmp_path):
    run = create_run(make_plan({"task": "push"}), tmp_path / "run")
    with serve(run, port=0) as (_, _, page):
        live, (handle,) = page.live, page.object_handles
        live.policy = type("Still", (), {"act": lambda *_: np.zeros((1, 3)), "reset": lambda _: None})()
        x, y, resting = live.view.target
        drag(handle, (x, y, -1))
        page.update(0)
        assert live.view.objects[0, 2] == pytest.approx(resting)
        drag(handle, (x, y, resting + 0.02), held=True)
        play(page, 0.3)
        np.testing.assert_allclose(live.view.objects[0, :3], (x, y, resting + 0.02))
        drag(handle, (x, y, resting + 0.02))
        play(page, 0.5)
        np.testing.assert_allclose(live.view.objects[0, :3], (x, y, resting), atol=2e-3)


def test_a_file_shows_its_tip_gripper_and_contacts():
    with closing(PosedArm(ArmConfig(urdf="panda"))) as posed:
        q = np.array([0, 0, 0, -1.5, 0, 1.5, 0, 0.02])
        _, gripper, contacts = posed.describe(q)
        assert "open by 40 mm" in gripper and contacts == "Nothing touches."
        q[1] = 1.7
        assert any(line.startswith("floor touches panda_") for line in posed.describe(q))


def test_each_joint_has_a_slider_over_its_range():
    with serve("arm3", port=0) as (_, _, page):
        arm = PosedArm(ArmConfig()).arm
        assert [slider.label for slider in page.sliders] == arm.joint_names
        np.testing.assert_allclose([slider.max for slider in page.sliders], arm.upper, atol=1e-3)
        page.sliders[1].value = 0.7
        page.update(0)
        np.testing.assert_allclose(page.tip.position, arm.forward_kinematics([0, 0.7, 0]))


def test_mistakes_get_a_sentence(classical, tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert_refused(
            reacharm("watch", classical, "--port", taken.getsockname()[1]), "already in use", "--port"
        )
    assert_refused(reacharm("watch", classical, "--port", 70000), "port", "65,535")
    assert_refused(reacharm("watch", tmp_path), "not a run")
    assert_refused(reacharm("watch", tmp_path / "absent.urdf"), "absent.urdf")
    assert_refused(reacharm("watch", classical, "--tip", "hand"), "tip cannot be given")
    assert_refused(reacharm("watch", create_run(make_plan(PENDULUM), tmp_path / "run")), "Use record")
    monkeypatch.setattr("reacharm.experiments.watching.server.find_spec", lambda _: None)
    assert_refused(reacharm("watch", classical), "pip install viser")
