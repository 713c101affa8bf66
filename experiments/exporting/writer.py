"""`export`: write a run's best policy as ONNX."""

import json
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from reacharm.common.errors import InputError, damaged_if_wrong
from reacharm.common.files import check_output, written_whole
from reacharm.experiments.evaluation.evaluate import evaluate
from reacharm.experiments.problems.runner import trained_agent
from reacharm.experiments.runs.folder import RESULT, file_in, open_run
from reacharm.experiments.runs.own_code import OwnCode
from reacharm.experiments.training.diagnosis import USABLE_SUCCESS


def export(run: str | Path, out: str | Path, *, force: bool = False, **own_code: Any) -> Path:
    """Write the file, replacing any that is there, and return its path. A run needs its own code again.

    A policy that fails in most episodes is refused, unless you `force` it.
    """
    folder, path = Path(run), Path(out)
    check_output(path, [".onnx"])  # which no file of a run ends in
    if find_spec("onnx") is None:
        raise InputError("export needs ONNX: pip install onnx")
    plan = open_run(folder, OwnCode.of(own_code))
    if plan.arm is None or plan.config.task is None:
        raise InputError(f"export is for an arm's task, and this run is on {plan.config.run.env}.")

    if plan.config.task.is_limited and plan.config.task.control == "tip":
        raise InputError(
            "Under control tip, max_speed and max_acceleration act after inverse kinematics, which the file "
            "leaves out. Use load_policy."
        )

    # These import onnx and torch.
    from reacharm.experiments.exporting.graph import step_model
    from reacharm.experiments.exporting.metadata import describe

    controller = plan.definition.controller()
    trained = trained_agent(folder, plan, controller.observation_space, controller.action_space)
    try:
        model = step_model(controller, trained)
    except (TypeError, AttributeError) as error:
        if plan.own.task is None:
            raise
        raise InputError(f"Cannot export this task's observation: {error} Use load_policy.") from None
    success = _success_rate(folder, plan.own)
    describe(model, controller, plan.config.agent.name, success)
    if success < USABLE_SUCCESS and not force:
        raise InputError(
            f"The policy of {folder} succeeds in only {success:.1%} of episodes, so it is not fit to drive "
            "an arm. Train it further, or export it anyway with --force."
        )
    with written_whole(path) as draft:
        draft.write_bytes(model.SerializeToString())
    return path


def _success_rate(folder: Path, own: OwnCode) -> float:
    """On the evaluation episodes. A run that was stopped midway has no result yet."""
    if not (path := file_in(folder, RESULT)).exists():
        return float(evaluate(folder, **own.parts)["success_rate"])
    with damaged_if_wrong(path):
        return float(json.loads(path.read_bytes())["success_rate"])
