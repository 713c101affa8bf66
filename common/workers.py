"""Objects that live in other processes. PyBullet holds the GIL, so threads would not run side by side.

A worker is a fresh interpreter on a pair of pipes. Unlike `multiprocessing`, it never imports the
caller's script again, so it works from a notebook or a plain script on any system, and it ends by
itself when its parent does.
"""

import os
import pickle
import signal
import subprocess
import sys
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from itertools import count
from typing import IO, Any

import cloudpickle

from reacharm.common.errors import RunError

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def usable_cores() -> int:
    """The cores that this process may run on, which can be fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Remote:
    """An object on a host. `send` starts one of its methods, and `receive` gives the result."""

    def __init__(self, host: "Host", key: int) -> None:
        self._host, self._key = host, key

    def send(self, method: str, *arguments: Any) -> None:
        self._host.send((self._key, method, arguments))

    def receive(self) -> Any:
        return self._host.receive()

    def close(self) -> None:
        self._host.post((self._key, None, None))


class _Objects:
    """Serves requests (key, method, arguments). With no method, it builds an object or drops it."""

    def __init__(self) -> None:
        self._objects: dict[int, Any] = {}

    def serve(self, key: int, method: str | None, arguments: Any) -> Any:
        if method is not None:
            if isinstance(self._objects[key], Exception):
                raise self._objects[key]
            return getattr(self._objects[key], method)(*arguments)
        self._objects.pop(key, None)
        if arguments is not None:
            try:
                self._objects[key] = arguments()
            except Exception as error:  # kept for the first call, as nobody is listening now
                self._objects[key] = error
        return None


class Host:
    """Does the work in this process, in `receive`, so that workers can be started on theirs first."""

    def __init__(self) -> None:
        self._objects, self._keys = _Objects(), count()
        self._request: Any = None

    def create(self, factory: Callable[..., Any], *arguments: Any) -> Remote:
        key = next(self._keys)
        self.post((key, None, partial(factory, *arguments)))
        return Remote(self, key)

    def post(self, request: Any) -> None:
        self._objects.serve(*request)

    def send(self, request: Any) -> None:
        self._request = request

    def receive(self) -> Any:
        return self._objects.serve(*self._request)

    def close(self) -> None:
        pass


class Worker(Host):
    """Does the work in a process of its own."""

    def __init__(self) -> None:
        super().__init__()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # The same path finds the modules of a user's reward.
            env=os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            start_new_session=True,  # Ctrl-C is for the parent, which saves before it lets go
        )
        self._requests: IO[bytes] = self._process.stdin  # type: ignore[assignment]
        self._replies: IO[bytes] = self._process.stdout  # type: ignore[assignment]
        self._awaiting_reply = False
        self._stop = weakref.finalize(self, _stop, self._process)

    def post(self, request: Any) -> None:
        # cloudpickle carries functions from a notebook. A dead worker shows in `receive`.
        with suppress(OSError, ValueError):
            self._requests.write(cloudpickle.dumps(request) if request[1] is None else pickle.dumps(request))
            self._requests.flush()

    def send(self, request: Any) -> None:
        if self._awaiting_reply:  # left over from a call that another shard's error cut short
            self._read_reply()
        self.post(request)
        self._awaiting_reply = True

    def receive(self) -> Any:
        result, error = self._read_reply()
        if error is not None:
            raise error
        return result

    def close(self) -> None:
        self._stop()

    def _read_reply(self) -> Any:
        self._awaiting_reply = False
        try:
            return pickle.load(self._replies)
        except (EOFError, ValueError, pickle.UnpicklingError):
            self.close()
            raise RunError(
                f"A worker process ended unexpectedly, with status {self._process.returncode}."
            ) from None


@contextmanager
def hosts(cores: int) -> Iterator[list[Host]]:
    """This process, and a worker for each further core."""
    with ExitStack() as stack:
        yield [Host(), *(stack.enter_context(closing(Worker())) for _ in range(cores - 1))]


def _stop(process: "subprocess.Popen[bytes]") -> None:
    process.kill()
    with suppress(OSError), process:  # closes the pipes and waits
        pass


def _serve_parent() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a stray print must not corrupt the replies
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(
        signal.SIGTERM, signal.SIG_IGN
    )  # a scheduler signals the whole job; the parent needs us to save
    objects = _Objects()
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
        while True:
            key, method, arguments = pickle.load(sys.stdin.buffer)
            try:
                reply = pickle.dumps((objects.serve(key, method, arguments), None))
            except Exception as error:
                reply = cloudpickle.dumps((None, error))
            if method is not None:
                replies.write(reply)
                replies.flush()
    os._exit(0)  # the parent is gone, so there is nobody to flush to


if __name__ == "__main__":
    _serve_parent()
