"""Meshes in and out. Vertex order is the correspondence, so no reader changes it."""

from numpy.typing import ArrayLike

from ..._checks import PathLike
from ..atomic import replacing
from ..reading import known_suffix, naming, reading
from . import obj, vtk
from .mesh import Mesh

__all__ = ["SUFFIXES", "Mesh", "read_mesh", "write_mesh"]

SUFFIXES = (".obj", ".vtk")


def read_mesh(path: PathLike, *, texture: bool = True) -> Mesh:
    """Read a mesh."""
    with reading(path) as file:
        suffix = known_suffix(file, SUFFIXES, "a mesh")
        return (obj.read(file, texture) if suffix == ".obj" else vtk.read(file)).checked()


def write_mesh(
    path: PathLike, vertices: ArrayLike, triangles: ArrayLike | None, colors: ArrayLike | None = None
) -> None:
    """Write a mesh."""
    with naming(path) as target:
        known_suffix(target, [".obj"], "a mesh to write")
        data = obj.encode(Mesh(vertices, triangles, colors=colors).checked())  # type: ignore[arg-type]
    with replacing(target) as file:
        file.write(data)
