"""The README's GIF: the first evaluation episodes of runs on different arms, in two rows."""

import argparse
from itertools import islice
from pathlib import Path

import numpy as np

from reacharm.experiments.problems.runner import Runner
from reacharm.experiments.runs.folder import open_run
from reacharm.experiments.runs.own_code import OwnCode
from reacharm.experiments.video.encoding import FRAME_RATE, write_video
from reacharm.experiments.video.film import VideoConfig, film

SECONDS, PANEL = 4, VideoConfig(width=280, height=230)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("runs", nargs="+", type=Path, help="An even number of them.")
parser.add_argument("--out", type=Path, default=Path("docs/tabletop.gif"))
asked = parser.parse_args()


def frames(run):
    plan = open_run(run, OwnCode())
    with Runner.for_playing(run, plan, cores=1) as runner:
        problem = runner.problem
        played = problem.trajectories(runner.agent, 1)
    filmed = film(problem.arm, played, plan.config.caption, problem.tolerance, problem.task.scene, PANEL)
    return list(islice(filmed, SECONDS * FRAME_RATE))


half = len(asked.runs) // 2
moments = zip(*map(frames, asked.runs), strict=True)
write_video(asked.out, (np.vstack([np.hstack(each[:half]), np.hstack(each[half:])]) for each in moments))
