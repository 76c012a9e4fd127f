"""Child processes: fresh interpreters that are watched, and that never outlive their parent."""

import contextlib
import ctypes
import functools
import gc
import os
import pickle
import resource
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from queue import SimpleQueue
from typing import Any

_PR_SET_PDEATHSIG = 1
_SECRETS = ("FARM_BROKER", "FARM_DB", "FARM_TOKEN")
_SLICE = 0.25


class ChildLostError(Exception):
    """The child died, or was killed for not answering."""

    def __init__(self, message: str, *, timed_out: bool = False, by_others: bool = False) -> None:
        super().__init__(message)
        self.timed_out = timed_out
        self.by_others = by_others
        """It was killed from outside, which says nothing about its work."""


class Child:
    def __init__(self, module: str, defaults: Mapping[str, str] = {}) -> None:
        """`defaults` are environment variables that the user's own override."""
        self._connection, theirs = Pipe()
        self._stderr = os.fdopen(os.memfd_create("stderr"), "rb")
        environment = {name: value for name, value in {**defaults, **os.environ}.items() if name not in _SECRETS}
        paths = [*filter(None, [os.environ.get("PYTHONPATH")]), str(Path(__file__).parent.parent)]
        environment |= {
            "PYTHONPATH": os.pathsep.join(paths),
            "PYOPENCL_NO_CACHE": "1",
            "OPENBLAS_NUM_THREADS": "1",
            # NVIDIA sets up contexts one at a time across processes, and sooner with a single channel.
            "CUDA_DEVICE_MAX_CONNECTIONS": "1",
        }
        start = functools.partial(
            subprocess.Popen,
            # -P: a folder named `workers` where the user stands is not ours.
            [sys.executable, "-P", "-m", module, str(theirs.fileno())],
            pass_fds=[theirs.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=self._stderr,
            env=environment,
            # Ctrl-C reaches the whole process group, and would look like a kernel's crash.
            start_new_session=True,
        )
        started: Future[subprocess.Popen[bytes]] = Future()
        with theirs:
            _spawner().put((start, started))
            self._process = started.result()

    def send(self, message: object) -> None:
        try:
            self._connection.send(message)
        except OSError as error:
            raise self._lost() from error

    def receive(self, seconds: float) -> Any:
        try:
            # Counting slices, not reading a clock, keeps a suspended host from timing anything out.
            for _ in range(int(seconds / _SLICE) + 1):
                if self._connection.poll(_SLICE):
                    return self._connection.recv()
        except (EOFError, OSError, pickle.UnpicklingError) as error:
            raise self._lost() from error
        self.close()
        raise ChildLostError(f"no answer in {seconds:g} s", timed_out=True)

    def kill(self) -> None:
        """From any thread. The whole group goes, as a compiler may have started a linker."""
        if self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def close(self) -> None:
        """From the thread that talks to it."""
        self.kill()
        # A process stuck inside a driver may take for ever to go.
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        self._connection.close()
        self._stderr.close()

    def _lost(self) -> ChildLostError:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        code = self._process.returncode
        size = os.fstat(self._stderr.fileno()).st_size
        said = os.pread(self._stderr.fileno(), 2000, max(0, size - 2000)).decode(errors="replace")
        last_words = [line for line in said.splitlines() if line.strip() and not line.endswith(" generated.")]
        self.close()
        cause = signal.strsignal(-code) if code and code < 0 else f"exit status {code}"
        return ChildLostError(
            "\n".join([f"the process died ({cause})", *last_words[-3:]]),
            by_others=code in (-signal.SIGKILL, -signal.SIGTERM),
        )


@functools.cache
def _spawner() -> SimpleQueue[tuple[Callable[[], Any], Future[Any]]]:
    """Linux sends the parent-death signal when the spawning *thread* ends, so that thread never does."""
    requests: SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = SimpleQueue()

    def serve() -> None:
        while True:
            start, started = requests.get()
            try:
                started.set_result(start())
            except OSError as error:
                started.set_exception(ChildLostError(f"cannot start a process: {error}", by_others=True))

    threading.Thread(target=serve, name="spawner", daemon=True).start()
    return requests


def connect_to_parent() -> Connection:
    """In the child. The kernel's signal reaches it even inside an endless launch."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    gc.set_threshold(20_000)
    descriptor = int(sys.argv[1])
    os.set_inheritable(descriptor, False)
    return Connection(descriptor)
