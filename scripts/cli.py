"""The `reacharm` command: picks a subcommand, and turns a user's mistake into one line."""

import io
import os
import sys
import warnings
from collections.abc import Callable
from importlib import import_module
from importlib.metadata import version

from reacharm.common.errors import InputError, RunError, say, unknown_name
from reacharm.common.files import reopen_closed_streams
from reacharm.common.machine import collect_garbage_seldom
from reacharm.experiments.training.interrupts import raised_signals

COMMANDS = {
    "train": "Train an arm to reach, then evaluate and film it.",
    "evaluate": "Score a run's policy, and draw where it misses.",
    "record": "Film a run's policy as MP4 or GIF.",
    "watch": "Open a run or an arm in the browser, and play with it.",
    "inspect": "Show what reacharm makes of a URDF or xacro file.",
    "compare": "Race agents over several seeds, and write a report.",
    "tune": "Search for the hyperparameters with which an agent learns soonest.",
    "collect": "Write a run's episodes as a Minari dataset.",
    "export": "Write a run's policy as an ONNX file.",
}


def main() -> None:
    run(_dispatch)


def run(command: Callable[[list[str]], None]) -> None:
    """Call `command` with this process's arguments. Exit with 2 for a mistake, 1 for a failure."""
    reopen_closed_streams()
    sys.stdout, sys.stderr = sys.stdout or io.StringIO(), sys.stderr or io.StringIO()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # for a console that lacks ± or ·
    # NumPy's threads would only spin on cores that the workers need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    collect_garbage_seldom()
    try:
        with raised_signals("Stopped."), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: say(f"warning: {message}")
            command(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:  # as after `| head`
        os._exit(141)
    except (InputError, RunError, OSError, MemoryError) as error:
        say(f"error: {str(error) or 'Out of memory.'}")
        sys.exit(2 if isinstance(error, InputError) else 1)
    except KeyboardInterrupt as stop:
        say(str(stop) or "Stopped.")
        sys.exit(128 + getattr(stop, "signal_number", 2))


def _dispatch(arguments: list[str]) -> None:
    name = arguments[0] if arguments else "--help"
    if name in ("-h", "--help"):
        print("usage: reacharm COMMAND [options]\n\nTeach a robot arm to reach.\n")
        print(*(f"  {command:<10}{summary}" for command, summary in COMMANDS.items()), sep="\n")
        print("\nEach command lists its options with --help.")
    elif name == "--version":
        print(version("reacharm"))
    elif name in COMMANDS:
        # A script named inspect.py would hide Python's own module from the scripts beside it.
        module = "inspect_arm" if name == "inspect" else name
        import_module(f"reacharm.scripts.{module}").main(arguments[1:])
    else:
        raise InputError(unknown_name("command", name, COMMANDS))
