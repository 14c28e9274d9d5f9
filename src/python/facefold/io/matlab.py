"""Numeric arrays from MATLAB's .mat files, versions 5 to 7.3.

SciPy's reader is not used, as a single damaged byte can make it crash the interpreter.
"""

import math
import struct
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .hdf5 import open_hdf5
from .reading import decoding, require_room

_HEADER_BYTES = 128
_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8"}
_MATRIX, _COMPRESSED = 14, 15
_NUMERIC_CLASSES = range(6, 16)
_COMPLEX = 0x800
_ROOM_FOR_NAME = 512


def read_matlab(path: Path, names: Collection[str]) -> dict[str, NDArray[Any]]:
    """Those of the named variables that the file has. The rest are not unpacked."""
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    if header.startswith(b"MATLAB 7.3"):
        with open_hdf5(path) as datasets:
            return {name: datasets.array(name).T for name in names if name in datasets}
    order = "<" if header.endswith(b"IM") else ">"
    rest, arrays, total = memoryview(path.read_bytes())[_HEADER_BYTES:], {}, 0
    with decoding("a MATLAB file"):
        while rest:
            kind, body, rest = _element(rest, order)
            if kind == _COMPRESSED:
                start = zlib.decompressobj().decompress(body[: 8 * _ROOM_FOR_NAME], _ROOM_FOR_NAME)
                kind, size = struct.unpack_from(f"{order}II", start)
                if kind != _MATRIX or _describe(memoryview(start)[8:], order)[0] not in names:
                    continue
                require_room(total := total + size, path.stat().st_size)
                body = _inflate(body, size + 8)[8:]
            if kind == _MATRIX and (name := _describe(body, order)[0]) in names:
                arrays[name] = _array(body, order)
    return arrays


def _element(data: memoryview, order: str) -> tuple[int, memoryview, memoryview]:
    """The next element's type and bytes, and what follows it."""
    if len(data) >= 8:
        kind, size = struct.unpack_from(f"{order}II", data)
        if kind >> 16:  # up to four bytes, packed beside their tag
            return kind & 0xFFFF, data[4:8][: kind >> 16], data[8:]
        if size <= len(data) - 8:
            padding = 0 if kind == _COMPRESSED else -size % 8
            return kind, data[8 : 8 + size], data[8 + size + padding :]
    raise ValueError("it is cut off or damaged")


def _inflate(data: memoryview, size: int) -> memoryview:
    inflater = zlib.decompressobj()
    whole = inflater.decompress(data, size + 8)
    if not inflater.eof:
        raise ValueError("a variable is cut off, or longer than it declares")
    return memoryview(whole)


def _describe(matrix: memoryview, order: str) -> tuple[str, int, memoryview, memoryview]:
    """A variable's name, flags and dimensions, and what follows them."""
    _, flags, rest = _element(matrix, order)
    _, dimensions, rest = _element(rest, order)
    _, name, rest = _element(rest, order)
    return bytes(name).decode("latin-1"), struct.unpack_from(f"{order}I", flags)[0], dimensions, rest


def _array(matrix: memoryview, order: str) -> NDArray[Any]:
    name, flags, dimensions, rest = _describe(matrix, order)
    kind, values, _ = _element(rest, order)
    if flags & 0xFF not in _NUMERIC_CLASSES or flags & _COMPLEX or kind not in _TYPES:
        raise ValueError(f"{name} is not an array of real numbers")
    array = np.frombuffer(values, order + _TYPES[kind])
    shape = np.frombuffer(dimensions, f"{order}u4").tolist()
    if array.size != math.prod(shape):
        raise ValueError(f"{name} declares the shape {tuple(shape)} but has {array.size:,} values")
    return array.reshape(shape, order="F")
