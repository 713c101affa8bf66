"""What our own processes do first: commands, jobs and workers. A library call leaves its caller's alone."""

import atexit
import gc
import os
import sys

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def child_environment() -> dict[str, str]:
    """For a Python process that keeps to one thread, and finds the modules of a user's reward or agent."""
    return os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}


def collect_garbage_seldom() -> None:
    """Importing torch and Numba makes half a million objects, which Python would search again and again."""
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)  # and once more on its way out
