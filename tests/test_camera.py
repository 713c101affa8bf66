import itertools
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from scipy.ndimage import binary_erosion
from scipy.spatial.transform import Rotation

from reacharm.common.errors import InputError
from reacharm.envs.obstacles import Obstacle
from reacharm.robot.arm import Arm
from reacharm.robot.config import ArmConfig
from reacharm.robot.description import Description, Joint, Link, Shape
from reacharm.robot.loading import load_arm
from reacharm.robot.rendering.camera import SUPERSAMPLING, Camera, CameraConfig
from reacharm.robot.rendering.window import View, Window
from reacharm.robot.scene import Scene
from reacharm.robot.simulator.bullet import pybullet

SMALL = CameraConfig(width=240, height=180, yaw=-55, pitch=20)
BENT = (0.6, 0.7, 0.9)


@pytest.fixture(scope="module")
def arm():
    return load_arm(ArmConfig())


@pytest.fixture(scope="module")
def camera(arm):
    return Camera(arm, SMALL)


def green(arm):
    """The same arm in a colour that nothing else in a picture has."""
    links = {
        name: replace(link, visuals=[replace(shape, color=(0, 1, 0, 1)) for shape in link.visuals])
        for name, link in arm.description.links.items()
    }
    return Arm(replace(arm.description, links=links))


def green_pixels(frame):
    red, green, blue = np.moveaxis(frame.astype(int), -1, 0)
    return green > np.maximum(red, blue) + 25


def changed_pixels(frame, other):
    return abs(frame.astype(int) - other).max(axis=-1) > 10


def obstacle_pixels(frame):
    red, green, blue = np.moveaxis(frame.astype(int), -1, 0)
    return (green > red + 40) & (blue > red + 30) & (green > blue)


def at(image, camera, point):
    return image[tuple(pixel_by_bullet(camera, point).astype(int)[::-1])]


def centroid(mask):
    return np.argwhere(mask).mean(axis=0)[::-1] + 0.5


def pixel_by_bullet(camera, point):
    """Where a point falls, by PyBullet's own view matrix for the camera's yaw and pitch."""
    model, config = camera.model, camera.config
    distance = np.linalg.norm(model.eye - model.center)
    view = pybullet.computeViewMatrixFromYawPitchRoll(
        model.center, distance, config.yaw + 90, -config.pitch, 0, 2
    )
    x, y, z, _ = np.append(point, 1) @ np.reshape(view, (4, 4))
    return (model.principal_point + model.focal_length * np.array([x, -y]) / -z) / SUPERSAMPLING


def lollipop(length, floor, axis=(0, 1, 0)):
    """A green ball on an unseen stick, which swings about `axis` from a start along -x."""
    out = np.eye(4)
    out[0, 3] = -length
    ball = Shape("sphere", (0.1 * length,), color=(0, 1, 0, 1))
    links = [Link("base"), Link("stick"), Link("ball", visuals=[ball])]
    joints = [
        Joint("swing", "continuous", "base", "stick", axis=np.array(axis, float)),
        Joint("mount", "fixed", "stick", "ball", out),
    ]
    return Arm(Description("lollipop", {link.name: link for link in links}, joints, "ball", floor))


@pytest.mark.parametrize(("yaw", "pitch", "zoom"), [(-55, 18, 1), (130, 60, 1.3), (0, 0, 1), (20, 90, 1)])
def test_the_target_is_where_an_independent_projection_puts_it(arm, yaw, pitch, zoom):
    camera = Camera(arm, CameraConfig(width=641, height=483, yaw=yaw, pitch=pitch, zoom=zoom))
    target = (0.2, -0.35, 0.5)
    frame = camera.render((0, 0, 0), target)
    assert frame.shape == (483, 641, 3)
    assert frame.dtype == np.uint8

    ball = binary_erosion(changed_pixels(frame, camera.render((0, 0, 0))), np.ones((5, 5)))  # lines vanish
    assert centroid(ball) == pytest.approx(pixel_by_bullet(camera, target), abs=0.7)


