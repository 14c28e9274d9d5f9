"""facefold's own model file: a NumPy archive of arrays and one JSON header. Nothing in it is pickled."""

import json
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._checks import PathLike, sealed
from .atomic import replacing

FORMAT_VERSION = 1

# JSON values and arrays, nested in dicts and lists.
Record: TypeAlias = dict[str, Any]


def write_archive(path: PathLike, kind: str, record: Record) -> None:
    """Write a model's record, atomically."""
    arrays: dict[str, Any] = {}

    def set_aside(array: NDArray[Any]) -> dict[str, str]:
        name = f"array{len(arrays)}"
        arrays[name] = np.asarray(array)
        return {"$array": name}

    header = {"format": "facefold", "version": FORMAT_VERSION, "kind": kind, "record": record}
    text = json.dumps(header, default=set_aside)
    with replacing(path) as file:
        np.savez(file, facefold=np.frombuffer(text.encode(), np.uint8), allow_pickle=False, **arrays)


def read_archive(path: PathLike) -> tuple[str, Record]:
    """The kind of model in a file, and its record."""
    with np.load(path, allow_pickle=False) as archive:

        def take_back(item: dict[str, Any]) -> Any:
            return sealed(archive[item["$array"]]) if "$array" in item else item

        header = json.loads(archive["facefold"].tobytes(), object_hook=take_back)
    return header["kind"], header["record"]
