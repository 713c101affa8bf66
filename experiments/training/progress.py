"""Training's progress on standard error: a bar in a terminal, and plain lines in a log."""

import sys
from collections.abc import Mapping
from contextlib import suppress

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from reacharm.common.errors import say


class ProgressBar:
    def __init__(self, total_steps: int, quiet: bool = False) -> None:
        self._quiet = quiet
        console = Console(stderr=True, force_terminal=sys.stderr.isatty())
        self._live = not quiet and console.is_interactive
        columns = BarColumn(24), TextColumn("{task.completed:,} steps"), TimeElapsedColumn()
        self._progress = Progress(
            *columns, "{task.description}", console=console, refresh_per_second=4, redirect_stdout=False
        )
        self._task = self._progress.add_task("", total=total_steps)
        if self._live:
            self._progress.start()

    def advance_to(self, steps: int) -> None:
        if self._live:
            self._progress.update(self._task, completed=steps)

    def show(self, row: Mapping[str, float]) -> None:
        """`row` is a line of metrics.csv."""
        text = f"return {row['episode_return']:.1f}"
        if "median_error_m" in row:
            text = f"success {row['success_rate']:.1%}, error {1000 * row['median_error_m']:.1f} mm"
        elif "success_rate" in row:
            text = f"success {row['success_rate']:.1%}, {text}"
        if self._live:
            self._progress.update(self._task, description=text)
        else:
            say(f"{row['steps']:>10,} steps {row['seconds']:>6.1f} s  {text}", self._quiet)

    def close(self) -> None:
        if self._live:
            with suppress(OSError):
                self._progress.stop()
