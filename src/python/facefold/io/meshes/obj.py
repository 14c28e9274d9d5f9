"""Wavefront OBJ. Texture coordinates keep their own indices, so a seam never splits a vertex."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._checks import Floats
from ..reading import reading
from .mesh import Mesh, fan
from .numbers import BYTE_ORDER_MARK, count_by_line, parse_rows, parse_words, with_newlines
from .textures import find_companion, with_textures

# Such as "-bm 0.5" or "-clamp on", which come before a map's file name.
_MAP_OPTIONS = re.compile(rb"\s*+(-[a-z]++(\s++([-\d.]++|on|off)(?=\s))++\s++)*+")


def read(path: Path, texture: bool) -> Mesh:
    text = _statements(path)
    rows = _vertex_rows(text)
    sizes, corners, uv_corners = _faces(text)
    places = fan(sizes)
    triangles = _from_zero(text, b"v", corners, sizes, len(rows))[places]
    uv = uv_triangles = None
    if uv_corners.any() and (uv_rows := _pattern(b"vt").findall(text)):
        uv = np.pad(parse_rows(uv_rows, "texture coordinates", 1), [(0, 0), (0, 1)])[:, :2]
        uv_triangles = _from_zero(text, b"vt", np.where(uv_corners, uv_corners, 1), sizes, len(uv))[places]
    colors = rows[:, 3:6] if rows.shape[1] >= 6 else None
    mesh = Mesh(rows[:, :3], triangles, uv, uv_triangles, colors=colors).checked()
    return _textured(mesh, text, sizes, path) if texture and uv is not None else mesh


def read_vertices(path: Path) -> Floats:
    """The vertices alone, which is quicker."""
    with reading(path):
        return Mesh(_vertex_rows(_statements(path))[:, :3]).checked().vertices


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
    text = with_newlines(b"\n" + path.read_bytes().removeprefix(BYTE_ORDER_MARK))
    # Only a line of numbers continues: a comment may end in a Windows folder's name.
    return re.sub(rb"\\\n(?=[ \t]*+[-\d.])", b" ", text) if b"\\" in text else text


def _pattern(keyword: bytes) -> re.Pattern[bytes]:
    return re.compile(rb"\n[ \t]*+" + keyword + rb"[ \t]([^\n#]*)")


def _vertex_rows(text: bytes) -> Floats:
    if rows := _pattern(b"v").findall(text):
        return parse_rows(rows, "vertices", 3)
    raise ValueError("it has no vertices; an OBJ file is UTF-8 text with lines such as 'v 0 1 2'")


def _faces(text: bytes) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Each face's size, and each corner's vertex and texture index as written; 0 is no texture index."""
    faces = b"\n".join([b"", *_pattern(b"f").findall(text), b""]).replace(b"//", b"/0/")
    numbers, starts = parse_words(faces.replace(b"/", b" "), np.int64, "faces")
    follows_slash = np.append(np.frombuffer(faces, np.uint8)[starts - 1] == ord("/"), False)
    first = np.flatnonzero(~follows_slash[:-1])
    sizes = count_by_line(faces, starts[first])
    if len(sizes) and sizes[-1] < 3 and not text.endswith(b"\n"):
        raise ValueError("it is cut off in its last face")
    return sizes, numbers[first], np.append(numbers, 0)[first + 1] * follows_slash[first + 1]


def _from_zero(text: bytes, keyword: bytes, written: NDArray[Any], sizes: NDArray[Any], count: int) -> Any:
    """0-based indices. OBJ counts from 1, or if negative, back from the face's own line."""
    indices = written - 1
    if (written < 0).any():
        indices = np.where(
            written < 0, written + np.repeat(_count_before_faces(text, keyword), sizes), indices
        )
    if (is_outside := (indices < 0) | (indices >= count)).any():
        corner = is_outside.argmax()
        face = np.searchsorted(np.cumsum(sizes), corner, side="right") + 1
        what = "vertex" if keyword == b"v" else "texture coordinate"
        raise ValueError(f"face {face} uses {what} {written[corner]}, out of the range 1 to {count}")
    return indices.astype(np.int32)


def _count_before_faces(text: bytes, keyword: bytes) -> NDArray[np.intp]:
    """For each face, how many statements of this kind come before it."""
    places, faces = ([match.start() for match in _pattern(word).finditer(text)] for word in (keyword, b"f"))
    return np.searchsorted(places, faces)


def _textured(mesh: Mesh, text: bytes, sizes: NDArray[Any], path: Path) -> Mesh:
    maps = _diffuse_maps(text, path)
    used = [maps.get(name.strip()) for name in _pattern(b"usemtl").findall(text)]
    files = list(dict.fromkeys(filter(None, used or list(maps.values())[:1])))
    if not files:
        return mesh
    numbers = np.array([0, *(files.index(file) if file else 0 for file in used)])
    choices = numbers[_count_before_faces(text, b"usemtl")] if len(files) > 1 else np.zeros_like(sizes)
    return with_textures(mesh, files, np.repeat(choices, np.maximum(sizes - 2, 0)))


def _diffuse_maps(text: bytes, path: Path) -> dict[bytes, Path]:
    """The texture of each material that has one on this computer."""
    # A name may hold spaces, or spaces may separate names.
    names = (name for line in _pattern(b"mtllib").findall(text) for name in (line, *line.split()))
    maps, material = {}, b""
    for library in dict.fromkeys(filter(None, (find_companion(name, path.parent) for name in names))):
        with reading(library, allow_empty=True):
            statements = _pattern(b"((?i:newmtl|map_Kd))").findall(_statements(library))
        for keyword, value in statements:
            if keyword.lower() == b"newmtl":
                material = value.strip()
            elif file := find_companion(_MAP_OPTIONS.sub(b"", value, count=1), library.parent):
                maps[material] = file
    return maps
