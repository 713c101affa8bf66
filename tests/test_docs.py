"""The README's and the docs' examples, run page by page in an empty folder, on small budgets.

- A `python` block is executed. A page's blocks share their names.
- A `toml` block must be a valid config. With `# NAME.toml` as its first line, it is also saved as that file.
- In any other block, each `reacharm ...` or `python scripts/NAME.py ...` line must succeed. So must
  `python examples/drive_so101.py ...`. Other programs are not run.
- `my_arm.urdf` is there to use, and so is `runs/arm3` if the page has not trained it by then.
- A comment `# Not run: why` leaves out its whole block, or, at the end of a command, that command.
"""

import math
import re
import runpy
import shlex
import shutil
from pathlib import Path
from textwrap import dedent

import pytest
from run_helpers import ROOT, reacharm, run_job_here

from reacharm.common.settings import Settings
from reacharm.common.state import load_state
from reacharm.experiments.jobs import executors
from reacharm.experiments.runs.plan import TRAINING_TASK, make_plan
from reacharm.experiments.video import recording
from reacharm.experiments.video.film import VideoConfig, record_video

pytestmark = pytest.mark.usefixtures("no_curves", "one_core")

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"(?:\$ )?(?:\S*/)?(?:reacharm |python3? scripts/(\w+)\.py)(.*)")
NOT_RUN = r"# Not run: \S"

THUMBNAIL = VideoConfig(width=64, height=64, slow_motion=0.2)
FEW = {"validation_episodes": 2, "evaluation_episodes": 2}
SOON = {"warmup_steps": 100, "rollout_steps": 100, "batch_size": 32}
"""So that every agent takes some updates."""
BUDGETS = {
    "RunConfig": FEW | {"envs": 4, "validate_every": 1000, "video": False},
    "EvaluateOptions": {"episodes": 2},
    "RecordOptions": {"slow_motion": 0.1, "episodes": None},
    "CompareOptions": FEW | {"seeds": 1, "cores": 1, "jobs": 1, "video": False},
    "TuneOptions": {"trials": 1, "seeds": 1, "cores": 1, "jobs": 1},
}


@pytest.fixture(autouse=True)
def small_budgets(monkeypatch, tmp_path):
    """Settings are validated as the page gives them, and only then cut down."""
    parse = Settings.parse.__func__

    def parse_small(model, values, section=""):
        parsed = parse(model, values, section)
        assert getattr(parsed, "scheduler", None) is None, "A cluster is not ours to call: add # Not run: why"
        small = dict(BUDGETS.get(model.__name__, {}))
        if (
            model.__name__ == "RunConfig" and parsed.steps > 1000
        ):  # a larger budget stays larger, to extend to
            small["steps"] = round(16 * math.log2(parsed.steps))
        small |= {name: min(getattr(parsed, name), most) for name, most in model.known(SOON).items()}
        return parsed.model_copy(update={k: v for k, v in small.items() if getattr(parsed, k) != v})

    monkeypatch.setattr(Settings, "parse", classmethod(parse_small))
    monkeypatch.setattr(executors, "run_job", run_job_here)
    monkeypatch.setattr(recording, "record_video", lambda *given: record_video(*given[:-1], THUMBNAIL))
    monkeypatch.setitem(TRAINING_TASK, "episode_seconds", 0.6)
    monkeypatch.setattr("reacharm.experiments.exporting.writer.USABLE_SUCCESS", 0)  # no tiny run learns
    monkeypatch.setattr("reacharm.experiments.comparison.report._keep", lambda *_: "")  # drawing is slow
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "urdf/arm3.urdf", "my_arm.urdf")
    shutil.copytree(ROOT / "examples", "examples")
    monkeypatch.syspath_prepend(ROOT / "examples")


def run_page(text, some_run):
    def provide_run(code):
        if re.search(r"(?<!--out )runs/arm3(?![\w-])", code) and not Path("runs/arm3").exists():
            shutil.copytree(some_run, "runs/arm3")

    names = {"__name__": "__main__"}
    for language, indented in BLOCK.findall(text):
        code = dedent(indented)
        if re.search(f"^{NOT_RUN}", code, re.MULTILINE):
            continue
        if language == "python":
            provide_run(code)
            exec(code, names)
        elif language == "toml":
            named = re.match(r"# ([\w-]+\.toml)\n", code)
            (path := Path(named[1] if named else "unnamed.toml")).write_text(code, encoding="utf-8")
            make_plan({}, path)
        else:
            for line in code.replace("\\\n", " ").splitlines():
                if (command := COMMAND.match(line)) and not re.search(NOT_RUN, line):
                    provide_run(line)
                    arguments = re.split(r" [|>] ", f"{command[1] or ''} {command[2]}")[0]
                    outcome = reacharm(*shlex.split(arguments, comments=True))
                    assert outcome.status == 0, f"{line}\n{outcome.err}"
                elif line.startswith("python examples/drive_so101.py"):
                    assert runpy.run_path(shlex.split(line)[1])["main"](shlex.split(line)[2:]) == 0, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_work(page, shared_run):
    run_page(page.read_text(encoding="utf-8"), shared_run)
    for checkpoint in Path().rglob("checkpoint.safetensors"):
        assert load_state(checkpoint)["loop"].get("agent", {}).get("updates") != 0, checkpoint


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("sh", "reacharm train --stpes 1"),
        ("", "$ python scripts/evaluate.py \\\n  absent"),
        ("python", "import reacharm.absent"),
        ("toml", "[run]\nsteps = 0"),
    ],
)
def test_a_wrong_example_fails_unless_it_opts_out(language, code, shared_run):
    with pytest.raises((AssertionError, ImportError, ValueError)):
        run_page(f"```{language}\n{code}\n```", shared_run)
    run_page(f"```{language}\n# Not run: it is wrong\n{code}\n```", shared_run)