@pytest.mark.parametrize("length", [0.05, 3.0])
def test_the_cropped_arm_lines_up_with_the_projection_at_any_scale(length):
    arm = lollipop(length, floor=None)
    camera = Camera(arm, SMALL)
    for angle in 0.3, 2.0, -2.5:
        expected = pixel_by_bullet(camera, arm.forward_kinematics([angle]))
        assert centroid(green_pixels(camera.render([angle]))) == pytest.approx(expected, abs=0.25)


@pytest.mark.parametrize("size", [(160, 120), (90, 160)])
def test_the_arm_stays_in_frame_and_fills_it(arm, size):
    camera = Camera(green(arm), CameraConfig(width=size[0], height=size[1]))
    configurations = itertools.product(np.linspace(-3, 3, 9), (-1.6, 0, 0.5, 1.6), (0, 1.5))
    swept = np.any([green_pixels(camera.render(q)) for q in configurations], axis=0)
    assert not swept[[0, -1]].any()
    assert not swept[:, [0, -1]].any()
    assert max(swept.any(axis=0).mean(), swept.any(axis=1).mean()) > 0.75


def test_a_level_planar_arm_is_seen_from_higher_up():
    upright, level = (Camera(lollipop(1.0, None, axis)).model for axis in [(0, 1, 0), (0, 0, 1)])
    assert level.axes[2, 2] < upright.axes[2, 2] - 0.3


def test_cropping_loses_none_of_the_arm(arm, monkeypatch):
    cropped, whole = Camera(green(arm), SMALL), Camera(green(arm), SMALL)
    monkeypatch.setattr(whole.model, "box_around", lambda *_, **__: (0, 0, *whole.model.size))
    for q in arm.random_poses(4):
        assert (green_pixels(cropped.render(q)) != green_pixels(whole.render(q))).sum() <= 2


def test_a_shadow_falls_only_on_a_floor():
    def darkened(floor):
        camera = Camera(lollipop(1.0, floor), SMALL)
        before, after = camera.render([0]), camera.render([3])
        return ((after.astype(int) < before - 15.0).all(axis=-1) & ~green_pixels(after)).sum()

    assert darkened(floor=-1.2) > 10
    assert darkened(floor=None) == 0


def test_the_arm_hides_a_trail_behind_it_but_not_one_in_front(arm):
    camera = Camera(green(arm), CameraConfig(width=240, height=180, yaw=0, pitch=0))
    bare = camera.render((0, 0, 0))
    column = int(pixel_by_bullet(camera, (0, 0, 0.3))[0])
    for x, crosses_the_turret in (0.3, True), (-0.3, False):
        trail = changed_pixels(camera.render((0, 0, 0), trail=[(x, -0.4, 0.3), (x, 0.4, 0.3)]), bare)
        assert trail.any()
        assert trail[:, column].any() == crosses_the_turret


def test_the_target_stands_on_a_plumb_line(camera):
    column, row = pixel_by_bullet(camera, (0.5, 0, 0.1)).astype(int)
    drawn = changed_pixels(camera.render(BENT, (0.5, 0, 0.9)), camera.render(BENT))
    assert drawn[row, column - 1 : column + 2].any()


def test_a_cloud_is_drawn_at_its_points(camera):
    point = (-0.3, -0.4, 0.6)
    drawn = changed_pixels(camera.render(BENT, cloud=[point]), camera.render(BENT))
    assert centroid(drawn) == pytest.approx(pixel_by_bullet(camera, point), abs=1)


def test_only_an_arm_that_has_visibly_moved_is_drawn_again(arm, monkeypatch):
    camera, calls, photograph = Camera(arm, SMALL), [], pybullet.getCameraImage
    monkeypatch.setattr(pybullet, "getCameraImage", lambda *a, **k: calls.append(1) or photograph(*a, **k))
    # Each step is too small to see, but they add up.
    frames = [camera.render(np.add(BENT, 3e-4 * step)) for step in range(40)]
    assert 2 < len(calls) < 20
    assert changed_pixels(frames[0], frames[-1]).any()


