"""Submits items and collects their outcomes, and sends the model after workers that say they lack it.

An executor cannot be told which worker to use. But a worker without the model hands its items straight
back, so it is the idle one when the model comes.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, Future
from queue import SimpleQueue
from typing import Any, NamedTuple

from .routes import Route
from .worker import Lacking


class _Ticket(NamedTuple):
    number: int
    # The worker that this task takes the model to, if any.
    supplies: str | None
    # How many tasks had come back from supplying workers when it was submitted.
    round: int


class Dispatcher:
    """One batch of items, on its way through an executor."""

    def __init__(self, route: Route, items: Sequence[Any]) -> None:
        self._route, self._items = route, items
        self._open: dict[Future[Any], _Ticket] = {}
        self._finished: SimpleQueue[Future[Any]] = SimpleQueue()
        self._round = 0
        # For each worker that has been sent the model, the round in which it arrived.
        self._supplied: dict[str, int] = {}
        # For each worker that the model is on its way to, the items that it has handed back since.
        self._waiting: dict[str, list[int]] = {}

    def run(self) -> Iterator[tuple[int, Any]]:
        """Each item's number with its result or exception, as they finish."""
        for number in range(len(self._items)):
            self._submit(number)
        while self._open:
            future = self._finished.get()
            ticket, outcome = self._open.pop(future), _outcome(future)
            if ticket.supplies:
                self._round += 1
                self._supplied[ticket.supplies] = self._round
                for number in self._waiting.pop(ticket.supplies):
                    self._submit(number)
            if isinstance(outcome, Lacking):
                self._retry(ticket, outcome.worker)
            else:
                yield ticket.number, outcome

    def cancel(self) -> None:
        """Withdraw whatever has not begun."""
        for future in self._open:
            future.cancel()

    def _retry(self, ticket: _Ticket, worker: str) -> None:
        if worker in self._waiting:
            self._waiting[worker].append(ticket.number)
        elif ticket.round < self._supplied.get(worker, 0):
            # The reply may be older than the model's arrival.
            self._submit(ticket.number)
        else:
            self._waiting[worker] = []
            self._submit(ticket.number, supplies=worker)

    def _submit(self, number: int, supplies: str | None = None) -> None:
        try:
            future = self._route(self._items[number], supplies is not None)
        except Exception as error:
            future = Future()
            future.set_exception(error)
        self._open[future] = _Ticket(number, supplies, self._round)
        future.add_done_callback(self._finished.put)


def _outcome(future: Future[Any]) -> Any:
    try:
        return future.result()
    except CancelledError:
        return CancelledError("the executor cancelled this item")
    except Exception as error:
        return error
