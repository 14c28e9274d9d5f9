"""The part of a model that a scanner could see.

A full head has teeth, a mouth socket and the backs of its eyeballs, which must not be drawn to a scan.
"""

from dataclasses import dataclass

import numpy as np

from .._checks import Floats, Indices, Mask
from ..model_base import once_per_model
from ..surface import Surface, draw_evenly
from .model import ShapeModel

_CANDIDATES = 9000
# The sine of half the angle of the cone that must be empty before a vertex.
_CONE = 0.25


@dataclass(frozen=True, eq=False)
class Skin:
    """Exposed vertices of the mean shape, k of them.

    They are dense where the model is: its maker put the vertices where the detail and the interest are.

    Attributes
    ----------
    vertices : (k,) int array
    points, normals : (k, 3) arrays
    areas : (k,) array
        The surface that each stands for.
    size : float
        Their median distance from their middle. Lengths in a scan fit are shares of it.
    """

    vertices: Indices
    points: Floats
    normals: Floats
    areas: Floats
    size: float

    def some(self, count: int, chances: Floats | None = None) -> "Skin":
        """At most this many of the vertices, drawn evenly or in proportion to ``chances`` (k,)."""
        rows = np.unique(draw_evenly(np.ones(len(self.vertices)) if chances is None else chances, count))
        return Skin(self.vertices[rows], self.points[rows], self.normals[rows], self.areas[rows], self.size)

    def blurred_normals(self, radius: float) -> Floats:
        """The normals (k, 3) of the skin within a share of its size around each vertex."""
        normals = Surface(self.points).planes(self.points, radius * self.size)[1]
        sides = np.einsum("kd,kd->k", normals, self.normals)[:, None]
        return np.where(np.abs(sides) > 0.3, normals * np.sign(sides), self.normals)


@once_per_model
def skin_of(model: ShapeModel) -> Skin:
    """The model's exposed vertices. If it has no triangles, all count as exposed."""
    if model.mean.shape[1] != 3:
        raise ValueError("the model is 2D; a scan needs a 3D model")
    mean = model.mean.astype(np.float64)
    surface = Surface(mean, model.triangles)
    areas = np.ones(len(mean)) if model.triangles is None else _vertex_areas(mean, model.triangles)
    if not areas.any():
        raise ValueError("the model's triangles have no area; a scan needs a model with a surface")
    # Creases, such as lips and eyelids, have far more vertices than a scan resolves.
    chances = np.minimum(areas / np.median(areas[areas > 0]), 1)
    drawn = np.unique(draw_evenly(chances, min(_CANDIDATES, round(chances.sum()))))
    if model.triangles is None:
        normals = surface.closest(mean[drawn]).normals
        seen = normals.any(axis=1)
    else:
        normals = model.topology.vertex_normals(mean)[drawn]
        seen = _exposed(surface, mean[drawn], normals)
        # A closed shape that is wound inside out shows nothing.
        if seen.mean() < 0.1:
            seen = _exposed(surface, mean[drawn], -normals)
    vertices = drawn[seen]
    if len(vertices) < 8:
        raise ValueError(
            f"only {len(vertices)} of the model's vertices lie on an outer surface; a scan needs 8"
        )
    points = mean[vertices]
    size = float(np.median(np.linalg.norm(points - np.median(points, axis=0), axis=1)))
    return Skin(vertices, points, normals[seen], areas[vertices] / chances[vertices], size)


def _vertex_areas(vertices: Floats, triangles: Indices) -> Floats:
    first, second, third = vertices[triangles.T]
    thirds = np.linalg.norm(np.cross(second - first, third - first), axis=1) / 6
    return np.bincount(triangles.ravel(), np.repeat(thirds, 3), len(vertices)).astype(np.float64)


def _exposed(surface: Surface, points: Floats, normals: Floats) -> Mask:
    """Whether each point's normal leads clear of the surface, as a cone of overlapping balls finds."""
    extent = float(np.linalg.norm(np.ptp(points, axis=0)))
    clear = np.flatnonzero(normals.any(axis=1))
    step = extent / 400
    while step < extent / 2:
        blockers, _ = surface.nearest(points[clear] + step * normals[clear], _CONE * step)
        clear = clear[blockers < 0]
        step *= (1 + _CONE) / (1 - _CONE)
    return np.isin(np.arange(len(points)), clear)
