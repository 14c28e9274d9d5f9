"""Shapes from any file that holds them."""

from contextlib import suppress
from pathlib import Path

from facefold._core.checks import Floats, PathLike

from . import landmarks, meshes
from .landmarks.wide import Specimens
from .manifest import COLUMNS
from .reading import as_path, known_suffix, read_text, reading, warn
from .tables import read_table


def read_shape(path: PathLike) -> meshes.Mesh | Floats:
    """A Mesh from a mesh file, without its texture, or the points of a landmark file."""
    with reading(path) as file:
        suffix = known_suffix(file, meshes.SUFFIXES + landmarks.SUFFIXES, "a mesh or landmark file")
    if suffix in meshes.SUFFIXES:
        return meshes.read_mesh(file, texture=False)
    return landmarks.read_landmarks(file)


def holds_specimens(path: Path) -> bool:
    """Whether a file holds landmarks, as opposed to a manifest, which has the same suffixes as some."""
    if path.is_file() and path.suffix.lower() in (".csv", ".tsv", ".txt"):
        with suppress(ValueError):  # The manifest that `turn` writes has each view's points too.
            read_table(path, COLUMNS)
            return False
        with reading(path):
            return Specimens.find(read_text(path, errors="replace")) is not None
    return path.is_file() and path.suffix.lower() in landmarks.SUFFIXES


def read_specimens(path: PathLike) -> tuple[list[tuple[str, meshes.Mesh | Floats]], bool | None]:
    """Every shape in a file, for training, with what to call it.

    A .tps file's SCALE is applied. The second result is whether it had one, and None for other formats.
    """
    if (suffix := as_path(path).suffix.lower()) not in landmarks.SUFFIXES:
        return [(str(path), read_shape(path))], None
    faces = landmarks.read_faces(path)
    scales = [face.scale for face in faces if face.scale]
    has_scale = len(scales) == len(faces) if suffix == ".tps" else None
    if len(scales) < len(faces):
        if scales:
            warn(path, "only some specimens have a SCALE, so none is applied")
        scales = [1] * len(faces)
    names = [f"{path}, specimen {face.name or place}" for place, face in enumerate(faces)]
    named = zip(names if len(faces) > 1 else [str(path)], faces, scales, strict=True)
    return [(name, face.points * scale) for name, face, scale in named], has_scale
