"""`export`: write a run's best policy as ONNX."""

from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from reacharm.common.errors import InputError
from reacharm.common.files import check_output, written_whole
from reacharm.envs.controller import Controller
from reacharm.experiments.plan import OwnCode
from reacharm.experiments.run_folder import open_run
from reacharm.experiments.workbench import trained_agent


def export(run: str | Path, out: str | Path, *, agent: Any = None) -> Path:
    """Write the file, replacing any that is there, and return its path. `agent` is the run's own class."""
    folder, path = Path(run), Path(out)
    check_output(path, [".onnx"])  # which no file of a run ends in
    if find_spec("onnx") is None:
        raise InputError("export needs ONNX: pip install onnx")
    plan = open_run(folder, OwnCode(agent=agent))
    if plan.arm is None or plan.config.task is None:
        raise InputError(f"export is for the reach task, and this run is on {plan.config.run.env}.")

    # These import onnx and torch.
    from reacharm.experiments.exporting.graph import step_model
    from reacharm.experiments.exporting.metadata import describe

    with closing(Controller(plan.arm, plan.config.task)) as controller:
        trained = trained_agent(folder, plan, controller.observation_space, controller.action_space)
        model = step_model(controller, trained)
        describe(model, controller, plan.config.agent.name)
    with written_whole(path) as draft:
        draft.write_bytes(model.SerializeToString())
    return path
