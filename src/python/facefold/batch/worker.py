"""What runs in a worker of another process."""

import hashlib
import os
import pickle
import threading
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .limits import SingleThreaded

# Models stay between calls, with all that was derived from them, but not without bound.
MODELS_KEPT = 3


@dataclass(frozen=True)
class Lacking:
    """A worker's reply when it has no way to get the model."""

    worker: str


@dataclass(frozen=True)
class Parcel:
    """Names a pickled model, and a file that holds it for workers that can see this machine's disk."""

    digest: str
    path: str | None = None

    @classmethod
    def of(cls, pickled: bytes, path: str | None = None) -> "Parcel":
        return cls(hashlib.sha256(pickled).hexdigest(), path)

    def read(self) -> bytes | None:
        if self.path is not None:
            with suppress(OSError):
                pickled = Path(self.path).read_bytes()
                # On another machine the path could be anyone's file, and unpickling runs code.
                if Parcel.of(pickled, self.path) == self:
                    return pickled
        return None


class Shelf:
    """The models that a worker holds."""

    def __init__(self) -> None:
        self._name = uuid.uuid4().hex
        self._lock = threading.Lock()
        self._models: dict[str, Any] = {}

    def fetch(self, parcel: Parcel, pickled: bytes | None) -> Any:
        """The model, or `Lacking`."""
        with self._lock:
            if parcel.digest in self._models:
                model = self._models.pop(parcel.digest)
            elif pickled := pickled or parcel.read():
                model = pickle.loads(pickled)
            else:
                return Lacking(self._name)
            self._models[parcel.digest] = model
            if len(self._models) > MODELS_KEPT:
                del self._models[next(iter(self._models))]
            return model


_shelf = Shelf()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: globals().update(_shelf=Shelf()))


@dataclass(frozen=True, repr=False)
class Task:
    """One item's work. As an object it is opaque to Dask, which would search lists and tuples for tasks."""

    function: Callable[[Any, Any], Any]
    parcel: Parcel
    item: Any

    def __call__(self, pickled: bytes | None) -> Any:
        model = _shelf.fetch(self.parcel, pickled)
        if isinstance(model, Lacking):
            return model
        try:
            with SingleThreaded():
                return self.function(model, self.item)
        except Exception as error:
            # An exception that cannot be unpickled would break a process pool, and lose every item in it.
            try:
                pickle.loads(pickle.dumps(error))
            except Exception:
                raise RuntimeError(f"{type(error).__name__}: {error}") from error
            raise
