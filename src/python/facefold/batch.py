"""One function of a model, applied to many items on any `concurrent.futures` executor."""

from .progress import track


def map_with_model(function, model, items, executor=None, progress=False):
    """``function(model, item)`` for each item, in order; a failed item gives its exception."""
    if executor is None:
        return [_attempt(function, model, item) for item in track(items, "working", progress)]
    futures = [executor.submit(function, model, item) for item in items]
    return [future.exception() or future.result() for future in track(futures, "working", progress)]


def _attempt(function, model, item):
    try:
        return function(model, item)
    except Exception as error:
        return error
