"""The one place that imports PyBullet, and a connection to it that closes exactly once."""

import ctypes
import locale
import os
import sys
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from reacharm.common.files import reopen_closed_streams
from reacharm.robot.description import Joint, Link
from reacharm.robot.files.urdf_writer import write_urdf

_C_LIBRARY = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
# The standard streams, the locale and PyBullet's list of clients each belong to the whole process.
_PROCESS_LOCK = threading.RLock()


@contextmanager
def silenced(log: str | Path = os.devnull) -> Iterator[None]:
    """Drop what C code prints, which goes past `sys.stdout`, or send it to `log`. Threads take turns."""
    with _PROCESS_LOCK, ExitStack() as undo:
        reopen_closed_streams()
        _C_LIBRARY.fflush(None)
        with Path(log).open("w") as nowhere:
            for stream in (1, 2):
                undo.callback(os.close, original := os.dup(stream))
                undo.callback(os.dup2, original, stream)
                os.dup2(nowhere.fileno(), stream)
        undo.callback(_C_LIBRARY.fflush, None)
        yield


@contextmanager
def _decimal_points() -> Iterator[None]:
    """PyBullet reads numbers in the locale's way, so with decimal commas it would take 0.5 for 0."""
    with _PROCESS_LOCK, ExitStack() as undo:
        undo.callback(locale.setlocale, locale.LC_NUMERIC, locale.setlocale(locale.LC_NUMERIC))
        locale.setlocale(locale.LC_NUMERIC, "C")
        yield


with silenced():
    import pybullet

__all__ = ["Client", "pybullet", "silenced"]


class Client:
    """A private physics world. Pass `id` to every call: PyBullet's default is someone else's client."""

    def __init__(self, mode: int = pybullet.DIRECT) -> None:
        with silenced(), ExitStack() as undo:
            # Client 0 is left free for our caller, whose calls go there unless they name another.
            if not pybullet.isConnected(0):
                undo.callback(pybullet.disconnect, pybullet.connect(pybullet.DIRECT))
            self._id: int = pybullet.connect(mode)
        self.close = weakref.finalize(self, _disconnect, self._id)

    @property
    def id(self) -> int:
        # PyBullet reuses ids, so a stale one would reach into another world.
        if not self.close.alive:
            raise RuntimeError("This simulation is closed.")
        return self._id

    def load(self, links: Iterable[Link], joints: Iterable[Joint], flags: int = 0, fixed: bool = True) -> int:
        """Add a robot, or with no joints an object, and return its body id."""
        with tempfile.TemporaryDirectory() as folder, silenced(), _decimal_points():
            path = Path(folder, "robot.urdf")
            write_urdf(path, "robot", links, joints)
            pybullet.setPhysicsEngineParameter(enableFileCaching=0, physicsClientId=self.id)
            return int(pybullet.loadURDF(str(path), useFixedBase=fixed, flags=flags, physicsClientId=self.id))


def _disconnect(client_id: int) -> None:
    if pybullet.isConnected(client_id):
        with silenced():
            pybullet.disconnect(client_id)
