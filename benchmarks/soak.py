"""Long use: no NaN and no observation outside its space, and neither memory nor file handles grow.

    python benchmarks/soak.py [--steps 1e7] [--envs 1000] [--videos 100] [--arms arm3 kuka panda xarm6]

It exits with 1 if a check fails.
"""

import gc
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import product
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import psutil
from pydantic import Field

from reacharm.common.arrays import Array
from reacharm.common.settings import Count, Settings
from reacharm.envs.vector import ArmVectorEnv
from reacharm.experiments import record, train
from reacharm.scripts.options import Parser

SIDE_BY_SIDE = 40
MAX_GROWTH_MB = 64  # with no leak, the allocator's own holdings swing by about 40


class Options(Settings):
    steps: Count = Field(10_000_000, ge=1)
    """Env steps, shared among the arms, controls and guidance modes."""
    envs: Count = Field(1000, ge=2)
    """How many envs to make and close."""
    videos: Count = Field(100, ge=2)
    """How many videos to record."""
    arms: tuple[str, ...] = ("arm3", "kuka", "panda", "xarm6")
    """Short names or files."""
    workers: int = Field(1, ge=1)
    """How many processes simulate."""


def rough_actions(joints: int) -> Iterator[Array]:
    """Each fifth of the arms has its own way to misbehave."""
    random, shape = np.random.default_rng(0), (SIDE_BY_SIDE // 5, joints)
    held, swing = random.choice([-1.0, 1.0], (2, *shape))
    while True:
        held = np.where(random.random(shape) < 0.02, -held, held)  # long enough to hit the stops at speed
        swing = -swing
        far_outside = 1e30 * random.standard_normal(shape)
        yield np.vstack(
            [random.uniform(-1, 1, shape), random.choice([-1.0, 1.0], shape), held, swing, far_outside]
        )


def stays_in_bounds(steps: int, workers: int, **settings: Any) -> bool:
    started, rounds, faults, fastest = time.monotonic(), -(-steps // SIDE_BY_SIDE), 0, 0.0
    with closing(ArmVectorEnv(SIDE_BY_SIDE, workers, **settings)) as envs:
        envs.reset(seed=0)
        for _, actions in zip(range(rounds), rough_actions(envs.arm.joint_count), strict=False):
            observations, rewards, _, _, info = envs.step(actions)
            numbers = rewards, info["q"], info["qd"], info["tip"], info["torque"]
            faults += observations not in envs.observation_space or not all(
                np.isfinite(n).all() for n in numbers
            )
            fastest = max(fastest, (abs(info["qd"]) / envs.arm.speed).max())
    print(
        f"{' '.join(settings.values()):<30} {rounds * SIDE_BY_SIDE:>10,} steps, {faults} faulty, "
        f"peak speed {fastest:.1f} times the limit, {time.monotonic() - started:.0f} s",
        flush=True,
    )
    return faults == 0


def in_use() -> tuple[float, int, int]:
    """Megabytes, file handles and child processes."""
    gc.collect()
    process = psutil.Process()
    handles = process.num_handles() if sys.platform == "win32" else process.num_fds()
    return process.memory_info().rss / 1e6, handles, len(process.children())


def stays_flat(name: str, use: Callable[[int], object], count: int, kinds: int) -> bool:
    """Counts from when every kind has been used twice, as imports and caches grow only at first."""
    started = time.monotonic()
    for index in range(2 * kinds):
        use(index)
    before = in_use()
    for index in range(count):
        use(index)
    after = in_use()
    print(
        f"{count:,} {name}: {before[0]:.0f} to {after[0]:.0f} MB, {before[1]} to {after[1]} file handles, "
        f"{before[2]} to {after[2]} child processes, {time.monotonic() - started:.0f} s",
        flush=True,
    )
    return after[0] - before[0] <= MAX_GROWTH_MB and after[1] <= before[1] and after[2] <= before[2]


def main(options: Options) -> bool:
    arms = options.arms
    tasks = list(product(arms, ("torque", "computed-torque", "position"), ("ik", "none")))
    passed = [
        stays_in_bounds(
            -(-options.steps // len(tasks)), options.workers, urdf=arm, control=control, guidance=guidance
        )
        for arm, control, guidance in tasks
    ]

    def use_env(index: int) -> None:
        with gymnasium.make(
            "reacharm.envs:Reach-v0", urdf=arms[index % len(arms)], render_mode="rgb_array"
        ) as env:
            env.reset(seed=index)
            env.step(np.ones(env.action_space.shape or ()))
            env.render()

    passed.append(stays_flat("envs", use_env, options.envs, len(arms)))

    with tempfile.TemporaryDirectory() as scratch:
        brief: dict[str, Any] = {
            "steps": 32,
            "validation_episodes": 1,
            "evaluation_episodes": 1,
            "video": False,
            "cores": 1,
        }
        run = train(Path(scratch, "run"), quiet=True, episode_seconds=1, **brief).folder

        def film(index: int) -> Path:
            return record(run, episodes=1, out=Path(scratch, ("video.mp4", "video.gif")[index % 2]))

        passed.append(stays_flat("videos", film, options.videos, 2))
    return all(passed)


if __name__ == "__main__":
    parser = Parser("soak", __doc__)
    parser.add_settings("size", Options.model_fields)
    sound = main(Options.parse(parser.given(sys.argv[1:])))
    print("Passed." if sound else "FAILED.")
    sys.exit(not sound)
