"""Objects that live in other processes. PyBullet holds the GIL, so threads would not run side by side.

A worker is a fresh interpreter on a pair of pipes. Unlike `multiprocessing`, it never imports the
caller's script again, so it works from a notebook or a plain script on any system, and it ends by
itself when its parent does.
"""

import copyreg
import io
import os
import pickle
import shutil
import signal
import subprocess
import sys
import threading
import time
import traceback
import weakref
from collections.abc import Callable, Iterator
from concurrent import futures
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from itertools import count
from multiprocessing.connection import wait
from typing import IO, Any

import cloudpickle
import numpy as np
import psutil

from reacharm.common.arrays import Array
from reacharm.common.errors import InputError, MachineError, RunError
from reacharm.common.machine import collect_garbage_seldom

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_AWAKE_SECONDS = 0.005 if os.name == "posix" else 0.0  # Windows cannot poll a pipe


def usable_cores() -> int:
    """The machine's cores, less those that this process's affinity or its container's quota deny it."""
    import loky  # here, as a worker has no need of it

    return int(loky.cpu_count())


class Remote:
    """An object on a host. `send` starts one of its methods, and `receive` gives the result."""

    def __init__(self, host: Host, key: int) -> None:
        self._host, self._key = host, key

    def send(self, method: str, *arguments: Any) -> None:
        self._host.send((self._key, method, arguments))

    def receive(self) -> Any:
        return self._host.receive()

    def call(self, method: str, *arguments: Any) -> Any:
        self.send(method, *arguments)
        return self.receive()

    def close(self) -> None:
        self._host.post((self._key, None, None))


class Host:
    """Does the work in this process, in `receive`, so that workers can be started on theirs first."""

    def __init__(self) -> None:
        self._objects: dict[int, Any] = {}
        self._keys = count()
        self._request: Any = None

    def create(self, factory: Callable[..., Any], *arguments: Any) -> Remote:
        key = next(self._keys)
        self.post((key, None, partial(factory, *arguments)))
        return Remote(self, key)

    def start(self, function: Callable[[], Any]) -> Remote:
        """Call a function. The remote's `receive` gives its result."""
        remote = self.create(partial, function)
        remote.send("__call__")
        return remote

    def post(self, request: Any) -> None:
        self.serve(*request)

    def send(self, request: Any) -> None:
        self._request = request

    def receive(self) -> Any:
        return self.serve(*self._request)

    def serve(self, key: int, method: str | None, arguments: Any) -> Any:
        """Carry out a request. With no method, it builds an object or drops it."""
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

    def close(self) -> None:
        pass


class Worker(Host):
    """Does the work in a process of its own."""

    def __init__(self, scratch: str = "") -> None:
        """Given a `scratch` folder, it prints nothing, and removes that folder if its parent is killed."""
        super().__init__()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-u", "-m", __name__, scratch],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL if scratch else None,
            # The path lets it find the modules of a user's own code.
            env=os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            start_new_session=True,  # Ctrl-C is for the parent, which saves before it lets go
        )
        self._requests: IO[bytes] = self._process.stdin  # type: ignore[assignment]
        self._replies: IO[bytes] = self._process.stdout  # type: ignore[assignment]
        self._awaiting_reply = False
        self._stop = weakref.finalize(self, _stop, self._process)

    def create(self, factory: Callable[..., Any], *arguments: Any) -> Remote:
        try:
            packed = cloudpickle.dumps(partial(factory, *arguments))  # it carries functions from a notebook
        except (TypeError, ValueError, RuntimeError, pickle.PicklingError) as error:
            raise _cannot_carry(error) from None
        return super().create(_unpack_and_call, packed)

    def post(self, request: Any) -> None:
        message = _pickled(request)
        with suppress(OSError, ValueError):  # a dead worker shows in `receive`
            self._requests.write(message)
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
            return _next_message(self._replies)
        except EOFError, ValueError, pickle.UnpicklingError:
            self.close()
            raise MachineError(
                f"A worker process ended unexpectedly, with status {self._process.returncode}."
            ) from None


