"""The comparison's figures. An entry has the same colour in each."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullFormatter, PercentFormatter

from reacharm.experiments.comparison.summary import interquartile_mean
from reacharm.experiments.comparison.tables import COLUMNS, Column, Results, caption
from reacharm.experiments.evaluation.figures import GREY, as_written, new_figure, tidy
from reacharm.experiments.jobs.timed_run import TARGET
from reacharm.experiments.video.fonts import drawable

_GRID_POINTS = 100


def learning_curves(results: Results) -> Figure:
    """Validation success against steps and against wall time."""
    figure, entries = new_figure(caption(results), 11, 4.8), _coloured(results)
    panels = {"steps": "env steps", "seconds": "wall time (s), validation left out"}
    for axes, (axis, label) in zip(figure.subplots(1, 2, sharey=True), panels.items(), strict=True):
        lines = [_curve(axes, entry, axis, color) for _, entry, color in entries]
        axes.axhline(TARGET, color=GREY, linestyle=":", zorder=1)
        tidy(axes).set(xlabel=label, ylim=(-0.03, 1.03))
        ends = [max(entry[axis]) for _, entry, _ in entries if any(entry["steps"])]
        if ends and max(ends) > 10 * min(ends):
            axes.set_xscale("log")
            axes.xaxis.set_minor_formatter(NullFormatter())
        else:
            axes.set_xlim(left=0)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    figure.axes[0].set_ylabel("success on validation episodes")
    figure.axes[0].yaxis.set_major_formatter(PercentFormatter(1))
    names = [name for name, _, _ in entries]
    legend = figure.legend(lines, names, loc="outside lower center", ncols=5, frameon=False)
    as_written(legend.get_texts())
    return figure


def outcomes(results: Results) -> Figure:
    """Success, time to 95% and settling time: each seed, and their interquartile mean with its interval."""
    entries = _coloured(results)
    figure = new_figure(caption(results), 11, 1.4 + 0.45 * len(entries))
    shown = ("success_rate", "seconds_to_95", "median_settle_s")
    columns = [column for column in COLUMNS if column.measure in shown]
    for axes, column in zip(figure.subplots(1, len(columns), sharey=True), columns, strict=True):
        for row, (_, entry, color) in enumerate(entries):
            _outcome(axes, row, entry, column, color)
        tidy(axes).set(xlabel=column.title, ylim=(len(entries) - 0.5, -0.5))
        if column.measure != "success_rate":
            axes.set_xlim(0, 1.05 * axes.get_xlim()[1])
    figure.axes[0].set_yticks(range(len(entries)), [drawable(name)[0] for name, _, _ in entries])
    as_written(figure.axes[0].get_yticklabels())
    return figure


def _coloured(results: Results) -> list[tuple[str, Any, Any]]:
    """The entries that have a finished run."""
    colors = cycle(colormaps["tab10"](range(10)))
    entries = zip(results["agents"].items(), colors, strict=False)
    return [(name, entry, color) for (name, entry), color in entries if entry["seeds"]]


def _curve(axes: Axes, entry: Mapping[str, Any], axis: str, color: Any) -> Any:
    curves = entry["curves"]
    if not any(entry["steps"]):  # it does not learn
        return axes.axhline(entry["summary"]["mean_success"]["iqm"], color=color, linestyle="--")
    # A seed that has ended keeps its last value.
    grid = np.linspace(max(curve[axis][0] for curve in curves), max(entry[axis]), _GRID_POINTS)
    success = np.array([np.interp(grid, curve[axis], curve["success_rate"]) for curve in curves])
    middle, low, high = interquartile_mean(success)
    axes.fill_between(grid, low, high, color=color, alpha=0.15, linewidth=0)
    return axes.plot(grid, middle, color=color, marker=".", markevery=[-1])[0]


def _outcome(axes: Axes, row: int, entry: Mapping[str, Any], column: Column, color: Any) -> None:
    summary = entry["summary"].get(column.measure)
    values = column.scale * np.array(entry[column.measure], float)
    if never := int(np.isnan(values).sum()):
        note = f"never in {never} of {len(values)}" if summary else "not timed"
        axes.text(0.99, row - 0.15, note, transform=axes.get_yaxis_transform(), ha="right", size=9)
    if summary is None:
        return
    middle, low, high = column.scale * np.array([summary[part] for part in ("iqm", "low", "high")], float)
    axes.plot(values, np.full(len(values), row), "o", color=color, markersize=4)
    axes.plot([low, high], [row, row], color=color, alpha=0.3, linewidth=10, solid_capstyle="butt")
    axes.plot(middle, row, "|", color="black", markersize=14, markeredgewidth=1.5)
