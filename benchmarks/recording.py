"""Our recording against a plain getCameraImage loop of the same size and quality.

    python benchmarks/recording.py [--arms arm3 kuka] [--episodes 3] [--repeats 3] [--soak 100]

The plain loop has the same scale, frame rate, supersampling and encoder. It asks PyBullet for every whole
frame, with a floor and a target; it goes without shadows, trail and text, which would only slow it further.
"""

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import tyro
from PIL import Image

from reacharm.envs.trajectories import Trajectories
from reacharm.experiments.video.encoding import FRAME_RATE, write_video
from reacharm.experiments.video.film import VideoConfig, record_video
from reacharm.robot.arm import Arm
from reacharm.robot.config import ArmConfig
from reacharm.robot.loading import load_arm
from reacharm.robot.rendering.camera import SUPERSAMPLING, Camera, Frame
from reacharm.robot.rendering.camera_model import CameraModel
from reacharm.robot.rendering.window import View
from reacharm.robot.scene import Scene
from reacharm.robot.simulator.bullet import pybullet

PERIOD, SECONDS = 0.02, 3.0


def motions(arm: Arm, episodes: int, settling: bool) -> Trajectories:
    """Like a trained policy, the arm arrives in about a second; like an untrained one, it never rests."""
    starts, goals = arm.random_poses(2 * episodes).reshape(2, episodes, 1, -1)
    times = np.arange(round(SECONDS / PERIOD) + 1)[:, None] * PERIOD
    left = (1 + 9 * times) * np.exp(-9 * times) if settling else 1 - times / SECONDS
    q = goals + left * (starts - goals)
    tip, zeros = arm.forward_kinematics(q), np.zeros_like(q)
    target = np.broadcast_to(tip[:, -1:], tip.shape)
    distance = np.linalg.norm(tip - target, axis=-1)
    return Trajectories(PERIOD, target, tip, q, zeros, zeros, np.zeros(q.shape[:2], bool), distance)


def plain_frames(arm: Arm, trajectories: Trajectories, model: CameraModel) -> Iterator[Frame]:
    view = View(arm, Scene(), pybullet.DIRECT)
    width, height = model.size
    field_of_view = 2 * np.degrees(np.arctan(height / 2 / model.focal_length))
    matrices = (
        pybullet.computeViewMatrix(model.eye, model.center, -model.axes[1]),
        pybullet.computeProjectionMatrixFOV(field_of_view, width / height, model.near, 8 * model.radius),
    )
    for configurations, targets in zip(trajectories.q, trajectories.target, strict=True):
        for q in configurations[:: round(1 / (PERIOD * FRAME_RATE))]:
            view.show(q, targets[0], np.empty((0, 7)))
            colors = pybullet.getCameraImage(
                *model.size, *matrices, flags=pybullet.ER_NO_SEGMENTATION_MASK, physicsClientId=view.client.id
            )[2]
            picture = Image.frombytes("RGB", model.size, np.asarray(colors, np.uint8), "raw", "RGBX")
            yield np.asarray(picture.reduce(SUPERSAMPLING))
    view.client.close()


def record_plainly(path: Path, arm: Arm, trajectories: Trajectories, model: CameraModel) -> None:
    write_video(path, plain_frames(arm, trajectories, model))


def timed(work: Callable[[], None]) -> tuple[float, float]:
    """Seconds on the clock, and seconds of CPU with ffmpeg's included."""
    clock, cpu = time.perf_counter(), sum(os.times()[:4])
    work()
    return time.perf_counter() - clock, sum(os.times()[:4]) - cpu


def compare(path: Path, name: str, episodes: int, repeats: int) -> None:
    arm = load_arm(ArmConfig(urdf=name))
    camera = Camera(arm)
    camera.close()
    for motion, settling in ("settles", True), ("never rests", False):
        trajectories = motions(arm, episodes, settling)
        contenders = (
            partial(record_video, path, arm, trajectories, "benchmark", 0.01),
            partial(record_plainly, path, arm, trajectories, camera.model),
        )
        ours, plain = np.median([[timed(work) for work in contenders] for _ in range(repeats)], axis=0)
        print(
            f"| {name} | {motion} | {ours[0]:.1f} ({ours[1]:.1f}) | {plain[0]:.1f} ({plain[1]:.1f}) "
            f"| {plain[0] / ours[0]:.1f}× ({plain[1] / ours[1]:.1f}×) | {episodes * SECONDS / ours[0]:.1f}× |"
        )


def record_many(path: Path, name: str, count: int) -> None:
    """Memory and open files should stay flat."""
    arm, process = load_arm(ArmConfig(urdf=name)), psutil.Process()
    trajectories, config = motions(arm, 1, settling=True), VideoConfig(width=160, height=120)
    for done in range(1, count + 1):
        record_video(
            path.with_suffix(".gif" if done % 2 else ".mp4"), arm, trajectories, "soak", 0.01, config=config
        )
        if done % max(count // 5, 1) == 0:
            handles = process.num_handles() if psutil.WINDOWS else process.num_fds()
            print(f"{name}, {done} videos: {process.memory_info().rss / 1e6:.0f} MB, {handles} open files")


def main(
    arms: tuple[str, ...] = ("arm3", "kuka"), episodes: int = 3, repeats: int = 3, soak: int = 0
) -> None:
    """Print median seconds, with CPU seconds in brackets; or with --soak, memory over that many videos."""
    if not soak:
        print("| Arm | Motion | Ours, s | Plain loop, s | Ratio | Against real time |\n" + "| --- " * 6 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for name in arms:
            if soak:
                record_many(Path(folder, "video.mp4"), name, soak)
            else:
                compare(Path(folder, "video.mp4"), name, episodes, repeats)


if __name__ == "__main__":
    tyro.cli(main)