@contextmanager
def hosts(cores: int) -> Iterator[list[Host]]:
    """This process, and a worker for each further core."""
    with ExitStack() as stack:
        yield [Host(), *(stack.enter_context(closing(Worker())) for _ in range(cores - 1))]


def run_watched(work: Callable[[], Any], watch: Callable[[psutil.Process], None], scratch: str = "") -> Any:
    """Do `work` in a new worker. `watch` sees its process first and then often, and ends it by raising."""
    with futures.ThreadPoolExecutor(1) as listener, closing(Worker(scratch)) as worker:
        process = psutil.Process(worker.start(os.getpid).receive())  # on Windows, Popen's is a launcher
        watch(process)
        reply = listener.submit(worker.start(work).receive)
        while not futures.wait([reply], timeout=0.05).done:
            with suppress(psutil.NoSuchProcess):  # the reply will say so
                watch(process)
    return reply.result()


def _pickled(message: Any) -> bytes:
    file = io.BytesIO()
    pickler = pickle.Pickler(file, pickle.HIGHEST_PROTOCOL)
    pickler.dispatch_table = copyreg.dispatch_table | {np.ndarray: _array_recipe}
    pickler.dump(message)
    return file.getvalue()


def _array_recipe(array: Array) -> Any:
    """A step's result is many small arrays, on which NumPy's own recipe takes three times as long."""
    if array.dtype.kind not in "fib":
        return array.__reduce__()
    return np.ndarray, (array.shape, array.dtype.str, bytearray(array.tobytes()))


def _next_message(pipe: IO[bytes]) -> Any:
    """Stay awake for a moment first: waking up takes as long as a step, and often lands on a busy core."""
    until = time.perf_counter() + _AWAKE_SECONDS
    while time.perf_counter() < until and not wait([pipe.fileno()], timeout=0):
        os.sched_yield()
    return pickle.load(pipe)


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    with suppress(OSError), process:  # closes the pipes and waits
        pass


def _unpack_and_call(packed: bytes) -> Any:
    try:
        build = pickle.loads(packed)
    except (ImportError, AttributeError) as error:
        raise _cannot_carry(error) from None
    return build()


def _cannot_carry(error: Exception) -> InputError:
    return InputError(f"Your code cannot be sent to a worker process ({error}). Use one process: cores=1.")


def _error_reply(error: Exception) -> bytes:
    if not isinstance(error, InputError | RunError):  # a bug, whose traceback would be left behind
        error.add_note(f"In a worker:\n{''.join(traceback.format_exception(error))}")
    try:
        reply: bytes = cloudpickle.dumps((None, error))
        pickle.loads(reply)
    except Exception:  # many errors with arguments of their own cannot be rebuilt
        return pickle.dumps((None, RuntimeError("".join(traceback.format_exception_only(error)))))
    return reply


def _end_after(work: Callable[[], None], scratch: str) -> None:
    """`work` ends when the parent is gone, so there is nobody to flush to."""
    with suppress(psutil.NoSuchProcess, EOFError, BrokenPipeError, pickle.UnpicklingError):
        work()
    if scratch:
        shutil.rmtree(scratch, ignore_errors=True)
    os._exit(0)


def _wait_for_parent() -> None:
    """It polls, as on Windows a thread that waits on a pipe blocks imports."""
    parent = psutil.Process(os.getppid())
    while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
        time.sleep(0.2)


def _serve_parent() -> None:
    collect_garbage_seldom()
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a stray print must not corrupt the replies
    # A scheduler signals the whole job, and the parent needs its workers in order to save.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    host = Host()
    while True:
        key, method, arguments = _next_message(sys.stdin.buffer)
        try:
            reply = _pickled((host.serve(key, method, arguments), None))
        except Exception as error:
            reply = _error_reply(error)
        if method is not None:
            replies.write(reply)
            replies.flush()


if __name__ == "__main__":
    # An idle worker sees its pipe close, but a busy one would write on to the run.
    threading.Thread(target=_end_after, args=(_wait_for_parent, sys.argv[1]), daemon=True).start()
    _end_after(_serve_parent, sys.argv[1])