@pytest.mark.parametrize(("x", "in_front"), [(0.3, True), (-0.3, False)])
def test_the_nearer_of_an_obstacle_and_the_arm_hides_the_other(arm, x, in_front):
    bar = Obstacle(center=(x, 0, 0.3), box=(0.05, 0.8, 0.1)).shape
    camera = Camera(green(arm), CameraConfig(width=240, height=180, yaw=0, pitch=0), Scene((bar,)))
    camera.render(BENT)  # must leave nothing behind
    frame = camera.render((0, 0, 0))
    assert at(obstacle_pixels(frame), camera, (x, 0.3, 0.3))
    assert at(obstacle_pixels(frame), camera, (x, 0, 0.3)) == in_front
    assert at(green_pixels(frame), camera, (x, 0, 0.3)) != in_front


@pytest.mark.parametrize("marker", ["target", "trail", "path"])
def test_an_obstacle_hides_markers_behind_it_but_not_in_front(arm, marker):
    wall = Obstacle(center=(0, 0.5, 0.5), box=(0.05, 0.4, 0.4)).shape
    camera = Camera(arm, CameraConfig(width=320, height=240, yaw=0, pitch=0), Scene((wall,)))
    bare = camera.render((0, 0, 0))
    for x, seen in (0.2, True), (-0.2, False):
        where = (x, 0.5, 0.5) if marker == "target" else [(x, 0.45, 0.5), (x, 0.55, 0.5)]
        drawn = changed_pixels(camera.render((0, 0, 0), **{marker: where}), bare)
        column, row = pixel_by_bullet(camera, (x, 0.5, 0.5)).astype(int)
        assert drawn[row - 1 : row + 2, column].any() == seen


def test_an_obstacle_casts_a_shadow_and_the_floor_hides_what_is_sunk(arm, camera):
    post = Camera(arm, SMALL, Scene((Obstacle(center=(0, -0.6, 0), box=(0.1, 0.1, 1)).shape,)))
    frame, bare = post.render(BENT), camera.render(BENT)
    assert at(obstacle_pixels(frame), camera, (0, -0.6, 0.2))
    assert not at(changed_pixels(frame, bare), camera, (0, -0.6, -0.2))
    assert ((frame < bare - 15.0).all(axis=-1) & ~obstacle_pixels(frame)).sum() > 40


def test_obstacles_are_photographed_once(arm, monkeypatch):
    camera = Camera(arm, SMALL, Scene((Obstacle(center=(0.1, 0, 0.6), sphere=0.1).shape,)))
    shots, take = [], pybullet.getCameraImage
    monkeypatch.setattr(pybullet, "getCameraImage", lambda *a, **k: shots.append(take(*a, **k)) or shots[-1])
    assert obstacle_pixels(camera.render(BENT)).any()
    assert [obstacle_pixels(np.asarray(shot[2])[..., :3]).any() for shot in shots] == [False]


@pytest.mark.parametrize("make", [gymnasium.make, gymnasium.make_vec])
def test_an_env_shows_its_obstacles(make):
    with closing(make("reacharm.envs:Reach-v0", render_mode="rgb_array", obstacles="posts")) as env:
        env.reset(seed=0)
        assert obstacle_pixels(np.array(env.render())).sum() > 3000


def test_a_pose_goal_has_axes_at_the_target_and_at_the_tip(arm):
    camera = Camera(arm, CameraConfig(yaw=-90, pitch=0))
    # Seen along y. A quarter turn about y, of the target and of the elbow, points x down and z along x.
    q, point, turn = (0, 0, np.pi / 2), np.array([-0.5, 0, 0.7]), [0, 0.5**0.5, 0, 0.5**0.5]
    frame, length = camera.render(q, [*point, *turn]), camera.model.radius
    for origin, reach in (point, 0.18 * length), (np.array([0.35, 0, 0.8]), 0.09 * length):
        red, blue = (at(frame, camera, origin + reach * np.array(way)) for way in [(0, 0, -1), (1, 0, 0)])
        assert red[0] > 200 > 120 > red[2]
        assert blue[2] > 200 > 120 > blue[0]


