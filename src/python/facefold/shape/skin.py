"""The part of a model that a scanner could see.

A full head has teeth, a mouth socket and the backs of its eyeballs, which must not be drawn to a scan.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from facefold._core.checks import Floats, Indices, Mask
from facefold.geometry.alignment import dimensions_spanned
from facefold.geometry.normals import vertex_normals
from facefold.geometry.surface import (
    Surface,
    draw_evenly,
    facing_out,
    frames_of,
    golden_sequence,
    trimmings,
    vertex_areas,
)
from facefold.io.model_base import once_per_model

from .model import ShapeModel

# A finer model is thinned to this many vertices first.
_CANDIDATES = 30_000
_FEWEST = 8
# Lines of sight, in a frame whose third axis is the normal. A vertex is exposed if one is clear.
_SIGHTS = np.array([[0, 0, 1], [1, 0, 1], [-1, 0, 1], [0, 1, 1], [0, -1, 1]], float)
# They start this many vertex spacings out, clear of the vertex's own triangles.
_CLEARANCE = 0.05
# A surface is a mask if its mean normal is longer than this.
_ONE_SIDED = 0.4
# A sight whose dot product with that normal is below this comes from behind the mask.
_BEHIND = -0.2
# A blurred normal whose cosine with the vertex's own is under this has no clear side, and is not used.
_CLEAR_SIDE = 0.3
# Interest falls to the least at about this share of the size from the nearest landmark.
_LANDMARK_REACH, _LEAST_INTEREST = 0.3, 0.15


@dataclass(frozen=True, eq=False)
class Skin:
    """Exposed vertices of the mean shape, k of them.

    Attributes
    ----------
    vertices : (k,) int array
    points, normals : (k, 3) arrays
    areas : (k,) array
        The surface that each stands for.
    interest : (k,) array
        From 0 to 1. A model's maker puts fine triangles and landmarks where accuracy matters: on a head,
        the face and not the scalp or the shoulders.
    size : float
        Their median distance from their middle. Lengths in a scan fit are shares of it.
    """

    vertices: Indices
    points: Floats
    normals: Floats
    areas: Floats
    interest: Floats
    size: float

    def some(self, counts: Sequence[int], chances: Floats) -> "Skin":
        """Vertices drawn in proportion to ``chances`` (k,). The first so many, for each count, are too."""
        totals = np.cumsum(chances)
        draws = np.searchsorted(totals, golden_sequence(2 * counts[-1]) * totals[-1])
        distinct = draws[np.sort(np.unique(draws, return_index=True)[1])]
        rows = np.concatenate([np.sort(tier) for tier in np.split(distinct, counts)[:-1]])
        return replace(self, **{name: each[rows] for name, each in vars(self).items() if name != "size"})

    def blurred_normals(self, radius: float) -> Floats:
        """The normals (k, 3) of the skin within a share of its size around each vertex."""
        normals = Surface(self.points).planes(self.points, radius * self.size)[1]
        sides = np.einsum("kd,kd->k", normals, self.normals)[:, None]
        return np.where(np.abs(sides) > _CLEAR_SIDE, normals * np.sign(sides), self.normals)


@once_per_model
def skin_of(model: ShapeModel) -> Skin:
    """The model's exposed vertices. If it has no triangles, all count as exposed."""
    if model.mean.shape[1] != 3:
        raise ValueError("the model is 2D; a scan needs a 3D model")
    mean = model.mean.astype(np.float64)
    if dimensions_spanned(mean) < 3:
        raise ValueError("the model is flat; a scan needs a 3D model, so use Vertices or Landmarks")
    surface = Surface(mean, model.triangles)
    drawn = np.unique(draw_evenly(np.ones(len(mean)), _CANDIDATES))
    areas: Floats
    if model.triangles is None:
        areas, normals = np.ones(len(drawn)), surface.closest(mean[drawn]).normals
        seen = normals.any(axis=1)
    else:
        areas = vertex_areas(mean, model.triangles)
        drawn = drawn[~trimmings(model.triangles, areas)[drawn]]
        areas = areas[drawn] * max(len(mean) / _CANDIDATES, 1)
        normals = vertex_normals(mean, facing_out(mean, model.triangles))[drawn]
        seen = _exposed(surface, mean[drawn], normals, areas, _SIGHTS)
    if seen.sum() < _FEWEST:
        raise ValueError(f"the model has {seen.sum()} vertices on an outer surface; a scan needs {_FEWEST}")

    points, areas = mean[drawn[seen]], areas[seen]
    size = float(np.median(np.linalg.norm(points - np.median(points, axis=0), axis=1)))
    interest = np.minimum(np.median(areas) / areas, 1)
    if model.landmarks is not None and len(model.landmarks):
        gaps = Surface(model.landmark_points.locate(mean)).nearest(points)[1] / (_LANDMARK_REACH * size)
        interest *= _LEAST_INTEREST + (1 - _LEAST_INTEREST) / (1 + gaps**4)
    return Skin(drawn[seen], points, normals[seen], areas, interest, size)


def seen_squarely(vertices: Floats, triangles: Indices) -> Mask:
    """Which vertices of a mesh, wound outwards, are exposed along their own normals. No trimming is."""
    normals, areas = vertex_normals(vertices, triangles), vertex_areas(vertices, triangles)
    areas[trimmings(triangles, areas)] = 0
    return _exposed(Surface(vertices, triangles), vertices, normals, areas, _SIGHTS[:1])


def _exposed(surface: Surface, points: Floats, normals: Floats, areas: Floats, sights: Floats) -> Mask:
    usable = np.flatnonzero(normals.any(axis=1) & (areas > 0))
    frames = frames_of(normals[usable])
    origins = points[usable] + _CLEARANCE * np.sqrt(areas[usable, None]) * normals[usable]
    # A mask is open at the back, but what it stands for is not.
    front = areas @ normals / (areas.sum() or 1)
    if np.linalg.norm(front) <= _ONE_SIDED:
        front = np.zeros(3)
    hidden = np.arange(len(usable))
    for sight in sights:
        directions = np.tensordot(frames.take(hidden, axis=0), sight, 1)
        hidden = hidden[~surface.visible(origins[hidden], directions) | (directions @ front < _BEHIND)]
    seen = np.zeros(len(points), bool)
    seen[np.delete(usable, hidden)] = True
    return seen
