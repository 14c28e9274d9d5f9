"""Running the detector's networks in child processes, which start on first use and end with this one.

Neither runtime can share a process politely: their native code logs to standard error with no switch, and
MediaPipe aborts if it is used both before and after a fork.
"""

import atexit
import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from queue import LifoQueue

from facefold._core.checks import Floats, Image

from .weights import CHOICE, find_weights

# Each child holds its own copy of the runtime, which takes about 120 MB.
_MOST_CHILDREN = 8

Child = subprocess.Popen[bytes]


class _Pool:
    """The children of one process. Another starts only when all are busy with other threads' pictures."""

    def __init__(self) -> None:
        self._idle: LifoQueue[Child | None] = LifoQueue()
        for _ in range(min(_MOST_CHILDREN, os.cpu_count() or 1)):
            self._idle.put(None)
        self._starting = threading.Lock()  # so that the weights are downloaded once
        self._owner = os.getpid()
        atexit.register(self._stop_idle)

    def ask(self, network: str, picture: Image) -> list[Floats] | ImportError:
        child = self._idle.get()
        try:
            if child is None or child.poll() is not None:
                self._stop(child)
                with self._starting:
                    child = _start()
            assert child.stdin
            assert child.stdout
            pickle.dump((network, picture), child.stdin, pickle.HIGHEST_PROTOCOL)
            child.stdin.flush()
            answer: list[Floats] | ImportError = pickle.load(child.stdout)
        except BaseException:
            # Otherwise the next caller would get this picture's answer.
            self._stop(child)
            raise
        finally:
            self._idle.put(child)
        return answer

    def _stop_idle(self) -> None:
        for child in list(self._idle.queue):
            self._stop(child)

    def _stop(self, child: Child | None) -> None:
        if child is not None and self._owner == os.getpid():
            with suppress(BrokenPipeError), child:
                child.kill()


# By process id, as a forked child must share neither its parent's pipes nor its locks, and by weights.
_pools: dict[tuple[int, str | None], _Pool] = {}


def infer(network: str, picture: Image) -> list[Floats]:
    """The outputs of the network "boxes", "mesh" or "people" for a square uint8 RGB picture."""
    key = os.getpid(), os.environ.get(CHOICE)
    pool = _pools.get(key) or _pools.setdefault(key, _Pool())
    try:
        if isinstance(answer := pool.ask(network, picture), ImportError):
            raise answer
    except ImportError as error:
        raise ImportError(f"{error}, or supply the photograph's landmarks") from error
    except (EOFError, BrokenPipeError, pickle.UnpicklingError):
        raise OSError("the detector's process failed; supply the photograph's landmarks") from None
    return answer


def _start() -> Child:
    return subprocess.Popen(
        [sys.executable, "-P", "-m", f"{__package__}.worker", find_weights()],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
    )
