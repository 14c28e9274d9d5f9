"""Points that are fixed to a mesh and move with it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from facefold._core.checks import Floats, Indices, as_floats, as_indices, frozen
from facefold.geometry.alignment import size_of
from facefold.geometry.surface import Surface

# As a share of the mesh's size.
_OFF_THE_MESH = 0.1


@dataclass(frozen=True, eq=False)
class SurfacePoints:
    """Each point is a weighted sum of three vertices.

    Attributes
    ----------
    corners : (k, 3) int array
        Vertex indices.
    weights : (k, 3) array
        Barycentric coordinates.
    """

    corners: Indices
    weights: Floats

    @classmethod
    def at_vertices(cls, indices: Indices) -> Self:
        """Points that are vertices."""
        return cls(np.repeat(indices[:, None], 3, axis=1), np.tile([1.0, 0.0, 0.0], (len(indices), 1)))

    @classmethod
    def on_triangles(cls, triangles: Indices, which: ArrayLike, weights: ArrayLike) -> Self:
        """Points given by a triangle's index and barycentric coordinates, as FLAME gives them."""
        rows = as_indices("the landmarks' triangles", which, ("landmarks",), len(triangles))
        return cls(triangles[rows], as_floats("the landmarks' weights", weights, (len(rows), 3)))

    @classmethod
    def marked(cls, points: ArrayLike, vertices: Floats, triangles: ArrayLike | None) -> Self:
        """The places on a mesh of points (k, 3) that were marked on it."""
        if triangles is None:
            raise ValueError("landmarks can be points only on a mesh with triangles; give vertex indices")
        places, surface = as_floats("landmarks", points, ("landmarks", 3)), Surface(vertices, triangles)
        gaps = surface.nearest(places)[1]
        if (gaps > _OFF_THE_MESH * size_of(vertices)).any():
            raise ValueError(
                f"landmark {gaps.argmax()} is {gaps.max():.3g} from the mesh; mark it on that mesh"
            )
        return cls.on_triangles(np.asarray(surface.triangles), *surface.barycentric(places))

    def checked(self, n_vertices: int) -> "SurfacePoints":
        """A read-only copy, known to lie on a mesh of this many vertices."""
        corners = as_indices("landmarks.corners", self.corners, ("landmarks", 3), n_vertices)
        weights = as_floats("landmarks.weights", self.weights, corners.shape, dtype=np.float64)
        if not np.allclose(weights.sum(axis=1), 1, atol=1e-3):
            raise ValueError("landmarks.weights must be barycentric: each row must sum to 1")
        return SurfacePoints(frozen(corners), frozen(weights))

    def locate(self, vertices: Floats) -> Floats:
        """The points (..., k, d) on shapes or modes (..., vertices, d)."""
        weights = self.weights.astype(vertices.dtype)
        located: Floats = np.einsum("kc,...kcd->...kd", weights, vertices.take(self.corners, axis=-2))
        return located

    def __len__(self) -> int:
        return len(self.corners)

    def __getitem__(self, rows: Any) -> "SurfacePoints":
        return SurfacePoints(self.corners[rows], self.weights[rows])
