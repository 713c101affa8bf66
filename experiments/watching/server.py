"""`watch`: open a run or a URDF, and serve its page to this machine alone."""

import io
import os
import socket
import time
import webbrowser
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, redirect_stdout
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from pydantic import Field

from reacharm.common.errors import InputError, say
from reacharm.common.settings import Settings
from reacharm.experiments.runs.own_code import OwnCode
from reacharm.robot.config import ArmConfig

if TYPE_CHECKING:
    from viser import ViserServer

HOST, USUAL_PORT = "127.0.0.1", 8080
FRAME_SECONDS = 1 / 30


class WatchOptions(Settings):
    port: int | None = Field(None, ge=0, le=65535)
    """Where to listen, on 127.0.0.1. If left out, the first free one from 8080."""
    browser: bool = True
    """Open the page in your browser."""


class Page(Protocol):
    def update(self, seconds: float) -> None:
        """Take in what the user did, and show what this much time has changed."""


class Served(NamedTuple):
    url: str
    server: ViserServer
    page: Page


def watch(source: str | Path, **options: Any) -> None:
    """Serve until Ctrl-C. `source` is a run's folder or an arm.

    `options` are those of `WatchOptions`, and a run's own code or an arm's settings.
    """
    asked = WatchOptions.parse(WatchOptions.known(options))
    others = {name: value for name, value in options.items() if name not in WatchOptions.model_fields}
    with serve(source, asked.port, **others) as (url, server, page):
        print(url, flush=True)
        say("Open that address in a browser on this machine. Ctrl-C stops.")
        if asked.browser:
            webbrowser.open(url)
        now = time.monotonic()
        while True:
            time.sleep(max(now + FRAME_SECONDS - time.monotonic(), 0.001))
            before, now = now, time.monotonic()
            if server.get_clients():  # or else it would only take a core from training
                with server.atomic():
                    page.update(now - before)


@contextmanager
def serve(source: str | Path, port: int | None = None, **settings: Any) -> Iterator[Served]:
    if find_spec("viser") is None:
        raise InputError("watch needs viser: pip install viser")
    if port:
        _check_free(port)
    with ExitStack() as stack:
        make_page = _open(os.fspath(source), settings, stack)
        server = stack.enter_context(_server(USUAL_PORT if port is None else port))
        yield Served(f"http://{HOST}:{server.get_port()}", server, make_page(server))


def _open(source: str, settings: dict[str, Any], stack: ExitStack) -> Callable[[ViserServer], Page]:
    """Whatever is wrong with the source is said before anything listens."""
    if Path(source).is_dir():
        from reacharm.experiments.watching.live_run import LiveRun
        from reacharm.experiments.watching.run_page import RunPage

        return partial(RunPage, stack.enter_context(closing(LiveRun(Path(source), OwnCode.of(settings)))))
    from reacharm.experiments.watching.arm_page import ArmPage, PosedArm

    config = ArmConfig.parse(settings | {"urdf": source})
    return partial(ArmPage, stack.enter_context(closing(PosedArm(config))))


def _check_free(port: int) -> None:
    """viser would take another without a word."""
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        cause = os.strerror(error.errno or 0).lower()
        raise InputError(f"Cannot listen on port {port}: {cause}. Choose another --port.") from None


@contextmanager
def _server(port: int) -> Iterator[ViserServer]:
    import viser

    class LocalServer(viser.ViserServer):
        def request_share_url(self, verbose: bool = True) -> None:
            """It would open a public tunnel for any client that asks, even with the button hidden."""

    with redirect_stdout(io.StringIO()):  # its banner
        server = LocalServer(HOST, port, label="reacharm", verbose=False)
    try:
        server.gui.configure_theme(control_width="large", show_logo=False, show_share_button=False)
        server.gui.main_panel.dock_right()
        yield server
    finally:
        with redirect_stdout(io.StringIO()):
            server.stop()
