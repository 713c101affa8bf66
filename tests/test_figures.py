from dataclasses import replace

import numpy as np
import pytest
from scripted_episodes import scripted_episodes

from reacharm.common.errors import InputError
from reacharm.envs.obstacles import Obstacle
from reacharm.experiments.evaluation import figures
from reacharm.experiments.evaluation.figures import plot_learning_curves, plot_misses, plot_rollout
from reacharm.robot.arm import Arm
from reacharm.robot.config import ArmConfig
from reacharm.robot.loading import load_arm

BAD_MATHTEXT = r"_cost $\frac{$ 5"


@pytest.fixture(scope="module")
def arm():
    return load_arm(ArmConfig())


@pytest.fixture
def episodes(arm):
    return scripted_episodes(arm, arm.random_poses(4, seed=1), arm.random_poses(4, seed=2))


@pytest.fixture
def drawn(monkeypatch):
    """The figures that would have been saved."""
    kept = []
    monkeypatch.setattr(figures, "save_figure", lambda figure, _: kept.append(figure))
    return kept


def test_learning_curves_leave_out_what_was_not_measured(drawn):
    rows = [
        {"steps": 100, "success_rate": np.nan, "episode_return": -9, "predicted_q": "", "actual_return": -8},
        {"steps": "200", "success_rate": "nan", "episode_return": "-3", "predicted_q": -2},
    ]
    plot_learning_curves("a.png", rows, "caption")
    returns, values = drawn[0].axes
    assert returns.lines[0].get_xydata().tolist() == [[100, -9], [200, -3]]
    curves = {line.get_label(): line.get_xydata().tolist() for line in values.lines}
    assert curves == {"predicted Q": [[200, -2]], "actual return": [[100, -8]]}


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("pdf", b"%PDF"), ("svg", b"<?xml")])
def test_the_suffix_chooses_the_format_even_with_no_rows(tmp_path, suffix, start):
    path = tmp_path / f"curves.{suffix}"
    plot_learning_curves(path, [], "caption")
    assert path.read_bytes().startswith(start)
    assert list(tmp_path.iterdir()) == [path]


def test_misses_by_distance_and_by_contact_are_told_apart(episodes, drawn):
    episodes.distance[1, -3] += 0.02
    episodes.contact[2, 7] = True
    plot_misses("a.png", episodes, 0.01, "caption")
    x, y, z = episodes.target[:, -1].T
    for axes, points in zip(drawn[0].axes, (np.c_[x, y], np.c_[np.hypot(x, y), z]), strict=True):
        shown = {group.get_label(): group.get_offsets().tolist() for group in axes.collections}
        assert shown == {
            "reached (2)": points[[0, 3]].tolist(),
            "missed by over 10 mm (1)": points[[1]].tolist(),
            "touched something (1)": points[[2]].tolist(),
        }


def test_obstacles_are_outlined_from_above(episodes, drawn):
    obstacles = Obstacle(center=(1, 2, 3), box=(4, 2, 9), yaw=30), Obstacle(center=(-1, 0.5, 3), sphere=0.25)
    plot_misses("a.png", episodes, 0.01, "caption", obstacles)
    box, ball = drawn[0].axes[0].patches
    corners = 1 + 2j + np.exp(1j * np.pi / 6) * np.array([-2 - 1j, 2 - 1j, 2 + 1j, -2 + 1j])
    np.testing.assert_allclose(box.get_corners() @ (1, 1j), corners)
    assert (*ball.center, ball.radius) == (-1, 0.5, 0.25)


def test_a_moving_target_that_was_missed_shows_its_path(episodes, drawn):
    episodes.target = episodes.tip.copy()
    episodes.distance[1, -3] += 0.02
    plot_misses("a.png", episodes, 0.01, "caption")
    (path,) = drawn[0].axes[0].collections[-1].get_segments()
    np.testing.assert_array_equal(path, episodes.target[1, :, :2])


def test_a_pose_goal_shows_its_angle(arm, episodes, drawn):
    episodes.target = np.concatenate([episodes.target, np.broadcast_to([0, 0, 0, 1], (4, 151, 4))], axis=2)
    episodes.angle, episodes.angle_tolerance = np.radians([[1], [7], [2], [3]]) * np.ones(151), np.radians(5)
    episodes.conditions_met = episodes.angle <= episodes.angle_tolerance
    plot_misses("a.png", episodes, 0.01, "caption")
    assert drawn[0].axes[0].collections[1].get_label() == "missed by over 10 mm or 5° (1)"
    plot_rollout("a.png", arm, episodes, 1, 0.01, "caption")
    error, tolerance = drawn[1].axes[1].lines
    np.testing.assert_allclose(error.get_ydata(), 7)
    np.testing.assert_allclose(tolerance.get_ydata(), 5)


def test_a_rollout_shows_the_chosen_episode(arm, episodes, drawn):
    plot_rollout("a.png", arm, episodes, 2, 0.01, "caption")
    errors, angles, torques = drawn[0].axes
    np.testing.assert_allclose(errors.lines[0].get_ydata(), 1000 * episodes.distance[2])
    np.testing.assert_allclose([line.get_ydata() for line in angles.lines], episodes.q[2].T)
    np.testing.assert_allclose([line.get_ydata() for line in torques.lines], episodes.torque[2].T)


@pytest.mark.filterwarnings("error")
def test_names_and_captions_stay_plain_text(arm, episodes, tmp_path):
    joints = [replace(joint, name=BAD_MATHTEXT + joint.name) for joint in arm.description.joints]
    renamed = Arm(replace(arm.description, joints=joints))
    plot_rollout(tmp_path / "a.svg", renamed, episodes, 0, 0.01, BAD_MATHTEXT + "caption")
    for text in "caption", "waist", "elbow":
        assert BAD_MATHTEXT + text in (tmp_path / "a.svg").read_text(encoding="utf-8")


@pytest.mark.filterwarnings("error")
def test_perfect_results_draw_without_warnings(arm, tmp_path):
    still = scripted_episodes(arm, [(0, 1, 1)], [(0, 1, 1)], seconds=0.2)
    plot_rollout(tmp_path / "a.png", arm, still, 0, 0.01, "caption")
    plot_misses(tmp_path / "b.png", still, 0.01, "caption")
    plot_learning_curves(
        tmp_path / "c.png", [{"steps": 1, "success_rate": 1, "median_error_m": 0}], "caption"
    )


def test_mistakes_get_a_sentence(arm, episodes, tmp_path):
    with pytest.raises(InputError, match=r"must end in \.png or \.pdf or \.svg"):
        plot_misses(tmp_path / "a.bmp", episodes, 0.01, "caption")
    with pytest.raises(InputError, match="no episode 4: choose from 0 to 3"):
        plot_rollout(tmp_path / "a.png", arm, episodes, 4, 0.01, "caption")
