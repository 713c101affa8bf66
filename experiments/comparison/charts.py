"""The comparison's figures. An entry has the same colour in each."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, NullFormatter, PercentFormatter

from reacharm.experiments.comparison.summary import interquartile_mean
from reacharm.experiments.comparison.tables import COLUMNS, Column, Results, caption
from reacharm.experiments.evaluation.figures import GREY, as_written, new_figure, tidy
from reacharm.experiments.jobs.timed_run import TARGET
from reacharm.experiments.video.fonts import drawable

_GRID_POINTS = 200
_AXES = {"steps": "env steps", "seconds": "wall time (s), validation left out"}
_LEGEND_CHARACTERS = 125  # that fit across a figure


class Curve(NamedTuple):
    source: str
    """Where an entry keeps it."""
    column: str
    label: str


SUCCESS = Curve("curves", "success_rate", "success on validation episodes")
RETURN = Curve("curves", "episode_return", "return on validation episodes")
TRAINING_RETURN = Curve("training_curves", "running_return", "training return, with exploration")


def learning_curves(results: Results) -> Figure:
    """Validation success against steps and against wall time."""
    figure = _curves(results, [SUCCESS])
    for axes in figure.axes:
        axes.axhline(TARGET, color=GREY, linestyle=":", zorder=1)
        axes.set_ylim(-0.03, 1.03)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    return figure


def returns(results: Results) -> Figure:
    """The return in validation and in training, each against steps and against wall time."""
    logged = any(_seeds_with(entry, TRAINING_RETURN) for entry in results["agents"].values())
    return _curves(results, [RETURN, TRAINING_RETURN] if logged else [RETURN])


def _curves(results: Results, curves: Sequence[Curve]) -> Figure:
    figure, entries = new_figure(caption(results), 11, 1.4 + 3.4 * len(curves)), _coloured(results)
    grid = figure.subplots(len(curves), 2, sharex="col", sharey="row", squeeze=False)
    for row, curve in zip(grid, curves, strict=True):
        row[0].set_ylabel(curve.label)
        for axes, axis in zip(row, _AXES, strict=True):
            for _, entry, color in entries:
                _curve(tidy(axes), entry, curve, axis, color)
    for axes, (axis, label) in zip(grid[-1], _AXES.items(), strict=True):
        ends = [max(entry[axis]) for _, entry, _ in entries if any(entry["steps"])]
        if ends and max(ends) > 10 * min(ends):
            axes.set_xscale("log")
            axes.xaxis.set_minor_formatter(NullFormatter())
        else:
            axes.set_xlim(left=0)
        axes.set_xlabel(label)
        axes.xaxis.set_major_formatter(EngFormatter(sep="") if axis == "steps" else "{x:g}")
    names = [name for name, _, _ in entries]
    lines = [
        Line2D([], [], color=color, ls="-" if any(each["steps"]) else "--") for _, each, color in entries
    ]
    columns = max(_LEGEND_CHARACTERS // (8 + max(map(len, names))), 1)
    as_written(
        figure.legend(lines, names, loc="outside lower center", ncols=columns, frameon=False).get_texts()
    )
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


def _seeds_with(entry: Mapping[str, Any], curve: Curve) -> list[Any]:
    return [seed for seed in entry[curve.source] if seed[curve.column]]


def _curve(axes: Axes, entry: Mapping[str, Any], curve: Curve, axis: str, color: Any) -> None:
    if not (seeds := _seeds_with(entry, curve)):
        return
    # A seed that has ended keeps its last value.
    grid = np.linspace(max(seed[axis][0] for seed in seeds), max(entry[axis]), _GRID_POINTS)
    middle, low, high = interquartile_mean(
        np.array([np.interp(grid, seed[axis], seed[curve.column]) for seed in seeds])
    )
    if any(entry["steps"]):
        axes.fill_between(grid, low, high, color=color, alpha=0.15, linewidth=0)
        axes.plot(grid, middle, color=color, marker=".", markevery=[-1])
    else:  # it does not learn
        axes.axhline(middle[-1], color=color, linestyle="--")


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
