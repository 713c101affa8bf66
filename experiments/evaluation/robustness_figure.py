"""The figure of `evaluate --robustness`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.ticker import PercentFormatter

from reacharm.experiments.evaluation.figures import BLUE, new_figure, save_figure, tidy


def plot_robustness(path: Path, robustness: Mapping[str, Any], caption: str) -> None:
    """A panel for each kind of perturbation, with the 95% interval shaded."""
    rows = -(-len(robustness["curves"]) // 4)
    figure = new_figure(f"{caption} · {robustness['episodes']:,} episodes a point", 12, 2.7 * rows)
    for place, curve in enumerate(robustness["curves"].values(), start=1):
        axes, levels = tidy(figure.add_subplot(rows, 4, place)), curve["levels"]
        axes.fill_between(levels, *np.transpose(curve["success_interval"]), color=BLUE, alpha=0.15, lw=0)
        axes.plot(levels, curve["success_rate"], color=BLUE, marker="o")
        axes.set(xlabel=curve["title"], ylim=(-0.03, 1.03), ylabel="success" if place % 4 == 1 else "")
        axes.set_xticks(levels, [f"{level:g}" for level in levels], fontsize="small")
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    save_figure(figure, path)
