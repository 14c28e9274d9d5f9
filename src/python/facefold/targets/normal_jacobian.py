"""How a model's normals turn with its weights, at the mean shape. It depends on no target or pose."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from facefold import _core
from facefold._core.caching import cached_property
from facefold._core.checks import Floats, Indices, sealed
from facefold.geometry.surface import draw_evenly, frames_of
from facefold.io.model_base import once_per_model
from facefold.shape.model import ShapeModel

from .basis import POSE_SIZE, Basis
from .rows import thinned

# A Hessian that serves only one fit is summed over at most this many vertices for each weight.
_VERTICES_PER_WEIGHT = 25
_MODES_AT_ONCE = 4


@dataclass(frozen=True, eq=False)
class NormalJacobian:
    """The derivatives at s vertices, each of which is weighted to stand for its share of the mesh.

    Attributes
    ----------
    vertices : (s,) int array
    tangents : (s, 2, 3) array
        The directions in which each normal's two rows measure, times the root of its weight.
    rows : (s, 2, m + POSE_SIZE) float32 array
    mean_normals : (vertices, 3) array
        At every vertex.
    """

    vertices: Indices
    tangents: Floats
    rows: Floats
    mean_normals: Floats

    @cached_property
    def hessian(self) -> Floats:
        """The Gauss-Newton Hessian of the sum of squared angles."""
        return sealed(self._sum(np.arange(len(self.vertices)), np.ones(len(self.vertices))))

    def weighted_hessian(self, weights: Floats) -> Floats:
        """The same, with a weight (vertices,) on each angle's square."""
        shares = thinned(weights[self.vertices], _VERTICES_PER_WEIGHT * self.rows.shape[2])
        return self._sum(np.flatnonzero(shares), shares[shares > 0])

    def _sum(self, samples: NDArray[np.intp], weights: Floats) -> Floats:
        rows = (2 * samples[:, None] + [0, 1]).astype(np.int32).ravel()
        roots = np.sqrt(weights, dtype=np.float32).repeat(2)
        return _core.fitting.gauss_newton(self.rows.reshape(-1, self.rows.shape[2]), rows, roots)


@once_per_model
def normal_jacobian(basis: Basis, weighting: str, count: int) -> NormalJacobian:
    """At about ``count`` vertices, or at all if there are fewer."""
    mean, topology = basis.model.mean, basis.model.topology
    normals = topology.vertex_normals(mean, weighting)
    present = np.flatnonzero(normals.any(axis=1)).astype(np.int32)
    if not len(present):
        raise ValueError("this model has no surface: none of its triangles has any area")
    vertices = present[draw_evenly(np.ones(len(present)), count)] if len(present) > count else present
    tangents = frames_of(normals[vertices].astype(np.float64)).transpose(0, 2, 1)[:, :2]
    rows, narrow = (
        np.zeros((len(vertices), 2, basis.size + POSE_SIZE), np.float32),
        tangents.astype(basis.dtype),
    )
    done = 0
    for block in basis.blocks:
        for first in range(0, len(block), _MODES_AT_ONCE):
            rates = topology.normal_derivatives(mean, block[first : first + _MODES_AT_ONCE], weighting)
            rows[..., done : done + len(rates)] = np.einsum("sad,msd->sam", narrow, rates[:, vertices])
            done += len(rates)
    rows[..., done : done + 3] = np.cross(normals[vertices, None], tangents)

    root = math.sqrt(len(present) / len(vertices))
    rows *= root
    return NormalJacobian(vertices, np.ascontiguousarray(tangents * root), sealed(rows), sealed(normals))


@once_per_model
def on_surface(model: ShapeModel) -> Floats | None:
    """One for each vertex that is in a triangle and zero for the others, or None if there are no others."""
    used = np.zeros(model.n_vertices)
    used[model.topology.triangles] = 1
    return None if used.all() else sealed(used)
