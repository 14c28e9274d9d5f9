"""A mesh as a file holds it, and the steps from a file's polygons to one."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from facefold._core.checks import Floats, Image, Indices, as_floats, as_indices
from facefold.geometry.surface import ranks
from facefold.io.reading import sparing, warn

# For whatever a file gives no colour.
GREY = 0.5
_WHITE = {"uint8": 255, "uint16": 65535}


@dataclass(frozen=True, eq=False, repr=False)
class Mesh:
    """A mesh or a point cloud, with its vertices in the file's order.

    Attributes
    ----------
    vertices : (vertices, 3) array
    triangles : (t, 3) int32 array or None
        0-based. A polygon is split into a fan from its first corner.
    uv : (u, 2) array or None
        Texture coordinates, with (0, 0) at the texture's bottom left.
    uv_triangles : (t, 3) int32 array or None
        The rows of ``uv`` at each triangle's corners.
    texture : (height, width, channels) array or None
    colors : (vertices, 3) array or None
        RGB from 0 to 1.
    """

    vertices: Floats
    triangles: Indices | None = None
    uv: Floats | None = None
    uv_triangles: Indices | None = None
    texture: Image | None = None
    colors: Floats | None = None

    def __repr__(self) -> str:
        parts = [f"{len(self.vertices):,} vertices"]
        if self.triangles is not None:
            parts.append(f"{len(self.triangles):,} triangles")
        parts += [name for name in ("uv", "texture", "colors") if getattr(self, name) is not None]
        return f"<Mesh: {', '.join(parts)}>"

    def checked(self) -> "Mesh":
        """The mesh in the library's types, known to have vertices, finite values and indices in range."""
        vertices = as_floats("vertices", self.vertices, ("vertices", 3))
        if not len(vertices):
            raise ValueError("it has no vertices")
        triangles = uv = uv_triangles = colors = None
        if self.triangles is not None and np.size(self.triangles):
            triangles = as_indices("triangles", self.triangles, ("triangles", 3), len(vertices))
            if self.uv is not None:
                uv = as_floats("uv", self.uv, ("points", 2))
                rows = triangles if self.uv_triangles is None else self.uv_triangles
                uv_triangles = as_indices("uv_triangles", rows, triangles.shape, len(uv))
        if self.colors is not None:
            colors = _from_zero_to_one(self.colors, vertices.shape)
        return Mesh(vertices, triangles, uv, uv_triangles, self.texture, colors)


def _from_zero_to_one(colors: NDArray[Any], shape: tuple[int, ...]) -> Floats:
    values = as_floats("colors", colors, shape)
    # Files have colours from 0 to 255 among their floats too.
    return np.clip(values / _WHITE.get(np.asarray(colors).dtype.name, 255 if values.max() > 2 else 1), 0, 1)


def assemble(path: Path, raw: Mesh, lines: int = 0) -> Mesh:
    """`Mesh.checked` for what a reader found: only a fault in the geometry is an error.

    ``lines`` counts the file's lines, which beside a surface are a part of their own.
    """
    vertices, colors = raw.vertices, raw.colors
    if (raw.triangles is None or not raw.triangles.size) and not np.isfinite(vertices).all():
        is_kept = np.isfinite(vertices).all(axis=1)
        if is_kept.any():  # a depth camera marks its holes so
            warn(path, f"{np.count_nonzero(~is_kept):,} points with no finite position are left out")
            vertices, colors = vertices[is_kept], None if colors is None else colors[is_kept]
    mesh = Mesh(vertices, raw.triangles).checked()
    if lines and mesh.triangles is not None:
        warn(path, f"{lines:,} lines are left out, though their points are kept")
    if colors is not None:
        with sparing(path, "its colours"):
            painted = _from_zero_to_one(np.nan_to_num(colors, posinf=0, neginf=0), vertices.shape)
            if not np.isfinite(colors).all():
                is_lost = ~np.isfinite(colors).all(axis=1)
                warn(path, f"{np.count_nonzero(is_lost):,} vertices have no valid colour, and are grey")
                painted[is_lost] = GREY
            mesh = replace(mesh, colors=painted)
    if raw.uv is not None:
        with sparing(path, "its texture coordinates"):
            mesh = replace(mesh, uv=raw.uv, uv_triangles=raw.uv_triangles).checked()
    return mesh


def fan(sizes: NDArray[Any]) -> NDArray[Any]:
    """Triangles (t, 3) for polygons of these sizes, as positions in the list of all their corners.

    The split ignores geometry, so meshes with the same polygons get the same triangles.
    """
    counts = np.maximum(sizes - 2, 0)
    first = np.repeat(np.cumsum(sizes) - sizes, counts)
    second = first + ranks(counts) + 1
    return np.stack([first, second, second + 1], axis=1)


def strip(sizes: NDArray[Any]) -> NDArray[Any]:
    """`fan` for strips: each corner makes a triangle with the two before it, and every other is turned."""
    last = fan(sizes)[:, 2]
    is_odd = ranks(np.maximum(sizes - 2, 0)) % 2
    return np.stack([last - 2 + is_odd, last - 1 - is_odd, last], axis=1)
