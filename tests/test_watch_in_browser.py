"""`watch` as a user meets it: the command, and its page in headless Chromium.

Software WebGL is slow, so this runs only with `pytest -m browser`.
"""

import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from run_helpers import PATIENCE, ROOT, RUN, tiny_run

from reacharm.experiments.watching.drawing import FIELD_OF_VIEW, viewpoint
from reacharm.robot.loading import open_arm
from reacharm.robot.scene import Scene

CHROMIUM = shutil.which("chromium")
FLAGS = ["--disable-gpu", "--enable-unsafe-swiftshader", "--disable-quic", "--disable-background-networking"]
ODD = "<b id=odd>**x**</b>"
# Shading in software takes seconds a frame. Picking needs no pixels, and the panel is plain HTML.
NO_SHADING = """
for (const name of ["drawArrays", "drawElements", "drawArraysInstanced", "drawElementsInstanced", "clear"])
    WebGL2RenderingContext.prototype[name] = () => {};
"""
TARGET = (0.3, -0.3, 0.6)
WIDTH, HEIGHT = 900, 620

pytestmark = [pytest.mark.browser, pytest.mark.skipif(CHROMIUM is None, reason="no chromium on PATH")]
expect.set_options(timeout=60_000)


@pytest.fixture
def urdf(tmp_path):
    text, odd = (ROOT / "urdf/arm3.urdf").read_text(), ODD.replace("<", "&lt;")
    (path := tmp_path / "odd.urdf").write_text(
        text.replace('"arm3"', f'"{odd}"').replace('"elbow"', f'"{odd}"')
    )
    return path


@contextmanager
def watching(*given):
    command = [sys.executable, "-P", "-m", "reacharm.scripts.watch", *given, "--no-browser", "--port", "0"]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process,
        sync_playwright() as playwright,
    ):
        try:
            url, requests, errors = process.stdout.readline().strip(), [], []
            assert url.startswith("http://127.0.0.1:")
            browser = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)
            page = browser.new_page(viewport={"width": WIDTH, "height": HEIGHT})
            page.set_default_timeout(60_000)
            page.on("request", lambda request: requests.append(request.url))
            page.on("pageerror", lambda error: errors.append(error))
            page.add_init_script(NO_SHADING)
            page.goto(f"{url}/?fixedDpr=0.1")
            expect(page.get_by_text(ODD)).to_have_count(2)  # the arm's name, and a joint's
            yield page
            assert not page.locator("#odd, .tabler-icon-share").count() and not errors
            assert all(each.startswith((url, "blob:", "data:")) for each in requests)
            browser.close()
            process.send_signal(signal.SIGTERM)
            assert (process.wait(PATIENCE), process.stdout.read()) == (143, "")
        finally:
            process.kill()


def drag_the_target(page, run):
    """Upwards, by the arrow that stands over it."""
    eye, center = viewpoint(open_arm(run), Scene())
    ahead = (center - eye) / np.linalg.norm(center - eye)
    right = np.cross(ahead, (0, 0, 1)) / np.linalg.norm(ahead[:2])
    across, up, depth = np.array([right, np.cross(right, ahead), ahead]) @ (
        np.add(TARGET, (0, 0, 0.12)) - eye
    )
    box = page.locator("canvas").first.bounding_box()
    pixels = box["height"] / 2 / np.tan(FIELD_OF_VIEW / 2) / depth
    x, y = box["x"] + box["width"] / 2 + pixels * across, box["y"] + box["height"] / 2 - pixels * up
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x, y - 25, steps=2)
    page.mouse.up()


def test_a_run_is_dragged_shoved_and_reset(urdf, tmp_path, monkeypatch):
    monkeypatch.setattr("reacharm.experiments.evaluation.figures.plot_learning_curves", lambda *_: None)
    settings = RUN | {"agent": "classical", "urdf": urdf, "evaluation_episodes": 1}
    with watching(tiny_run(tmp_path / "run", settings, validation_episodes=1, target=TARGET)) as page:
        near, far = (page.get_by_text(re.compile(rf"Episode \d+: error \d{n}\.\d mm")) for n in ("", "{2,}"))
        pause = page.get_by_label("Pause")
        page.get_by_label("New episodes").uncheck()
        expect(near).to_be_visible()
        for disturb in (
            lambda: drag_the_target(page, tmp_path / "run"),
            page.get_by_role("button", name="Shove").click,
        ):
            pause.check()
            disturb()
            expect(far).to_be_visible()
            pause.uncheck()
            expect(near).to_be_visible()
        episode = int(re.search(r"\d+", near.inner_text())[0])
        page.get_by_role("button", name="Reset").click()
        expect(page.get_by_text(f"Episode {episode + 1}:")).to_be_visible()


def test_a_files_sliders_move_it_into_the_floor(urdf):
    with watching(urdf, "--floor", "0.12") as page:  # it cannot touch its usual one
        expect(page.get_by_text("Nothing touches.")).to_be_visible()
        page.get_by_label("Collision shapes").click()
        page.get_by_role("textbox").nth(1).fill("1.5")
        page.get_by_role("textbox").nth(2).fill("1.5")
        expect(page.get_by_text("floor touches")).to_be_visible()
