"""Datasets of an HDF5 file, with their declared sizes checked and no link to another file followed."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._checks import import_extra
from .reading import decoding, require_room


def import_h5py() -> ModuleType:
    """h5py, or an ImportError that says how to install it."""
    return import_extra("h5py", "hdf5", "An HDF5 file")


class Datasets:
    """An open file. Names are paths such as ``model/mean``."""

    def __init__(self, file: Any, size: int) -> None:
        self._file = file
        self._size = size
        self._total = 0

    def __contains__(self, name: str) -> bool:
        return self._find(name) is not None

    def array(self, name: str) -> NDArray[Any]:
        """A dataset of numbers."""
        return self._read(name, "fiu")

    def text(self, name: str) -> str:
        """A dataset of strings, as lines."""
        strings = self._read(name, "SO").ravel().tolist()
        return "\n".join(bytes(string).decode(errors="replace").rstrip("\0") for string in strings)

    def _read(self, name: str, kinds: str) -> NDArray[Any]:
        dataset = self._dataset(name)
        with decoding("HDF5"):
            is_string = import_h5py().check_string_dtype(dataset.dtype) is not None
            if dataset.dtype.kind not in kinds or is_string != ("S" in kinds) or dataset.shape is None:
                raise ValueError(f"{name} holds {dataset.dtype}, which is not what belongs there")
            if dataset.is_virtual or dataset.external:
                raise ValueError(f"{name} is stored in another file, which is not followed")
            self._total += dataset.nbytes
            chunk_bytes = int(np.prod(dataset.chunks or 0, dtype=float)) * dataset.dtype.itemsize
            require_room(max(self._total, chunk_bytes), self._size)
            return np.asarray(dataset[()])

    def _dataset(self, name: str) -> Any:
        if not isinstance(found := self._find(name), import_h5py().Dataset):
            raise ValueError(f"it has no dataset {name}")
        return found

    def _find(self, name: str) -> Any:
        h5py, place = import_h5py(), self._file
        with decoding("HDF5"):
            for part in name.split("/"):
                link = place.get(part, getlink=True) if isinstance(place, h5py.Group) else None
                if link is None:
                    return None
                if not isinstance(link, h5py.HardLink):
                    raise ValueError(f"{name} is a link, which is not followed")
                place = place[part]
        return place


@contextmanager
def open_hdf5(path: Path) -> Iterator[Datasets]:
    """The file's datasets, while the block lasts."""
    h5py = import_h5py()
    with path.open("rb") as stream:
        with decoding("HDF5"):
            file = h5py.File(stream, "r")
        with file:
            yield Datasets(file, path.stat().st_size)
