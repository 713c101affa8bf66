"""The one place that imports PyBullet, and a connection to it that closes exactly once."""

import ctypes
import os
import sys
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from reacharm.robot.description import Joint, Link
from reacharm.robot.urdf_writer import write_urdf

_C_LIBRARY = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)


@contextmanager
def silenced() -> Iterator[None]:
    """Drop what C code prints, which goes past `sys.stdout`."""
    _C_LIBRARY.fflush(None)
    originals = {stream: os.dup(stream) for stream in (1, 2)}
    with Path(os.devnull).open("w") as nowhere:
        for stream in originals:
            os.dup2(nowhere.fileno(), stream)
    try:
        yield
    finally:
        _C_LIBRARY.fflush(None)
        for stream, original in originals.items():
            os.dup2(original, stream)
            os.close(original)


with silenced():
    import pybullet

__all__ = ["Client", "pybullet", "silenced"]


class Client:
    """A private physics world. Pass `id` to every call: PyBullet's default is someone else's client."""

    def __init__(self, mode: int = pybullet.DIRECT) -> None:
        with silenced():
            self._id: int = pybullet.connect(mode)
        self.close = weakref.finalize(self, _disconnect, self._id)

    @property
    def id(self) -> int:
        # PyBullet reuses ids, so a stale one would reach into another world.
        if not self.close.alive:
            raise RuntimeError("This simulation is closed.")
        return self._id

    def load(self, links: Iterable[Link], joints: Iterable[Joint], flags: int = 0) -> int:
        """Add a fixed-base robot and return its body id."""
        with tempfile.TemporaryDirectory() as folder, silenced():
            path = Path(folder, "robot.urdf")
            write_urdf(path, "robot", links, joints)
            pybullet.setPhysicsEngineParameter(enableFileCaching=0, physicsClientId=self.id)
            return int(pybullet.loadURDF(str(path), useFixedBase=True, flags=flags, physicsClientId=self.id))


def _disconnect(client_id: int) -> None:
    if pybullet.isConnected(client_id):
        with silenced():
            pybullet.disconnect(client_id)
