"""NumPy's .npy and .npz files, with every declared size checked before memory is taken.

facefold's own model file is such an archive, of arrays and one JSON header. Nothing in it is pickled.
"""

import json
import math
import operator
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
from numpy.lib import format as npy
from numpy.lib.npyio import NpzFile
from numpy.typing import NDArray

from facefold._core.checks import PathLike, sealed

from .atomic import replacing
from .reading import decoding, reading, require_room

FORMAT_VERSION = 3
HEADER = "facefold"

# JSON values and arrays, nested in dicts and lists.
Record: TypeAlias = dict[str, Any]


def read_npy_header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype[Any]]:
    """The shape and type that an array declares. The file is left at the array's first byte."""
    with decoding("a NumPy array"):
        read_header = npy.read_array_header_1_0 if npy.read_magic(file)[0] == 1 else npy.read_array_header_2_0
        shape, _, dtype = read_header(file)
    return shape, dtype


def read_npy(file: IO[bytes], size: int) -> NDArray[Any]:
    """The array in a file of ``size`` bytes."""
    shape, dtype = read_npy_header(file)
    if dtype.hasobject:
        raise ValueError("it holds pickled objects, which could run code; save plain arrays")
    declared, held = math.prod(shape) * dtype.itemsize, size - file.tell()
    if declared != held or not dtype.itemsize:
        raise ValueError(f"an array declares {declared:,} bytes but has {held:,}; it is cut off or damaged")
    with decoding("a NumPy array"):
        file.seek(0)
        return npy.read_array(file, allow_pickle=False)


class _CheckedArrays(NpzFile):
    """NumPy's archive, with each array's declared size checked as it is read."""

    zip: zipfile.ZipFile

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self.files:
            raise ValueError(f"it has no array named {name!r}")
        member = self.zip.infolist()[self.files.index(name)]
        with decoding("a NumPy archive"), self.zip.open(member) as file:
            return read_npy(file, member.file_size)


@contextmanager
def open_npz(path: Path) -> Iterator[Mapping[str, NDArray[Any]]]:
    """The arrays in a .npz file, each read when it is asked for, while the block lasts."""
    with path.open("rb") as file:
        with decoding("a NumPy archive"):
            arrays = _CheckedArrays(file) if zipfile.is_zipfile(file) else None
        if arrays is None:
            raise ValueError("it is cut off or damaged: the list of its arrays, which comes last, is missing")
        total, size = sum(member.file_size for member in arrays.zip.infolist()), path.stat().st_size
        # What is stored whole takes no more memory than disk, so whatever was saved can be opened.
        if total > size:
            require_room(total, size)
        yield arrays


def write_archive(path: PathLike, kind: str, record: Record) -> None:
    """Write a model's record, atomically."""
    arrays: dict[str, Any] = {}

    def set_aside(array: NDArray[Any] | np.generic) -> Any:
        if isinstance(array, np.generic):
            return array.item()
        name = f"array{len(arrays)}"
        arrays[name] = np.asarray(array)
        return {"$array": name}

    header = {"format": "facefold", "version": FORMAT_VERSION, "kind": kind, "record": record}
    text = json.dumps(header, default=set_aside)
    arrays[HEADER] = np.frombuffer(text.encode(), np.uint8)
    with replacing(path) as file:
        np.savez(file, allow_pickle=False, **arrays)


def is_archive(path: Path) -> bool:
    """Whether a file is a saved model, whatever its name."""
    with suppress(OSError, ValueError), open_npz(path) as arrays:
        return HEADER in arrays
    return False


def read_archive(path: PathLike) -> tuple[str, Record]:
    """The kind of model in a file, and its record."""
    with reading(path, math.inf) as file, open_npz(file) as arrays:
        text = arrays[HEADER].tobytes()

        @cache
        def take_back(name: str) -> NDArray[Any]:
            return sealed(arrays[name])

        # The version comes first, as a newer file's arrays may be stored in a way that is unknown here.
        with decoding("a facefold model"):
            version = operator.index(json.loads(text)["version"])
        if version > FORMAT_VERSION:
            raise ValueError(f"it has the newer format version {version}; upgrade facefold to open it")
        with decoding("a facefold model"):
            header = json.loads(
                text, object_hook=lambda item: take_back(item["$array"]) if "$array" in item else item
            )
            return str(header["kind"]), dict(header["record"])
