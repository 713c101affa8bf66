import sys
import tracemalloc

import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image
from scripted_episodes import scripted_episodes

from reacharm.common.errors import InputError, RunError
from reacharm.envs.obstacles import Obstacle
from reacharm.experiments.video import film as video
from reacharm.experiments.video.encoding import write_video
from reacharm.experiments.video.film import VideoConfig, film, record_side_by_side, record_video
from reacharm.experiments.video.labels import Labels
from reacharm.robot.config import ArmConfig
from reacharm.robot.loading import load_arm
from reacharm.robot.scene import Scene

SMALL = VideoConfig(width=160, height=120)
CAPTION = "ddpg · torque control · ik guidance"
GREY = np.full((64, 64, 3), 128, np.uint8)


@pytest.fixture(scope="module")
def arm():
    return load_arm(ArmConfig())


@pytest.fixture
def episodes(arm):
    """Two episodes of 0.4 s, which make 11 frames each."""
    return scripted_episodes(arm, [(2, 1, 1), (0, -1, 0)], [(0, 0.5, 1), (1, 1, 0.5)], seconds=0.4)


@pytest.fixture
def written(monkeypatch):
    """Every line of text that goes onto a frame."""
    lines, write = [], Labels.write

    def spy(labels, corner, text, *arguments, **options):
        lines.append(text)
        write(labels, corner, text, *arguments, **options)

    monkeypatch.setattr(Labels, "write", spy)
    return lines


def decode(path):
    reader = imageio_ffmpeg.read_frames(str(path))
    facts = next(reader)
    return facts, np.array(
        [np.frombuffer(frame, np.uint8).reshape(*facts["size"][::-1], 3) for frame in reader]
    )


def test_an_mp4_of_odd_size_plays_in_a_browser(arm, episodes, tmp_path, capfd):
    path, config = tmp_path / "new folder" / "-50% é.MP4", VideoConfig(width=161, height=121)
    record_video(path, arm, episodes, CAPTION, 0.01, config=config)
    assert capfd.readouterr() == ("", "")
    assert list(path.parent.iterdir()) == [path]

    facts, frames = decode(path)
    assert (facts["codec"], facts["pix_fmt"][:7], facts["fps"]) == ("h264", "yuv420p", 25)
    assert frames.shape == (22, 122, 162, 3)
    assert path.read_bytes().index(b"moov") < path.read_bytes().index(b"mdat")
    originals = np.array(list(film(arm, episodes, CAPTION, 0.01, config=config)), float)
    assert abs(frames[:, :121, :161] - originals).mean() < 4


def test_a_gif_loops_at_the_right_pace_in_true_colours(arm, episodes, tmp_path):
    record_video(tmp_path / "a.gif", arm, episodes, CAPTION, 0.01, config=SMALL)
    *_, last = film(arm, episodes, CAPTION, 0.01, config=SMALL)
    with Image.open(tmp_path / "a.gif") as gif:
        assert (gif.n_frames, gif.info["duration"], gif.info["loop"]) == (22, 40, 0)
        gif.seek(21)
        assert abs(np.array(gif.convert("RGB"), float) - last).mean() < 3


def test_slow_motion_adds_poses_between_samples(arm, episodes, monkeypatch):
    poses = []
    monkeypatch.setattr(video.Camera, "render", lambda _, q, *__, **___: poses.append(q) or GREY)
    assert (
        len(list(film(arm, episodes, CAPTION, 0.01, config=VideoConfig(width=64, height=64, slow_motion=4))))
        == 82
    )
    np.testing.assert_allclose(poses[:41:2], episodes.q[0])
    np.testing.assert_allclose(poses[1:41:2], (episodes.q[0, :-1] + episodes.q[0, 1:]) / 2)


def test_the_picture_tells_time_distance_and_contact(arm, episodes, written):
    episodes.contact[0, 5] = True  # between two frames
    tolerance = episodes.distance[0, 16]
    texts = []
    for _ in film(arm, episodes, CAPTION, tolerance, config=SMALL):
        texts.append("|".join(written))
        written.clear()

    assert all(CAPTION in text for text in texts)
    assert texts[4].startswith(f"0.16 s|episode 1 of 2|{1000 * episodes.distance[0, 8]:.1f} mm")
    assert ["✓" in text for text in texts[:11]] == [False] * 8 + [True] * 3
    assert ["contact at 0.10 s" in text for text in texts] == [False] * 3 + [True] * 8 + [False] * 11


def test_a_pose_goal_gets_its_tick_only_once_the_angle_is_met(arm, episodes, written):
    episodes.target = np.concatenate([episodes.target, np.broadcast_to([0, 0, 0, 1], (2, 21, 4))], axis=2)
    episodes.angle, episodes.angle_tolerance = np.radians([np.arange(20, -1, -1)] * 2), np.radians(5)
    episodes.conditions_met = episodes.angle <= episodes.angle_tolerance
    list(film(arm, episodes, CAPTION, 10, config=SMALL))
    errors = [line for line in written if " mm · " in line][:11]
    assert [line.split(" · ")[1] for line in errors] == [f"{angle}.0°" for angle in range(20, -1, -2)]
    assert ["✓" in line for line in errors] == [False] * 8 + [True] * 3
    assert "within 10000 mm and 5°" in written