def test_the_window_holds_obstacles_and_turns_the_axes(arm):
    turn = Rotation.from_euler("xyz", (0.3, 1, -2)).as_quat(canonical=True)
    scene = View(arm, Scene((Obstacle(center=(0, -0.6, 0.5), sphere=0.2).shape,)), pybullet.DIRECT)
    client = scene.client
    scene.show(np.array([0, 0, np.pi / 2]), np.array([0.1, 0.2, 0.3, *turn]), np.empty((0, 7)))
    target, tip = (np.hstack(pybullet.getBasePositionAndOrientation(body, client.id)) for body in scene.axes)
    assert target[:3] == pytest.approx([0.1, 0.2, 0.3])
    assert abs(target[3:] @ turn) == pytest.approx(1)
    assert tip == pytest.approx([0.35, 0, 0.8, 0, 0.5**0.5, 0, 0.5**0.5], abs=1e-6)

    view = pybullet.computeViewMatrix((2, -0.6, 0.5), (0, -0.6, 0.5), (0, 0, 1))
    model = pybullet.computeProjectionMatrixFOV(4, 1, 0.1, 10)
    colors = pybullet.getCameraImage(4, 4, view, model, physicsClientId=client.id)[2]
    assert obstacle_pixels(np.reshape(colors, (4, 4, 4))[..., :3]).all()


def test_a_pybullet_without_numpy_gives_the_same_picture(arm, monkeypatch):
    expected, photograph = Camera(arm, SMALL).render(BENT), pybullet.getCameraImage

    def flat(*arguments, **options):
        return [tuple(np.ravel(part).tolist()) for part in photograph(*arguments, **options)]

    monkeypatch.setattr(pybullet, "getCameraImage", flat)
    np.testing.assert_array_equal(Camera(arm, SMALL).render(BENT), expected)


def test_empty_trails_and_things_out_of_view_are_harmless(arm):
    camera = Camera(arm, CameraConfig(width=64, height=64, zoom=8))
    camera.render(BENT, trail=np.empty((0, 3)), cloud=[])
    camera.render(BENT, camera.model.eye, trail=[(0, 0, 1)])
    camera.render(BENT, (1e3, -1e3, 1e3), trail=[(0, 0, 0), (1e3, 0, 0)], cloud=[(-1e3, 0, 0)])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"q": (0, 0)}, r"q must have shape \(3,\)"),
        ({"q": BENT, "target": (0, np.nan, 0)}, "target holds NaN"),
        ({"q": BENT, "trail": (1, 2, 3)}, r"trail must have shape \(n, 3\)"),
    ],
)
def test_bad_arguments_are_named(camera, arguments, message):
    with pytest.raises(InputError, match=message):
        camera.render(**arguments)


def test_closing_twice_leaves_other_cameras_alone(arm):
    first = Camera(arm, SMALL)
    first.close()
    second = Camera(arm, SMALL)
    first.close()
    assert changed_pixels(second.render(BENT), second.render((0, 0, 0))).any()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_a_window_with_no_display_is_an_error_and_not_a_crash(arm, monkeypatch, capfd):
    monkeypatch.delenv("DISPLAY", raising=False)
    with pytest.raises(InputError, match="no display"):
        Window(arm)
    assert capfd.readouterr() == ("", "")


def test_pictures_need_no_torch_and_no_pyplot():
    code = (
        "import sys, reacharm.experiments.video.film, reacharm.experiments.evaluation.figures;"
        "import reacharm.robot.rendering.window;"
        "sys.exit('torch' in sys.modules or 'matplotlib.pyplot' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
