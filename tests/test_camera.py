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
from reacharm.robot.rendering.rasterizer import rasterize
from reacharm.robot.rendering.surfaces import surface_of
from reacharm.robot.rendering.visual_model import VisualModel
from reacharm.robot.rendering.window import View, Window
from reacharm.robot.scene import RigidObject, Scene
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


@pytest.mark.parametrize("urdf", ["arm3", "kuka"])
def test_the_arm_looks_as_pybullet_draws_it(urdf):
    arm = Arm(replace(load_arm(ArmConfig(urdf=urdf)).description, floor=None))
    camera, view = Camera(arm, SMALL), View(arm, Scene(), pybullet.DIRECT)
    model, q = camera.model, arm.random_poses(1)[0]
    view.show(q, np.full(3, 100.0), np.empty((0, 7)))
    # PyBullet samples a pixel at its bottom left corner.
    corners = np.array([(0.5, -0.5), np.add(model.size, (0.5, -0.5))])
    (left, top), (right, bottom) = (corners - model.principal_point) / model.focal_length * model.near
    _, _, colors, _, bodies = pybullet.getCameraImage(
        *model.size,
        pybullet.computeViewMatrix(model.eye, model.center, (0, 0, 1)),
        pybullet.computeProjectionMatrix(left, right, -bottom, -top, model.near, 20),
        lightDirection=model.toward_lamp.tolist(),
        lightAmbientCoeff=0.5,
        lightDiffuseCoeff=0.52,
        lightSpecularCoeff=0.03,
        physicsClientId=view.client.id,
    )
    inside = np.reshape(bodies, (180, 2, 240, 2)).min(axis=(1, 3)) >= 0
    expected = np.reshape(colors, (180, 2, 240, 2, 4)).mean(axis=(1, 3))[..., :3]
    assert inside.sum() > 400
    assert abs(camera.render(q) - expected)[inside].mean() < 3


def test_triangles_cover_the_pixels_whose_centres_they_hold_and_the_nearest_wins():
    vertices = np.random.default_rng(0).uniform((-10, -10, 1, 0), (50, 40, 2, 9), (60, 4)).T
    faces, buffer, values = np.arange(60).reshape(3, 20), np.zeros((30, 40), np.float32), np.zeros(1200)
    np.put(values, *rasterize(vertices, faces, buffer))

    rows, columns = np.indices(buffer.shape).reshape(2, -1) + 0.5
    expected = np.zeros((2, 1200))
    for face in faces.T:
        corners = np.vstack([vertices[:2, face], np.ones(3)])
        weights = np.linalg.solve(corners, [columns, rows, np.ones(1200)])
        found = vertices[2:, face] @ weights
        wins = (weights.min(axis=0) > 0) & (found[0] > expected[0]) & (np.linalg.det(corners) < 0)
        expected[:, wins] = found[:, wins]
    assert 0.3 < (expected[0] > 0).mean() < 1
    np.testing.assert_allclose([buffer.ravel(), values], expected, atol=1e-3)


@pytest.mark.parametrize(
    ("shape", "volume"),
    [
        (Shape("box", (1, 2, 3)), 6),
        (Shape("cylinder", (2, 3)), 12 * np.pi),
        (Shape("sphere", (3,)), 36 * np.pi),
    ],
)
def test_primitives_have_their_volume_and_face_outwards(shape, volume):
    vertices, faces, normals = surface_of(shape)
    assert np.linalg.det(vertices[faces]).sum() / 6 == pytest.approx(volume, rel=0.02)
    assert ((vertices * normals).sum(axis=1) > 0).all()


def tabletop(side=0.5, height=0.25):
    """A green cube of 4 cm, on a table of that side."""
    table = Shape("box", (side, side, 0.1))
    table.origin[:3, 3] = (0.5, 0, height - 0.05)
    cube = RigidObject((Shape("box", (0.04,) * 3, color=(0, 1, 0, 1)),), (0.04,) * 3, 0.1, 1.0)
    region = np.array([(x, y, height) for x, y in [(0.4, -0.1), (0.6, -0.1), (0.6, 0.1), (0.4, 0.1)]])
    return Scene(table=table, objects=(cube,), region=region)


def cube_at(*point):
    return [(*point, 0, 0, 0, 1)]


