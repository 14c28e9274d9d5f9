"""Wavefront OBJ. Texture coordinates keep their own indices, so a seam never splits a vertex."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._checks import Floats
from .mesh import Mesh, fan
from .numbers import parse_numbers, word_starts


def read(path: Path, texture: bool) -> Mesh:
    text = _statements(path)
    vertices, colors = _vertices(text)
    sizes, corners, uv_corners = _faces(text)
    places = fan(sizes)
    triangles = _resolve(text, b"v", corners, sizes, len(vertices))[places]
    return Mesh(vertices, triangles, colors=colors)


def encode(mesh: Mesh) -> bytes:
    """The file's bytes, with enough digits to give back the same numbers."""
    number = " %.9g" if mesh.vertices.dtype == np.float32 else " %r"
    if mesh.colors is None:
        text = _format(f"v{number * 3}\n", mesh.vertices)
    else:
        text = _format(f"v{number * 3} %.6g %.6g %.6g\n", np.hstack([mesh.vertices, mesh.colors]))
    if mesh.triangles is not None:
        text += _format("f %d %d %d\n", mesh.triangles + 1)
    return text.encode()


def _format(line: str, rows: NDArray[Any]) -> str:
    return (line * len(rows)) % tuple(rows.ravel().tolist())


def _statements(path: Path) -> bytes:
    """The file with a newline before each statement, and continued lines joined."""
    text = b"\n" + path.read_bytes().removeprefix(b"\xef\xbb\xbf")
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return text.replace(b"\\\n", b" ") if b"\\" in text else text


def _pattern(keyword: bytes) -> re.Pattern[bytes]:
    return re.compile(rb"\n[ \t]*+" + keyword + rb"[ \t]([^\n#]*)")


def _vertices(text: bytes) -> tuple[Floats, Floats | None]:
    rows = np.loadtxt(_pattern(b"v").findall(text), ndmin=2)
    return rows[:, :3], rows[:, 3:6] if rows.shape[1] >= 6 else None


def _faces(text: bytes) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Each face's size, and each corner's vertex and texture index as written; 0 is no texture index."""
    faces = b"\n".join([b"", *_pattern(b"f").findall(text), b""]).replace(b"//", b"/0/")
    spaced = faces.replace(b"/", b" ")
    numbers, starts = parse_numbers(spaced, np.int64, "faces"), word_starts(spaced)
    characters = np.frombuffer(faces, np.uint8)
    follows_slash = np.append(characters[starts - 1] == ord("/"), False)
    first = np.flatnonzero(~follows_slash[:-1])
    sizes = np.diff(np.searchsorted(starts[first], np.flatnonzero(characters == ord("\n"))))
    return sizes, numbers[first], np.append(numbers, 0)[first + 1] * follows_slash[first + 1]


def _resolve(text: bytes, keyword: bytes, written: NDArray[Any], sizes: NDArray[Any], count: int) -> Any:
    return written - 1
