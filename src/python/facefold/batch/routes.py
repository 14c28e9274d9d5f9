"""How the model reaches the workers of each kind of executor."""

import pickle
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

from .limits import SingleThreaded
from .worker import Parcel, Task

# Submits an item. The flag asks for the model to go with it, because a worker has said that it lacks it.
Route: TypeAlias = Callable[[Any, bool], Future[Any]]
Function: TypeAlias = Callable[[Any, Any], Any]


@contextmanager
def open_route(executor: Executor, function: Function, model: Any) -> Iterator[Route]:
    """The cheapest way to run ``function(model, item)`` on this executor."""
    if isinstance(executor, ThreadPoolExecutor):
        yield lambda item, _: executor.submit(_on_one_thread, function, model, item)
        return
    pickled = pickle.dumps(model, pickle.HIGHEST_PROTOCOL)
    distributed = sys.modules.get("distributed")
    client = getattr(executor, "_client", None)
    if distributed and isinstance(client, distributed.Client):
        yield _through_dask(executor, client, function, pickled)
        return
    with ExitStack() as stack:
        parcel = Parcel.of(pickled, _private_copy(pickled, stack))
        yield lambda item, carry: executor.submit(Task(function, parcel, item), pickled if carry else None)


def _on_one_thread(function: Function, model: Any, item: Any) -> Any:
    with SingleThreaded():
        return function(model, item)


def _through_dask(executor: Any, client: Any, function: Function, pickled: bytes) -> Route:
    # Dask passes a task's result to each worker that needs it. Unlike scattered data, it outlives them all.
    with sys.modules["dask"].config.set({"distributed.admin.large-graph-warning-threshold": sys.maxsize}):
        shared = client.submit(bytes, pickled, pure=False)
    parcel = Parcel.of(pickled)
    return lambda item, _: executor.submit(Task(function, parcel, item), shared, pure=False)


def _private_copy(pickled: bytes, stack: ExitStack) -> str | None:
    """A file that only this user can read, until the stack closes; None if the disk refuses."""
    with suppress(OSError):
        folder = stack.enter_context(TemporaryDirectory(prefix="facefold-", ignore_cleanup_errors=True))
        path = Path(folder, "model")
        path.write_bytes(pickled)
        return str(path)
    return None
