"""Processes and machines that are not as ours: shared, confined, read-only or in another language."""

import importlib
import locale
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from unittest.mock import Mock

import psutil
import pytest
from matplotlib.font_manager import get_font
from run_helpers import PATIENCE

from reacharm.common import machine
from reacharm.experiments.evaluation.figures import new_figure
from reacharm.experiments.jobs import job
from reacharm.experiments.video import fonts
from reacharm.robot.description import Joint, Link
from reacharm.robot.simulator.bullet import Client, pybullet, silenced


def test_a_callers_bare_pybullet_calls_reach_only_its_own_world():
    with closing(Client()) as ours:
        theirs = pybullet.connect(pybullet.DIRECT)
        try:
            pybullet.setGravity(0, 0, 7)
            worlds = [pybullet.getPhysicsEngineParameters(client) for client in (theirs, ours.id)]
            assert [world["gravityAccelerationZ"] for world in worlds] == [7, 0]
        finally:
            pybullet.disconnect(theirs)


def test_threads_that_overlap_in_silence_leave_the_process_its_voice(capfd):
    def silent_for(seconds):
        with silenced():
            time.sleep(seconds)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(silent_for, [0.02, 0.05]))
    os.write(1, b"heard")
    assert capfd.readouterr().out == "heard"


def test_decimal_commas_do_not_change_a_mass(tmp_path, monkeypatch):
    if shutil.which("localedef"):
        subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "de_DE"], check=False)
        monkeypatch.setenv("LOCPATH", str(tmp_path))
    before = locale.setlocale(locale.LC_NUMERIC)
    try:
        locale.setlocale(locale.LC_NUMERIC, "de_DE")
    except locale.Error:
        pytest.skip("There is no German locale here.")
    try:
        with closing(Client()) as client:
            links, joint = [Link("base"), Link("load", mass=1.5)], Joint("mount", "fixed", "base", "load")
            assert pybullet.getDynamicsInfo(client.load(links, [joint]), 0, client.id)[0] == 1.5
        assert locale.localeconv()["decimal_point"] == ","
    finally:
        locale.setlocale(locale.LC_NUMERIC, before)


def test_a_closed_standard_output_is_no_error():
    code = "from reacharm.scripts.cli import main; main()"
    command = ["sh", "-c", '"$@" >&-', "sh", sys.executable, "-c", code, "inspect", "arm3"]
    done = subprocess.run(command, capture_output=True, timeout=PATIENCE, check=False)
    assert (done.returncode, done.stderr) == (0, b"")


def test_compiled_code_follows_an_edit_in_another_file_and_needs_no_cache(tmp_path, monkeypatch):
    def result(constant, factor):
        start = "from reacharm.robot.mechanics.vectors import compiled\n"
        (tmp_path / "constants.py").write_text(f"CONSTANT = {constant}")
        (tmp_path / "inner.py").write_text(f"{start}@compiled\ndef inner(x): return {factor} * x")
        (tmp_path / "outer.py").write_text(
            f"{start}from constants import CONSTANT\nfrom inner import inner\n"
            "@compiled\ndef outer(): return inner(CONSTANT)"
        )
        outer = importlib.import_module("outer").outer
        value = outer()
        for name in ("constants", "inner", "outer"):
            del sys.modules[name]
        return value, len(outer.stats.cache_hits)

    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(tmp_path)
    assert [result(2, 3), result(2, 3), result(2, 5), result(7, 5)] == [(6, 0), (6, 1), (10, 0), (35, 0)]
    with monkeypatch.context() as read_only:
        read_only.setattr(os, "makedirs", Mock(side_effect=PermissionError))
        assert result(3, 3) == (9, 0)


def test_a_job_runs_for_a_user_with_no_name(tmp_path, monkeypatch):
    for name in ("LOGNAME", "USER", "LNAME", "USERNAME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("pwd.getpwuid", Mock(side_effect=KeyError))
    work = job.Job.of(lambda folder, _: (folder / "done").touch(), tmp_path, cores=1)
    job.unpack(job.run_job(work), tmp_path / "after")
    assert (tmp_path / "after/done").exists()


@pytest.mark.parametrize(
    ("membership", "file"),
    [
        ("0::/", "memory.max"),
        ("0::/job/step", "job/memory.max"),
        ("4:memory:/a", "memory/memory.limit_in_bytes"),
    ],
)
def test_a_containers_limit_counts_as_the_memory(membership, file, tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "MEMBERSHIPS", tmp_path / "cgroup")
    machine.MEMBERSHIPS.write_text(f"3:cpu:/\n{membership}\n")
    (tmp_path / file).parent.mkdir(exist_ok=True)
    for limit, expected in ("12345\n", 12345), ("max\n", psutil.virtual_memory().total):
        (tmp_path / file).write_text(limit)
        assert machine.usable_memory() == expected


@pytest.mark.filterwarnings("error:Glyph")
def test_a_name_is_drawn_in_a_font_that_has_it_or_else_spelt_out(monkeypatch):
    text, file = fonts.drawable("の 1")  # of the fonts that come with matplotlib, only STIX has it
    assert text == "の 1" and get_font(file).get_char_index(ord("の"))
    for name in ("の", "肩关节"):
        new_figure(name, 1, 1).draw_without_rendering()
    monkeypatch.setattr("matplotlib.font_manager.fontManager.ttflist", [])
    assert fonts.drawable("é肩")[0] == "é\\u80a9"