@pytest.mark.parametrize(("side", "height"), [(0.5, 0.25), (100, 0.0)])
def test_an_object_is_drawn_at_its_pose_and_size_with_a_shadow_on_the_table(arm, side, height):
    camera = Camera(arm, SMALL, tabletop(side, height))
    bare = camera.render((0, 0, 0))
    red, _, blue = at(bare, camera, (0.55, 0, height)).astype(int)
    assert red > blue + 20  # wood, where the floor is blue
    for point in (0.5, 0, height + 0.1), (0.6, 0.08, height + 0.1):
        frame = camera.render((0, 0, 0), objects=cube_at(*point))
        assert centroid(green_pixels(frame)) == pytest.approx(pixel_by_bullet(camera, point), abs=0.6)
        foot = point - 0.1 * camera.model.toward_light
        assert (at(frame, camera, foot) < at(bare, camera, foot) - 15.0).all()
    double = camera.render((0, 0, 0), objects=cube_at(*point), object_scales=[2])
    assert 3 < green_pixels(double).sum() / green_pixels(frame).sum() < 4.5


def test_the_table_hides_an_object_under_it_and_one_far_away_is_harmless(arm):
    camera = Camera(arm, SMALL, tabletop())
    for point in (0.5, 0, 0.19), (0, 1e3, 0), camera.model.eye, 2 * camera.model.eye:
        assert not green_pixels(camera.render((0, 0, 0), objects=cube_at(*point))).any()


def test_the_work_is_seen_close_up_and_its_goal_leaves_the_object_in_view(arm, camera):
    near, point = Camera(arm, SMALL, tabletop()), (0.5, 0, 0.35)
    scales = [each.model.focal_length / each.model.project(np.array(point))[1] for each in (near, camera)]
    assert scales[0] > 1.4 * scales[1]
    alone, arrived = (near.render((0, 0, 0), goal, objects=cube_at(*point)) for goal in (None, point))
    assert changed_pixels(alone, arrived).any()
    assert green_pixels(arrived).sum() > 0.6 * green_pixels(alone).sum()


def test_a_kept_frame_is_not_shared_and_gives_way_to_new_markers(camera):
    first = camera.render(BENT, trail=[(0, -0.5, 0.2), (0, -0.5, 0.5)])
    expected, first[:] = first.copy(), 0
    np.testing.assert_array_equal(camera.render(BENT, trail=[(0, -0.5, 0.2), (0, -0.5, 0.5)]), expected)
    assert changed_pixels(camera.render(BENT, trail=[(0, -0.5, 0.2), (0, -0.5, 0.55)]), expected).any()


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
    camera, calls, draw = Camera(arm, SMALL), [], VisualModel.draw
    monkeypatch.setattr(VisualModel, "draw", lambda *arguments: calls.append(1) or draw(*arguments))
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
        ({"q": BENT, "objects": cube_at(0, 0, 0)}, r"objects must have shape \(0, 7\)"),
        ({"q": BENT, "trail": (1, 2, 3)}, r"trail must have shape \(n, 3\)"),
    ],
)
def test_bad_arguments_are_named(camera, arguments, message):
    with pytest.raises(InputError, match=message):
        camera.render(**arguments)


def test_the_window_moves_objects(arm):
    view, poses = View(arm, tabletop(), pybullet.DIRECT), np.array(cube_at(0.5, 0.1, 0.3))
    view.show(np.zeros(3), np.zeros(3), poses)
    found = pybullet.getBasePositionAndOrientation(view.objects[0], view.client.id)
    assert np.hstack(found) == pytest.approx(poses[0])


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_a_window_with_no_display_is_an_error_and_not_a_crash(arm, monkeypatch, capfd):
    monkeypatch.delenv("DISPLAY", raising=False)
    with pytest.raises(InputError, match="no display"):
        Window(arm)
    assert capfd.readouterr() == ("", "")


def test_pictures_need_no_torch_and_no_pyplot_and_a_video_no_slow_imports():
    code = (
        "import sys, reacharm.experiments.video.film, reacharm.robot.rendering.window;"
        "assert not {'trimesh', 'matplotlib'} & set(sys.modules);"
        "import reacharm.experiments.evaluation.figures;"
        "assert not {'torch', 'matplotlib.pyplot'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
