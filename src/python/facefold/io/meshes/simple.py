"""The formats that have no texture: STL, OFF and lists of points."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from facefold import _core
from facefold._core.checks import Floats, as_floats
from facefold.geometry.surface import ranks
from facefold.io.landmarks import plain
from facefold.io.reading import as_whole, declared_count, read_bytes, warn

from .mesh import Mesh, assemble, fan

_STL_HEADER_BYTES, _SAMPLE_ROWS = 84, 1000
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
_COMMENTS = rb"(?:\s|#[^\r\n]*+)*+"
_OFF_HEADER = re.compile(_COMMENTS + rb"(ST)?(C)?(N)?OFF" + _COMMENTS + rb"(\d++)[ \t]++(\d++)[^\r\n]*+")
# Perhaps a header that begins x, y, z, and perhaps a line with only the count of points.
_CLOUD_HEADER = re.compile(rb"(?i)(?:[\s/]*+x\W++y\W++z[^\r\n]*+)?(?:\s*+(\d++)[ \t]*+(?=[\r\n]))?")


def read_stl(path: Path, texture: bool) -> Mesh:
    """STL lists each triangle's corners, and has no vertices."""
    data = path.read_bytes()
    # Binary files often begin with "solid" too, but only they hold zero bytes.
    corners = _binary_corners(data) if b"\0" in data[: 2 * _STL_HEADER_BYTES] else _text_corners(data.lower())
    return _merged(as_floats("corners", corners, ("corners", 3))).checked()


def read_off(path: Path, texture: bool) -> Mesh:
    """Geomview's OFF. Its keyword says if vertices have normals (N), colours (C) and coordinates (ST)."""
    data = read_bytes(path)
    if not (header := _OFF_HEADER.match(data)):
        raise ValueError(
            "an OFF file is text that begins with OFF, and then the counts of vertices and faces"
        )
    n_vertices, n_faces = declared_count(header[4], "vertices"), declared_count(header[5], "faces")
    values, sizes = _core.io.numbers(data[header.end() :], len(header[0].splitlines()))
    if len(sizes) != n_vertices + n_faces:
        raise ValueError(
            f"it declares {n_vertices:,} vertices and {n_faces:,} faces, but has {len(sizes):,} rows"
        )
    rows, starts = as_rows(values, sizes[:n_vertices], 3), (np.cumsum(sizes) - sizes)[n_vertices:]
    counts = as_whole(values[starts], "faces")
    if ((counts < 0) | (counts >= sizes[n_vertices:])).any():
        raise ValueError("a face has fewer corners than it declares; it may be cut off")
    if (sizes[n_vertices:] > counts + 1).any():
        warn(path, "the colours of its faces are left out")
    corners = as_whole(values[np.repeat(starts + 1, counts) + ranks(counts)], "faces")
    uv = rows[:, -2:] if header[1] else None
    colors = rows[:, 6 if header[3] else 3 :][:, :3] if header[2] else None
    return assemble(path, Mesh(rows[:, :3], corners[fan(counts)], uv, colors=colors), int((counts < 3).sum()))


def read_cloud(path: Path, texture: bool) -> Mesh:
    """Rows of x, y and z. Colours are the first three columns after them of whole numbers up to 255."""
    data = read_bytes(path)
    header = _CLOUD_HEADER.match(data)
    assert header
    body = data[header.end() :]
    # Commas are decimal marks if there is no point, and something else separates the numbers.
    comma = b"." if b"." not in body and re.search(rb"\d[ \t;]++[-+\d]", body) else b" "
    try:
        if any(gap in body for gap in (b",,", b";;", b"\t\t", b"\n,", b"\n;")):
            raise ValueError("it has empty cells")
        rows = as_rows(*_core.io.numbers(body.replace(b",", comma).replace(b";", b" ")), 3)
    except ValueError:  # a spreadsheet's table, which has a slower reader and better messages
        if len(faces := plain.read(path)) != 1:
            raise ValueError("it holds several sets of landmarks; read it as landmarks") from None
        rows = faces[0].points
        if re.search(rb"(?i)\b(r|red)\b", data[:200]):
            warn(path, "its colours are left out; keep only columns of numbers, with x, y and z first")
    if b"x" not in header[0].lower():
        rows = _without_numbering(rows, body)
    if header[1] and declared_count(header[1], "points") != len(rows):
        raise ValueError(f"it declares {int(header[1]):,} points but has {len(rows):,}")
    # A seventh column is an intensity before the colours, unless it is an alpha after them.
    has_intensity = rows.shape[1] == 7 and bool((rows[:, 6] != 255).any())
    options = (rows[:, first : first + 3] for first in range(3 + has_intensity, rows.shape[1] - 2))
    colors = next(
        (rgb / 255 for rgb in options if rgb.max() > 1 and (rgb == rgb.round().clip(0, 255)).all()), None
    )
    return assemble(path, Mesh(rows[:, :3], colors=colors))


