"""report.html, which needs no other file, and its tables and figures as files of their own."""

import base64
import io
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure

from reacharm.common.files import write_text, written_whole
from reacharm.experiments.comparison import charts, tables
from reacharm.experiments.comparison.entries import Entry
from reacharm.experiments.comparison.tables import Results
from reacharm.experiments.problems.arm_problem import ArmProblem
from reacharm.experiments.problems.runner import Runner
from reacharm.experiments.video.film import VideoConfig, record_side_by_side

REPORT, VIDEO = "report.html", "side-by-side.mp4"
FILMED_EPISODES = 3


def write_report(folder: Path, results: Results, entries: Sequence[Entry], video: bool) -> None:
    write_text(folder / "table.csv", tables.as_csv(results))
    write_text(folder / "table.tex", tables.as_latex(results))
    finished = [entry for entry in entries if results["agents"][entry.name]["seeds"]]
    media = {}
    if finished:
        media["curves"] = _keep(charts.learning_curves(results), folder / "curves.pdf")
        media["returns"] = _keep(charts.returns(results), folder / "returns.pdf")
        media["outcomes"] = _keep(charts.outcomes(results), folder / "outcomes.pdf")
    if finished and video:
        _film(folder / VIDEO, results, finished)
        media["video"] = _data_url("video/mp4", (folder / VIDEO).read_bytes())
    else:
        (folder / VIDEO).unlink(missing_ok=True)  # an earlier one may show other entries

    source = (files(__package__) / "report.html").read_text(encoding="utf-8")
    page = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined).from_string(source)
    agents = results["agents"]
    html = page.render(
        caption=tables.caption(results),
        description=results["description"],
        rewards=sorted({entry["settings"]["task"]["reward"] for entry in agents.values()}),
        table=tables.cells(results),
        agents=agents,
        media=media,
        settings=_settings_rows(results),
        processors=sorted({name for entry in agents.values() for name in entry["processors"]}),
        borrowed=[entry.name for entry in entries if entry.finished],
    )
    write_text(folder / REPORT, html)


def _keep(figure: Figure, path: Path) -> str:
    """Write the figure as a PDF, and return it as a picture for the page."""
    with written_whole(path) as draft:
        figure.savefig(draft)
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=170)
    return _data_url("image/png", picture.getvalue())


def _data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _film(path: Path, results: Results, entries: Sequence[Entry]) -> None:
    """Each entry's middle run by success, on the first evaluation episodes."""
    panels = {}
    for entry in entries:
        figures = results["agents"][entry.name]
        middle = np.argsort(figures["success_rate"], kind="stable")[(len(figures["runs"]) - 1) // 2]
        with Runner.for_playing(Path(figures["runs"][middle]), entry.plan, cores=1) as runner:
            problem = runner.problem
            assert isinstance(problem, ArmProblem)
            label = entry.plan.config.caption.replace(entry.plan.config.agent.name, entry.name, 1)
            panels[label] = problem.trajectories(runner.agent, FILMED_EPISODES)
            arm, scene = problem.arm, problem.task.scene
    size = VideoConfig(width=320, height=320)
    record_side_by_side(path, arm, panels, results["task"]["tolerance"], scene, size)


def _settings_rows(results: Results) -> dict[str, dict[str, list[str]]]:
    """By section and setting, each entry's value; empty where it has no such setting."""
    everyone = [entry["settings"] for entry in results["agents"].values()]
    return {
        section: {
            name: [_shown(settings[section].get(name, "")) for settings in everyone]
            for name in dict.fromkeys(name for settings in everyone for name in settings[section])
        }
        for section in ("agent", "run", "task", "arm")
    }


def _shown(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)
