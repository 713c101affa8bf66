"""What the fork server of `reacharm_apart` imports, so that no child of it loads torch or compiled code."""

import tempfile

from run_helpers import tiny_run

from reacharm.experiments.evaluation import figures

figures.plot_learning_curves = lambda *_: None  # they take longer than a tiny run
with tempfile.TemporaryDirectory() as folder:
    tiny_run(folder)
