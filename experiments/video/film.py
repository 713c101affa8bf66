"""Videos of recorded episodes, with the time, the distance and a caption written on the picture."""

from collections.abc import Generator, Mapping
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
from pydantic import Field

from reacharm.common.arrays import Floats
from reacharm.common.errors import InputError
from reacharm.envs.trajectories import Trajectories
from reacharm.experiments.video.encoding import FRAME_RATE, write_video
from reacharm.experiments.video.labels import BAD, DIM, GOOD, Labels, limits_in_words
from reacharm.robot.arm import Arm
from reacharm.robot.rendering.camera import Camera, CameraConfig, Frame
from reacharm.robot.scene import Scene

NO_SCENE = Scene()
TRAIL_SECONDS, PATH_SECONDS = 2.0, 15.0
"""With a moving target, how far back the tip's trail goes, and how far each way the target's path."""


class VideoConfig(CameraConfig):
    """The video's size, point of view and speed."""

    slow_motion: float = Field(default=1.0, ge=0.1, le=50)
    """How many times slower than life the video plays."""


def record_video(
    path: str | Path,
    arm: Arm,
    trajectories: Trajectories,
    caption: str,
    tolerance: float,
    scene: Scene = NO_SCENE,
    config: VideoConfig | None = None,
) -> None:
    """Film the episodes one after another, as .mp4 or .gif. `tolerance` is in metres."""
    record_side_by_side(path, arm, {caption: trajectories}, tolerance, scene, config)


def record_side_by_side(
    path: str | Path,
    arm: Arm,
    panels: Mapping[str, Trajectories],
    tolerance: float,
    scene: Scene = NO_SCENE,
    config: VideoConfig | None = None,
) -> None:
    """Film each caption's episodes in a panel of its own, of the size in `config`, from left to right."""
    if len({(panel.q.shape, panel.period) for panel in panels.values()}) > 1:
        raise InputError("Videos side by side need the same number of episodes, of the same length.")
    with ExitStack() as stack:
        films = [
            stack.enter_context(closing(film(arm, trajectories, caption, tolerance, scene, config)))
            for caption, trajectories in panels.items()
        ]
        write_video(path, (np.hstack(frames) for frames in zip(*films, strict=True)))


def film(
    arm: Arm,
    trajectories: Trajectories,
    caption: str,
    tolerance: float,
    scene: Scene = NO_SCENE,
    config: VideoConfig | None = None,
) -> Generator[Frame]:
    """The frames of each episode in turn, from its first sample to its last."""
    config = config or VideoConfig()
    last = len(trajectories.time) - 1
    frame_count = 1 + round(trajectories.time[-1] * config.slow_motion * FRAME_RATE)
    speed = "" if config.slow_motion == 1 else f" · {1 / config.slow_motion:.2g}× speed"
    if trajectories.angle is not None:  # room for the axes of a tip at full stretch
        config = config.model_copy(update={"zoom": 0.88 * config.zoom})
    within = trajectories.within(tolerance)
    with closing(Camera(arm, config, scene)) as camera:
        for episode in range(len(trajectories)):
            q, tip, target = trajectories.q[episode], trajectories.tip[episode], trajectories.target[episode]
            scales = None if trajectories.object_scales is None else trajectories.object_scales[episode, 0]
            moves = bool(np.ptp(target, axis=0).any())
            for moment in np.linspace(0, last, frame_count).round(9):
                # A frame may fall between two samples. Its figures are those measured at the earlier one.
                sample, fraction = int(moment), moment % 1
                following = min(sample + 1, last)
                between = q[sample] + fraction * arm.difference(q[following], q[sample])
                now, aim = (way[sample] + fraction * (way[following] - way[sample]) for way in (tip, target))
                trail, path = tip[: sample + 1], None
                if moves:  # whole, a long trail would hide the path, and a long path the arm
                    trail = _around(trail, sample, TRAIL_SECONDS / trajectories.period)
                    path = _around(target, sample, PATH_SECONDS / trajectories.period)
                if trajectories.objects is None:
                    frame = camera.render(between, aim, trail=np.vstack([trail, now]), path=path)
                else:
                    objects = _between(trajectories.objects[episode, [sample, following]], fraction)
                    frame = camera.render(between, aim, objects=objects, object_scales=scales)

                labels = Labels(frame)
                labels.write("top left", f"{moment * trajectories.period:.2f} s")
                if len(trajectories) > 1:
                    labels.write("top left", f"episode {episode + 1} of {len(trajectories)}", DIM, small=True)
                _write_progress(labels, trajectories, episode, sample, tolerance, within[episode, sample])
                labels.write("bottom left", caption + speed, small=True)
                yield np.asarray(labels.picture)


def _between(ends: Floats, fraction: float) -> Floats:
    """Poses (n, 7) part of the way between two `ends`. A quaternion and its negative are the same turn."""
    start, end = ends
    signs = np.where(np.arange(7) < 3, 1.0, np.sign(np.vecdot(start[:, 3:], end[:, 3:]))[:, None])
    return np.asarray(start + fraction * (signs * end - start))


def _around(points: Floats, sample: int, samples: float) -> Floats:
    return points[max(sample - round(samples), 0) : sample + round(samples) + 1]


def _write_progress(
    labels: Labels, trajectories: Trajectories, episode: int, sample: int, tolerance: float, within: bool
) -> None:
    error = f"{1000 * trajectories.distance[episode, sample]:.1f} mm"
    if trajectories.angle is not None:
        error += f" · {np.degrees(trajectories.angle[episode, sample]):.1f}°"
    if within:
        labels.write("top right", f"✓ {error}", GOOD)
        labels.write(
            "top right", f"within {limits_in_words(trajectories, tolerance, 'and')}", GOOD, small=True
        )
    else:
        labels.write("top right", error)
        labels.write("top right", "to the target", DIM, small=True)
    # It stays up: one touch fails the episode, and may be over between two frames.
    touches = np.flatnonzero(trajectories.contact[episode, : sample + 1])
    if touches.size:
        labels.write("top right", f"contact at {trajectories.time[touches[0]]:.2f} s", BAD, small=True)