def test_only_a_moving_target_has_a_path_and_it_glides_along_it(arm, episodes, monkeypatch):
    shown = []
    monkeypatch.setattr(
        video.Camera, "render", lambda _, q, aim, path, **__: shown.append((aim, path)) or GREY
    )
    episodes.target = episodes.target.copy()
    episodes.target[0] = np.outer(episodes.time, (0.2, 0, 0.1))
    list(film(arm, episodes, CAPTION, 0.01, config=VideoConfig(width=64, height=64, slow_motion=4)))
    aims, paths = zip(*shown, strict=True)
    np.testing.assert_allclose(aims[:41], np.outer(np.linspace(0, 0.4, 41), (0.2, 0, 0.1)))
    np.testing.assert_array_equal(paths[7], episodes.target[0])
    assert paths[41] is None


def test_a_video_shows_obstacles(arm, episodes, tmp_path):
    screen = Obstacle(center=(0.8, -0.8, 0.5), box=(0.01, 3, 3), yaw=-45)
    record_video(tmp_path / "a.mp4", arm, episodes, CAPTION, 0.01, Scene((screen.shape,)), SMALL)
    red, green, _ = decode(tmp_path / "a.mp4")[1].mean(axis=(0, 1, 2))
    assert green > red + 50


def test_a_long_caption_is_shrunk_to_fit():
    labels = Labels(np.zeros((120, 160, 3), np.uint8))
    labels.write("bottom left", 2 * CAPTION)
    inked = np.asarray(labels.picture).any(axis=(0, 2))
    assert inked[140:].any()
    assert not inked[-3:].any()


def test_side_by_side_shows_each_panel_in_order(arm, episodes, tmp_path):
    other = scripted_episodes(arm, np.zeros((2, 3)), [(0, -1.5, 0)] * 2, seconds=0.4)
    record_side_by_side(tmp_path / "a.mp4", arm, {"one": episodes, "two": other}, 0.01, config=SMALL)
    _, frames = decode(tmp_path / "a.mp4")
    assert frames.shape == (22, 120, 320, 3)
    second = np.array(list(film(arm, other, "two", 0.01, config=SMALL)), float)
    assert abs(frames[:, :, 160:] - second).max() < abs(frames[:, :, :160] - second).max() / 1.5


def test_side_by_side_refuses_episodes_that_do_not_match(arm, episodes, tmp_path):
    shorter = scripted_episodes(arm, [(0, 0, 0)], [(1, 1, 1)], seconds=0.2)
    with pytest.raises(InputError, match="same number of episodes"):
        record_side_by_side(tmp_path / "a.mp4", arm, {"one": episodes, "two": shorter}, 0.01)
    with pytest.raises(InputError, match="nothing to film"):
        record_side_by_side(tmp_path / "a.mp4", arm, {}, 0.01)


def test_a_wrong_suffix_is_refused_before_any_work(arm, episodes, tmp_path, monkeypatch):
    monkeypatch.delattr(video, "Camera")
    with pytest.raises(InputError, match=r"must end in \.mp4 or \.gif"):
        record_video(tmp_path / "a.avi", arm, episodes, CAPTION, 0.01)
    assert not list(tmp_path.iterdir())


def test_an_interrupted_video_leaves_the_old_file(tmp_path):
    def interrupted():
        yield from [GREY] * 30
        raise KeyboardInterrupt

    path = tmp_path / "a.mp4"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_video(path, interrupted())
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in for ffmpeg is a shell script")
@pytest.mark.parametrize("start", ["", "cat > /dev/null"], ids=["at once", "at the end"])
def test_a_failed_write_gives_the_reason(tmp_path, monkeypatch, capfd, start):
    ffmpeg = tmp_path / "ffmpeg"
    ffmpeg.write_text(f"#!/bin/sh\n{start}\necho No space left on device >&2\nexit 1\n")
    ffmpeg.chmod(0o755)
    monkeypatch.setenv("IMAGEIO_FFMPEG_EXE", str(ffmpeg))
    with pytest.raises(RunError, match=r"Could not write .*a\.mp4.*No space left on device"):
        write_video(tmp_path / "a.mp4", [GREY] * 100)
    assert list(tmp_path.iterdir()) == [ffmpeg]
    assert capfd.readouterr() == ("", "")


def test_frames_are_not_held_in_memory(tmp_path):
    tracemalloc.start()
    write_video(tmp_path / "a.gif", (GREY.copy() for _ in range(300)))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 30 * GREY.nbytes
