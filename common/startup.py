"""What our own processes do first: commands, jobs and workers. A library call leaves its caller's alone."""

import atexit
import gc
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def child_environment() -> dict[str, str]:
    """For a Python process that keeps to one thread, and finds the modules of a user's reward or agent."""
    return os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}


def collect_garbage_seldom() -> None:
    """Importing torch and Numba makes half a million objects, which Python would search again and again."""
    gc.set_threshold(1_000_000)
    # And once more on its way out. But Triton, which torch may load, complains at length if it isn't freed.
    atexit.register(lambda: None if "triton" in sys.modules else gc.freeze())


def end_with(parent_id: int, clean_up: Callable[[], None] = lambda: None) -> None:
    """End this process when its parent ends. It polls, as on Windows a thread on a pipe blocks imports."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(parent_id)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        clean_up()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
