"""Videos of recorded episodes, with the time, the distance and a caption written on the picture."""

from collections.abc import Generator, Mapping
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
from pydantic import Field

from reacharm.common.errors import InputError
from reacharm.experiments.encoding import FRAME_RATE, write_video
from reacharm.experiments.labels import BAD, DIM, GOOD, Labels
from reacharm.experiments.trajectories import Trajectories
from reacharm.robot.arm import Arm
from reacharm.robot.camera import Camera, CameraConfig, Frame


class VideoConfig(CameraConfig):
    """The video's size, point of view and pace."""

    slow_motion: float = Field(default=1.0, ge=0.1, le=50)
    """How many times slower than life the video plays."""


def record_video(
    path: str | Path,
    arm: Arm,
    trajectories: Trajectories,
    caption: str,
    tolerance: float,
    config: VideoConfig | None = None,
) -> None:
    """Film the episodes one after another, as .mp4 or .gif. `tolerance` is in metres."""
    record_side_by_side(path, arm, {caption: trajectories}, tolerance, config)


def record_side_by_side(
    path: str | Path,
    arm: Arm,
    panels: Mapping[str, Trajectories],
    tolerance: float,
    config: VideoConfig | None = None,
) -> None:
    """Film each caption's episodes in a panel of its own, of the size in `config`, from left to right."""
    if len({(panel.q.shape, panel.period) for panel in panels.values()}) > 1:
        raise InputError("Videos side by side need the same number of episodes, of the same length.")
    with ExitStack() as stack:
        films = [
            stack.enter_context(closing(film(arm, trajectories, caption, tolerance, config)))
            for caption, trajectories in panels.items()
        ]
        write_video(path, (np.hstack(frames) for frames in zip(*films, strict=True)))


def film(
    arm: Arm, trajectories: Trajectories, caption: str, tolerance: float, config: VideoConfig | None = None
) -> Generator[Frame, None, None]:
    """The frames of each episode in turn, from its first sample to its last."""
    config = config or VideoConfig()
    last = len(trajectories.time) - 1
    frame_count = 1 + round(trajectories.time[-1] * config.slow_motion * FRAME_RATE)
    pace = "" if config.slow_motion == 1 else f" · {1 / config.slow_motion:.2g}× speed"
    with closing(Camera(arm, config)) as camera:
        for episode in range(len(trajectories)):
            q, tip, target = trajectories.q[episode], trajectories.tip[episode], trajectories.target[episode]
            for moment in np.linspace(0, last, frame_count).round(9):
                # A frame may fall between two samples. Its figures are those measured at the earlier one.
                sample, fraction = int(moment), moment % 1
                following = min(sample + 1, last)
                pose = q[sample] + fraction * arm.difference(q[following], q[sample])
                now = tip[sample] + fraction * (tip[following] - tip[sample])
                frame = camera.render(pose, target[sample], trail=np.vstack([tip[: sample + 1], now]))

                labels = Labels(frame)
                labels.write("top left", f"{moment * trajectories.period:.2f} s")
                labels.write("top left", f"episode {episode + 1} of {len(trajectories)}", DIM, small=True)
                _write_progress(labels, trajectories, episode, sample, tolerance)
                labels.write("bottom left", caption + pace, small=True)
                yield np.asarray(labels.picture)


def _write_progress(
    labels: Labels, trajectories: Trajectories, episode: int, sample: int, tolerance: float
) -> None:
    distance = trajectories.distance[episode, sample]
    if distance <= tolerance:
        labels.write("top right", f"✓ {1000 * distance:.1f} mm", GOOD)
        labels.write("top right", f"within {1000 * tolerance:g} mm", GOOD, small=True)
    else:
        labels.write("top right", f"{1000 * distance:.1f} mm")
        labels.write("top right", "to the target", DIM, small=True)
    # It stays up: one touch fails the episode, and may be over between two frames.
    touches = np.flatnonzero(trajectories.contact[episode, : sample + 1])
    if touches.size:
        labels.write("top right", f"contact at {trajectories.time[touches[0]]:.2f} s", BAD, small=True)
