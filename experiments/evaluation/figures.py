"""Figures of learning and of evaluation, as PNG, PDF or SVG by the path's suffix."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Patch, Rectangle
from matplotlib.text import Text
from matplotlib.ticker import EngFormatter, NullFormatter, PercentFormatter

from reacharm.common.arrays import Floats
from reacharm.common.errors import InputError
from reacharm.common.files import written_whole
from reacharm.envs.obstacles import Obstacle
from reacharm.envs.trajectories import HOLD_SECONDS, Trajectories
from reacharm.experiments.video.fonts import drawable
from reacharm.experiments.video.labels import limits_in_words
from reacharm.robot.arm import Arm
from reacharm.robot.rendering.visual_model import OBSTACLE_COLOR

FIGURE_SUFFIXES = (".png", ".pdf", ".svg")
BLUE, ORANGE, RED, GREEN, GREY = "#2470c8", "#ee8412", "#d62e4e", "#2a9d62", "#aab3c0"

# Each panel's title, and the columns that it shows with their names in the legend.
VALIDATION_PANELS = {
    "Success rate": {"success_rate": "success"},
    "Median final error (m)": {"median_error_m": "error"},
    "Validation return": {"episode_return": "return"},
    "Predicted and actual value": {"predicted_q": "predicted Q", "actual_return": "actual return"},
}
TRAINING_PANELS = {
    "Training reward per step": {"reward": "reward"},
    "Training return, with exploration": {"running_return": "return"},
    "TD error": {"td_error": "TD error"},
    "Critic loss": {"critic_loss": "loss"},
    "Actor loss": {"actor_loss": "loss"},
}
LEARNING_PANELS = VALIDATION_PANELS | TRAINING_PANELS
_LOGARITHMIC = ("median_error_m", "td_error", "critic_loss")

type Rows = Sequence[Mapping[str, Any]]


def plot_learning_curves(path: str | Path, rows: Rows, caption: str, training: Rows = ()) -> None:
    """A panel for each measure that has values, in the `rows` of metrics.csv and those of training.csv."""
    panels = {
        title: curves
        for kind, source in ((VALIDATION_PANELS, rows), (TRAINING_PANELS, training or rows))
        for title, names in kind.items()
        if (curves := {key: curve for key in names if (curve := _curve(source, key)).size})
    }
    row_count = max(1, -(-len(panels) // 3))
    column_count = max(1, -(-len(panels) // row_count))
    seconds = _curve(rows, "seconds")
    duration = f" · {seconds[1, -1]:,.0f} s of training" if seconds.size else ""
    figure = new_figure(caption + duration, max(4 * column_count, 6), 0.4 + 3 * row_count)
    if not panels:
        figure.text(0.5, 0.5, "Nothing has been measured yet.", horizontalalignment="center")

    axes = None
    for place, (title, curves) in enumerate(panels.items(), start=1):
        axes = tidy(figure.add_subplot(row_count, column_count, place, sharex=axes))
        for (key, curve), color in zip(curves.items(), (BLUE, ORANGE), strict=False):
            marker = "." if curve.shape[1] < 50 else ""
            axes.plot(*curve, color=color, marker=marker, linewidth=1.2, label=LEARNING_PANELS[title][key])
            if key == "success_rate":
                axes.set_ylim(-0.03, 1.03)
                axes.yaxis.set_major_formatter(PercentFormatter(1))
            if key in _LOGARITHMIC and 0 < 10 * curve[1].min() < curve[1].max():
                _logarithmic(axes)
        axes.set(title=title, xlabel="steps")
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        if len(LEARNING_PANELS[title]) > 1:
            axes.legend(frameon=False)
    save_figure(figure, path)


def plot_misses(
    path: str | Path,
    trajectories: Trajectories,
    tolerance: float,
    caption: str,
    obstacles: Sequence[Obstacle] = (),
    region: Floats | None = None,
) -> None:
    """Every episode's target, from above and from the side, marked by how the episode went.

    A moving target is marked where it ended, and if the episode failed, a line shows how it got there.
    With objects, the second view shows where the first one began, and the lines are its paths.
    """
    success, touched = trajectories.success(tolerance), trajectories.contact.any(axis=1)
    outcomes = [
        ("reached", success, GREY, "."),
        (f"missed by over {limits_in_words(trajectories, tolerance, 'or')}", ~success & ~touched, RED, "o"),
        ("touched something", touched, ORANGE, "X"),
    ]
    x, y, z = np.moveaxis(trajectories.target[..., :3], -1, 0)
    moves = np.ptp(trajectories.target, axis=1).any()
    # Most arms turn about the vertical, so misses that share a cause share a radius and a height.
    views = [
        ("From above", "x (m)", x, "y (m)", y),
        ("From the side", "distance from the base's vertical axis (m)", np.hypot(x, y), "z (m)", z),
    ]
    if trajectories.objects is not None:  # played backwards, so that the mark is at its start
        back_x, back_y = np.moveaxis(trajectories.objects[:, ::-1, 0, :2], -1, 0)
        views = [
            ("The target, from above", "x (m)", x[:, -1:], "y (m)", y[:, -1:]),
            ("Where the object began", "x (m)", back_x, "y (m)", back_y),
        ]
    figure = new_figure(caption, 10, 5.4)
    above, side = figure.subplots(1, 2)
    for axes, (title, x_label, across, y_label, up) in zip((above, side), views, strict=True):
        for name, chosen, color, marker in outcomes:
            label = f"{name} ({chosen.sum():,})"
            axes.scatter(
                across[chosen, -1], up[chosen, -1], 36, color, marker=marker, linewidths=0, label=label
            )
        if (moves or trajectories.objects is not None) and not success.all():
            ways = list(np.stack([across[~success], up[~success]], axis=-1))
            axes.add_collection(
                LineCollection(ways, colors=RED, alpha=0.35, lw=1, zorder=0.9, label="path of a failure")
            )
        if region is None:
            axes.plot(0, 0, "k+", markersize=10, label="base")
        else:
            axes.fill(*region[:, :2].T, fill=False, edgecolor=GREEN, linestyle="--", label="region")
        title += ", where the target ended" * bool(moves and trajectories.objects is None)
        tidy(axes).set(title=title, xlabel=x_label, ylabel=y_label)
        axes.set_aspect("equal", adjustable="datalim")
    for index, obstacle in enumerate(obstacles):
        # Not add_patch, with which a long wall would set the scale.
        above.add_artist(_footprint(obstacle)).set_label("" if index else "obstacle")
    figure.legend(*above.get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
    save_figure(figure, path)


def plot_rollout(
    path: str | Path, arm: Arm, trajectories: Trajectories, episode: int, tolerance: float, caption: str
) -> None:
    """The errors, joint positions and torques over time, in one episode, counted from 0."""
    if not 0 <= episode < len(trajectories):
        raise InputError(f"There is no episode {episode}: choose from 0 to {len(trajectories) - 1}.")
    time, error_mm, angle = trajectories.time, 1000 * trajectories.distance[episode], trajectories.angle
    row_count = 3 if angle is None else 4
    figure = new_figure(caption, 9, 2 + 2 * row_count)
    errors, *others, positions, torques = (tidy(axes) for axes in figure.subplots(row_count, sharex=True))

    mover = "tip" if trajectories.objects is None else "object"
    _plot_error(errors, time, error_mm, 1000 * tolerance, f"{mover} to target (mm)")
    if angle is not None:
        limit = np.degrees(trajectories.angle_tolerance)
        _plot_error(others[0], time, np.degrees(angle[episode]), limit, "orientation error (°)")
    touches = trajectories.contact[episode]
    if touches.any():
        errors.plot(time[touches], error_mm[touches], "X", color=ORANGE, label="contact")
    errors.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)

    lines = positions.plot(time, trajectories.q[episode])
    positions.set_ylabel("position (rad or m)" if arm.prismatic.any() else "angle (rad)")
    legend = positions.legend(lines, arm.joint_names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    as_written(legend.get_texts())

    # A sample's torque acted over the step before it.
    torques.plot(time, trajectories.torque[episode], drawstyle="steps-pre")
    torques.set_ylabel("torque (N·m) or force (N)" if arm.prismatic.any() else "torque (N·m)")
    torques.set(xlabel="time (s)", xlim=(0, time[-1]))
    save_figure(figure, path)


def _footprint(obstacle: Obstacle) -> Patch:
    """Its outline from above. Targets may lie over or under it, so they show through."""
    x, y, _ = obstacle.center
    style: dict[str, Any] = {"edgecolor": OBSTACLE_COLOR, "facecolor": (*OBSTACLE_COLOR[:3], 0.2), "lw": 1.5}
    if obstacle.box is None:
        return Circle((x, y), obstacle.sphere or 0.0, **style)
    length, width, _ = obstacle.box
    corner = x - length / 2, y - width / 2
    return Rectangle(corner, length, width, angle=obstacle.yaw, rotation_point="center", **style)


def _plot_error(axes: Axes, time: Floats, error: Floats, tolerance: float, label: str) -> None:
    """`error` (samples,) and `tolerance` are in the unit that `label` names."""
    axes.plot(time, error, color="black")
    axes.axhline(tolerance, color=GREEN, linestyle="--", label="tolerance")
    axes.axvspan(max(time[-1] - HOLD_SECONDS, 0), time[-1], color=GREEN, alpha=0.12, lw=0, label="must hold")
    _logarithmic(axes)
    # At least a decade each side of the tolerance, and not so far below it that the approach is squashed.
    low, high = axes.get_ylim()
    axes.set_ylim(np.clip(low, tolerance / 1000, tolerance / 10), max(high, 10 * tolerance))
    axes.set_ylabel(label)


def _curve(rows: Rows, key: str) -> Floats:
    """Steps and values (2, n) of the rows that have a finite value. A CSV's strings will do."""
    pairs = [(row["steps"], row[key]) for row in rows if row.get(key) not in (None, "")]
    curve = np.array(pairs, float).reshape(-1, 2).T
    return curve[:, np.isfinite(curve[1])]


def new_figure(caption: str, width: float, height: float) -> Figure:
    figure = Figure(figsize=(width, height), dpi=110, layout="constrained")
    as_written([figure.suptitle(caption)])
    return figure


def as_written(texts: Iterable[Text]) -> None:
    """For a user's names: dollar signs are no mathematics, and the font must have the characters."""
    for text in texts:
        line, file = drawable(text.get_text())
        text.set(text=line, parse_math=False)
        text.get_fontproperties().set_file(file)


def tidy(axes: Axes) -> Axes:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e6e9ee")
    axes.set_axisbelow(True)
    return axes


def _logarithmic(axes: Axes) -> None:
    # Plain numbers are easier to read than powers of ten, and mathtext is slow to start.
    axes.set_yscale("log")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter(NullFormatter())


def save_figure(figure: Figure, path: str | Path) -> None:
    with written_whole(path, FIGURE_SUFFIXES) as draft:
        figure.savefig(draft)