def _without_numbering(rows: Floats, text: bytes) -> Floats:
    """A table that has no header of names, less any column that numbers its rows."""
    is_whole = [np.array_equal(column, column.round()) for column in rows[:_SAMPLE_ROWS, :4].T]
    counts_columns = re.match(rb"0\W1\W2\W", text) and np.array_equal(rows[0], range(rows.shape[1]))
    if counts_columns and not all(is_whole):
        raise ValueError("line 1 may be a point or pandas's header; use the header x,y,z")
    # A surface's x is not a different whole number at each point. A whole fourth column may be a colour.
    is_numbered = rows.shape[1] > 3 and is_whole[0] and not is_whole[3]
    return rows[:, 1:] if is_numbered and len(np.unique(rows[:, 0])) == len(rows) > 4 else rows


def as_rows(values: Floats, sizes: NDArray[Any], least: int) -> Floats:
    """Lines that all have the same count of numbers, and at least so many, as an array."""
    width = max(int(sizes[0]) if len(sizes) else 0, least)
    if len(odd := np.flatnonzero(sizes != width)):
        raise ValueError(f"row {odd[0] + 1} has {sizes[odd[0]]} numbers, and needs {width}")
    return values[: width * len(sizes)].reshape(-1, width)


def _binary_corners(data: bytes) -> Floats:
    count = int.from_bytes(data[_STL_HEADER_BYTES - 4 : _STL_HEADER_BYTES], "little")
    room = (len(data) - _STL_HEADER_BYTES) // _FACET.itemsize
    if count != room:
        raise ValueError(
            f"it declares {count:,} triangles but holds {max(room, 0):,}; it is cut off or not STL"
        )
    corners: Floats = np.frombuffer(data, _FACET, count, _STL_HEADER_BYTES)["corners"]
    return corners.reshape(-1, 3)


def _text_corners(text: bytes) -> Floats:
    if b"endsolid" not in text[text.rfind(b"endfacet") + 1 :].replace(b" ", b""):
        raise ValueError("it has no closing 'endsolid'; it is cut off or not STL")
    # Every line stays, so that an error gives the right one.
    rows = re.findall(rb"(?m)^[ \t]*+(?:vertex[ \t](.*)|.*)", b"\n".join(text.splitlines()))
    corners = as_rows(*_core.io.numbers(b"\n".join(rows)), 3)[:, :3]
    if len(corners) != 3 * text.count(b"endloop"):
        raise ValueError("each facet must have three corners")
    return corners


def _merged(corners: Floats) -> Mesh:
    """Equal corners become one vertex, in order of first use, so meshes of one topology correspond."""
    order = np.lexsort(corners.T)
    is_new = np.ones(len(corners), bool)
    is_new[1:] = (corners[order[1:]] != corners[order[:-1]]).any(axis=1)
    first_use = np.empty_like(order)
    first_use[order] = order[is_new][np.cumsum(is_new) - 1]
    is_first = first_use == np.arange(len(corners))
    return Mesh(corners[is_first], (np.cumsum(is_first, dtype=np.int32) - 1)[first_use].reshape(-1, 3))
