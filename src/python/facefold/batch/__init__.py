"""One function of a model, applied to many items on any `concurrent.futures` executor."""

import hashlib
import pickle
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import partial
from itertools import islice
from operator import call
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryDirectory
from threading import Event
from typing import Any, TypeAlias, TypeVar

from facefold._core.checks import gathered
from facefold.io.progress import track

from .threads import SingleThreaded, get_num_threads
from .worker import Lacking, Task

Model = TypeVar("Model")
Item = TypeVar("Item")
Result = TypeVar("Result")
# Each item's number with its result or exception, as they finish.
Outcomes: TypeAlias = Generator[tuple[int, Any], None, None]

# How many items `in_order` gives a thread at a time.
_A_THREAD = 4
# Waking the caller costs the GIL as much as a quick fit does, so our own threads take items in runs:
# of at most this many, and at least as many runs for each thread.
_RUN = 12


def map_with_model(
    function: Callable[[Model, Item], Result],
    model: Model,
    items: Iterable[Item],
    executor: Executor | None = None,
    progress: bool = False,
) -> list[Result | Exception]:
    """``function(model, item)`` for each item, side by side.

    The model goes to each worker once. While items run, BLAS and the compiled core keep to one thread
    in each. Ctrl-C cancels every item that has not begun.

    Parameters
    ----------
    function : callable
        It must not change the model. For workers in other processes it must be picklable.
    executor : concurrent.futures.Executor, optional
        Threads, processes, or Dask's ``client.get_executor()``; it is left running. The default is
        `facefold.get_num_threads` threads of this process.

    Returns
    -------
    list
        In the items' order. An item that failed gives its exception, and the others still run.

    Examples
    --------
    >>> map_with_model(pow, 0, [2, -1])  # doctest: +ELLIPSIS
    [0, ZeroDivisionError(...)]
    """
    if executor is not None and not callable(getattr(executor, "submit", None)):
        raise ValueError(f"executor must be a concurrent.futures.Executor or None, not {executor!r}")
    if not isinstance(items, Iterable):
        raise ValueError(f"items must be an iterable, not {type(items).__name__}")
    items = gathered(items)
    threads = min(get_num_threads(), len(items))
    if not items or (executor is None and threads == 1):
        return [_attempt(function, model, item) for item in track(items, "items", progress)]

    with ExitStack() as stack:
        run = _on_threads if isinstance(executor, ThreadPoolExecutor) else _in_processes
        if executor is None:
            executor = ThreadPoolExecutor(threads, "facefold")
            stack.callback(executor.shutdown, wait=False)
            run = partial(_on_threads, length=min(len(items) // (threads * _RUN) or 1, _RUN))
        finished = stack.enter_context(closing(run(executor, function, model, items)))
        outcomes = dict(track(finished, "items", progress, len(items)))
    return [outcomes[number] for number in range(len(items))]


def in_order(
    function: Callable[[Item], Result], items: Sequence[Item], label: str, progress: bool
) -> Iterator[Result]:
    """Like `map`, on threads. It works only a few items ahead, and raises an item's error in its turn."""
    step = _A_THREAD * get_num_threads()
    batches = (items[first : first + step] for first in range(0, len(items), step))
    outcomes = (outcome for batch in batches for outcome in map_with_model(call, function, batch))
    for outcome in track(outcomes, label, progress, len(items)):
        if isinstance(outcome, Exception):
            raise outcome
        yield outcome


def one_ahead(items: Iterable[Item]) -> Iterator[Item]:
    """The items. If there is a thread to spare, each is made while the caller works on the one before."""
    if get_num_threads() == 1:
        yield from items
        return
    rest = iter(items)
    with ThreadPoolExecutor(1, "facefold") as maker:
        coming: Future[list[Item]] = maker.submit(list, islice(rest, 1))
        while made := coming.result():
            coming = maker.submit(list, islice(rest, 1))
            yield made.pop()


def _on_threads(executor: Executor, function: Any, model: Any, items: list[Any], length: int = 1) -> Outcomes:
    def work(first: int) -> list[Any]:
        with SingleThreaded():
            run = items[first : first + length]
            return [_attempt(function, model, item) for item in run if not abandoned.is_set()]

    jobs, abandoned = {first: partial(work, first) for first in range(0, len(items), length)}, Event()
    # Threads share some limits with this one, which outlasts every item.
    with SingleThreaded() as limit, closing(_run(executor, jobs)) as finished:
        limit.callback(abandoned.set)
        for first, run in finished:
            limit.renew()
            yield from enumerate([run] * length if isinstance(run, Exception) else run, first)


def _in_processes(executor: Executor, function: Any, model: Any, items: list[Any]) -> Outcomes:
    """Workers read the model from a private file. Those that cannot hand their items back."""
    pickled = pickle.dumps(model, pickle.HIGHEST_PROTOCOL)
    digest, waiting, copies = hashlib.sha256(pickled).hexdigest(), list(range(len(items))), 0
    with TemporaryDirectory(prefix="facefold-", ignore_cleanup_errors=True) as folder:
        path = Path(folder, "model")
        with suppress(OSError):
            path.write_bytes(pickled)
        while waiting:
            jobs = {
                number: Task(function, items[number], digest, path, pickled if place < copies else None)
                for place, number in enumerate(waiting)
            }
            lacking = {}
            with closing(_run(executor, jobs)) as finished:
                for number, outcome in finished:
                    if isinstance(outcome, Lacking):
                        lacking[number] = outcome
                    else:
                        yield number, outcome
            # No executor can be told which worker to use, so ever more items carry a copy.
            waiting, copies = sorted(lacking), max(2 * copies, len(set(lacking.values())))


def _run(executor: Executor, jobs: Mapping[int, Callable[[], Any]]) -> Outcomes:
    """Closing it withdraws the jobs that have not begun."""
    numbers: dict[Future[Any], int] = {}
    try:
        for number, job in jobs.items():
            if isinstance(future := _attempt(executor.submit, job), Exception):
                yield number, future
            else:
                numbers[future] = number
        finished: SimpleQueue[Future[Any]] = SimpleQueue()
        for future in numbers:
            future.add_done_callback(finished.put)
        for future in (finished.get() for _ in numbers):
            yield numbers[future], _attempt(future.result)
    finally:
        for future in numbers:
            future.cancel()


def _attempt(function: Callable[..., Result], *arguments: Any) -> Result | Exception:
    try:
        return function(*arguments)
    except Exception as error:
        return error
