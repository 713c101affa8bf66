"""The table of results, for a terminal, a page, a spreadsheet and a paper."""

import csv
import io
from collections.abc import Mapping
from typing import Any, NamedTuple

from reacharm.experiments.runs.config import extras_of

Results = Mapping[str, Any]
"""What results.json holds."""


class Column(NamedTuple):
    measure: str
    title: str
    scale: float
    digits: int
    interval: bool = False


COLUMNS = (
    Column("success_rate", "Success (%)", 100, 1, interval=True),
    Column("seconds_to_95", "Time to 95% (s)", 1, 1, interval=True),
    Column("steps_to_95", "Steps to 95%", 1, 0),
    Column("median_settle_s", "Settling (s)", 1, 2),
    Column("median_error_m", "Error (mm)", 1000, 1),
    Column("effort", "Effort (%)", 100, 1),
)
# It means something only over an equal number of steps.
PER_STEP = Column("mean_success", "Mean over training (%)", 100, 1, interval=True)

_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


def caption(results: Results) -> str:
    task, conditions = results["task"], results["conditions"] or {}
    angle = f" and {task['angle_tolerance']:g}°" if task.get("angle_tolerance") else ""
    parts = [
        task["arm"],
        f"{task['control']} control",
        f"{'no' if task['guidance'] == 'none' else task['guidance']} guidance",
        *extras_of(task),
        f"{task['evaluation_episodes']:,} episodes at {1000 * task['tolerance']:g} mm{angle}",
    ]
    words = {"steps": "{:,} steps", "seconds": "up to {:g} s", "matched": "matched settings"}
    parts += [text.format(conditions[key]) for key, text in words.items() if conditions.get(key)]
    if cores := conditions.get("cores"):
        parts.append("1 core a run" if cores == 1 else f"{cores} cores a run")
    return " · ".join(parts)


def cells(results: Results) -> list[list[str]]:
    """The titles, then a row for each entry: interquartile means, and their intervals in brackets."""
    conditions = results["conditions"] or {}
    equal_steps = "steps" in conditions and "seconds" not in conditions
    columns = [COLUMNS[0], *([PER_STEP] if equal_steps else []), *COLUMNS[1:]]
    rows = [["Agent", "Seeds", *(column.title for column in columns)]]
    for name, entry in results["agents"].items():
        seeds = str(len(entry["seeds"])) + (f" ({len(entry['failures'])} failed)" * bool(entry["failures"]))
        rows.append([name, seeds, *(_cell(entry, column) for column in columns)])
    return rows


def as_text(results: Results) -> str:
    rows = cells(results)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=True)])
        for row in rows
    ]
    return "\n".join([caption(results), *lines])


def as_csv(results: Results) -> str:
    """Plain numbers in SI units, with the ends of each interval. An empty cell is never, or unknown."""
    fields = [(column.measure, part) for column in (*COLUMNS, PER_STEP) for part in ("iqm", "low", "high")]
    task, text = results["task"], io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["agent", "control", "guidance", "seeds", "failed", *map("_".join, fields)])
    for name, entry in results["agents"].items():
        # A spreadsheet would take such a name for a formula.
        label = f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name
        figures = [entry["summary"].get(measure, {}).get(part) for measure, part in fields]
        counts = len(entry["seeds"]), len(entry["failures"])
        writer.writerow([label, task["control"], task["guidance"], *counts, *figures])
    return text.getvalue()


def as_latex(results: Results) -> str:
    escapes = str.maketrans(_LATEX)
    rows = cells(results)
    # The braces keep a leading [ or * from being read as part of the command before it.
    titles, *body = (" & ".join(f"{{{cell.translate(escapes)}}}" for cell in row) + r" \\" for row in rows)
    lines = [
        f"% {' '.join(caption(results).split())}",
        r"% Needs \usepackage{booktabs}.",
        rf"\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}",
        *(r"\toprule", titles, r"\midrule", *body, r"\bottomrule"),
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _cell(entry: Mapping[str, Any], column: Column) -> str:
    if column.measure not in entry["summary"]:
        return "n/a"
    middle, low, high = (
        "never" if value is None else f"{column.scale * value:,.{column.digits}f}"
        for value in map(entry["summary"][column.measure].get, ("iqm", "low", "high"))
    )
    return f"{middle} [{low}, {high}]" if column.interval and low != high else middle
