"""Time and memory of each command and Python entry point, on small and large inputs.

The arms are made here, so nothing was tuned on them.
"""

import shutil
import sys
from pathlib import Path

import trimesh
from runs import options, print_table, timed

LINK = """
  <link name="link{index}">
    <inertial>
      <origin xyz="0 0 {middle}"/><mass value="1"/>
      <inertia ixx="0.005" iyy="0.005" izz="0.001" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 {middle}"/><geometry>{shape}</geometry></visual>
    <collision><origin xyz="0 0 {middle}"/><geometry>{shape}</geometry></collision>
  </link>"""
JOINT = """
  <joint name="joint{index}" type="revolute">
    <parent link="link{parent}"/><child link="link{index}"/>
    <origin xyz="0 0 {length}"/><axis xyz="{axis}"/>
    <limit lower="-2" upper="2" effort="60" velocity="3"/>
  </joint>"""
TIP = """
  <link name="tip"/>
  <joint name="tip" type="fixed">
    <parent link="link{parent}"/><child link="tip"/><origin xyz="0 0 {length}"/>
  </joint>"""


def write_arm(folder: Path, joints: int, mesh_detail: int | None = None) -> Path:
    """A chain a metre long. With `mesh_detail`, each link is a mesh of 20 × 4 ** mesh_detail triangles."""
    name, length = f"{joints}-{mesh_detail}", 1 / (joints + 1)
    parts = []
    for index in range(joints + 1):
        shape = f'<cylinder radius="0.03" length="{0.8 * length}"/>'
        if mesh_detail is not None:
            mesh = trimesh.creation.icosphere(mesh_detail).apply_scale([0.03, 0.03, 0.4 * length])
            mesh.apply_scale(1 - 0.01 * index).export(folder / f"{name}-{index}.stl")
            shape = f'<mesh filename="{name}-{index}.stl"/>'
        parts.append(LINK.format(index=index, middle=length / 2, shape=shape))
        if index:
            axis = "0 0 1" if index % 2 else "0 1 0"
            parts.append(JOINT.format(index=index, parent=index - 1, length=length, axis=axis))
    parts.append(TIP.format(parent=joints, length=length))
    path = folder / f"{name}.urdf"
    path.write_text(f'<robot name="chain">{"".join(parts)}\n</robot>\n')
    return path


def reacharm(*arguments: object) -> list[str]:
    return [str(Path(sys.executable).with_name("reacharm")), *map(str, arguments)]


def python(code: str) -> list[str]:
    return [sys.executable, "-c", code]


def commands(folder: Path) -> dict[str, list[str]]:
    """In an order in which each finds the run that it needs."""
    arms = {
        "2 joints": write_arm(folder, 2),
        "7 joints": write_arm(folder, 7),
        "7 joints, 160,000 triangles": write_arm(folder, 7, mesh_detail=5),
        "7 joints, 2.6 million triangles": write_arm(folder, 7, mesh_detail=7),
    }
    rows = {"`--help`": reacharm("--help"), "`train --help`": reacharm("train", "--help")}
    for name, urdf in arms.items():
        run = urdf.with_suffix("")
        make = f"import gymnasium; gymnasium.make('reacharm.envs:Reach-v0', urdf={str(urdf)!r}).reset()"
        load = f"from reacharm.experiments import load_policy; load_policy({str(run)!r})"
        rows[f"`inspect`, {name}"] = reacharm("inspect", urdf)
        rows[f"`gymnasium.make`, {name}"] = python(make)
        rows[f"`train`, {name}"] = reacharm("train", "--urdf", urdf, "--out", run)
        rows[f"`load_policy`, {name}"] = python(load)
        rows[f"`export`, {name}"] = reacharm("export", run, "--out", urdf.with_suffix(".onnx"))
    for scale in (1, 10):
        run, steps, scored, filmed = folder / f"times-{scale}", 80_000 * scale, 1000 * scale, 3 * scale
        lean = "--replay-size", 50_000, "--no-video", "--evaluation-episodes", 1
        rows[f"`train`, {steps:,} steps"] = reacharm("train", "--steps", steps, *lean, "--out", run)
        rows[f"`evaluate`, {scored:,} episodes"] = reacharm("evaluate", run, "--episodes", scored)
        rows[f"`record`, {filmed} episodes"] = reacharm("record", run, "--episodes", filmed)
    return rows


asked = options(__doc__).parse_args()
scratch = asked.out / "scratch"
shutil.rmtree(scratch, ignore_errors=True)
scratch.mkdir(parents=True)
table = []
for number, (row, command) in enumerate(commands(scratch).items()):
    if any(word in row for word in asked.only or [""]):
        cost = timed(command, scratch / f"{number}.log")
        table.append([row, f"{cost['wall_s']:.1f}", f"{cost['peak_gb']:.2f}"])
        print(*table[-1], file=sys.stderr, flush=True)
print_table(["What", "Seconds", "Peak memory (GB)"], table)
