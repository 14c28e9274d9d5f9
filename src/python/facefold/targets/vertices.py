"""A registered shape, whole or in part."""

import math
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from facefold import _core
from facefold._core.checks import Floats, as_floats, frozen, well_laid_out
from facefold.geometry.alignment import (
    Similarity,
    dimensions_spanned,
    fit_similarity,
    procrustes_distance,
    size_of,
)
from facefold.io.model_base import once_per_model

from .basis import Basis, Motion, centre_and_size, in_space, packed, patches_of, whole_motion
from .protocol import Report, Setup, Stage, Target, Term, as_noise
from .rows import require_rows, row_sums, thinned, typical_root, weights_of_present

# The cost is quadratic but for the pose, so one step leaves little but noise and what the model lacks.
_STAGES = (Stage(), Stage(rounds=20, tolerance=2e-3, hessian="every step", discount=1))
# So many vertices give the first pose, and so many a Hessian that serves only one fit.
_ENOUGH, _HESSIAN_VERTICES = 300, 5000
# No noise is less than this many times the model's rounding error.
_ROUNDINGS = 10
# A residual above this share of the shape's size is no variation of it, but another shape or order.
_HOPELESS = 0.25
# A residual within this many times a given noise is that noise.
_NOISE_ALLOWED = 5


class Vertices(Target):
    """A position for each of the model's vertices, in any pose and units.

    Parameters
    ----------
    vertices : (vertices, 3 or 2) array
        Rows with a NaN are missing, and the fit completes them.
    weights : (vertices,) array, optional
        Each multiplies a vertex's squared distance.
    noise : float, optional
        The standard deviation of one coordinate, in the target's units. By default it is estimated.
    scale : bool
        Whether the pose includes a change of size. Turn it off if the units are the model's and size matters.
    """

    def __init__(
        self,
        vertices: ArrayLike,
        *,
        weights: ArrayLike | None = None,
        noise: float | None = None,
        scale: bool = True,
    ) -> None:
        self.vertices = frozen(as_floats("vertices", vertices, ("vertices", (2, 3)), allow_nan=True))
        self.weights = weights_of_present("vertices", np.isnan(row_sums(self.vertices)), weights)
        self.noise, self.scale = as_noise(noise), bool(scale)

    def terms(self, setup: Setup) -> list[Term]:
        require_rows("vertices", self.vertices, setup.basis.model)
        return [_VertexTerm(self, setup)]

    def __repr__(self) -> str:
        return f"<Vertices: {len(self.vertices):,} in {self.vertices.shape[1]}D>"


class _VertexTerm(Term):
    stages = _STAGES

    def __init__(self, target: Vertices, setup: Setup) -> None:
        self._target, self._basis, model = target, setup.basis, setup.basis.model
        self.noise, self.dtype = target.noise, target.vertices.dtype
        present = np.arange(model.n_vertices) if target.weights is None else np.flatnonzero(target.weights)
        self._few = present[:: len(present) // _ENOUGH + 1]
        self.motion = whole_motion(model, setup.solve_pose, target.scale)
        if setup.solve_pose and target.weights is not None:
            self.motion = Motion(model.mean[self._few].mean(axis=0), grow=target.scale)

    def start(self, weights: Floats, pose: Similarity | None) -> Similarity:
        if not self.motion.size:
            return pose or Similarity.identity(self._basis.dimensions)
        goal, shares = self._target.vertices[self._few], self._target.weights
        _require_pose_from(goal)
        shares = None if shares is None else shares[self._few]
        return fit_similarity(self._few_points(weights), goal, shares, scale=self._target.scale)

    def compile(self, weights: Floats, pose: Similarity) -> "_core.terms.Term":
        basis, shares = self._basis, self._target.weights
        rounding = float(np.finfo(basis.dtype).eps) * pose.scale * centre_and_size(basis.model)[1]
        self.least_noise = _ROUNDINGS * rounding * typical_root(shares)
        self._compiled = vertex_cost(basis, self.motion, self._target.vertices, shares)
        return self._compiled

    def report(self, weights: Floats, pose: Similarity) -> Report:
        target = self._target
        total = len(target.vertices) if target.weights is None else target.weights.sum()
        residual = math.sqrt(self._compiled.cost(weights, packed(pose)) / total)
        distances = partial(_distances, target, self._basis, weights, pose)
        return Report(residual, "target units", distances, self._failure(residual, weights, pose))

    def _failure(self, residual: float, weights: Floats, pose: Similarity) -> str | None:
        goal = self._target.vertices[self._few]
        size = size_of(goal) if self.motion.size else pose.scale * centre_and_size(self._basis.model)[1]
        if residual <= max(_HOPELESS * size, _NOISE_ALLOWED * (self.noise or 0)) or not size:
            return None
        miss = f"the fit misses the vertices by {residual / size:.0%} of their size"
        if not self.motion.size:
            return f"{miss}; are they in the model's frame?"
        mirrored = self._few_points(weights) * [-1, 1, 1][: goal.shape[1]]
        if procrustes_distance(mirrored, goal) < residual / size / 2:
            return f"{miss}; they look mirrored"
        return f"{miss}; are they in the model's order?"

    def _few_points(self, weights: Floats) -> Floats:
        return (self._basis.decode(weights) if weights.any() else self._basis.model.mean)[self._few]


def vertex_cost(basis: Basis, motion: Motion, goal: Floats, weights: Floats | None) -> "_core.terms.Term":
    """The weighted squared distances from a goal. Without weights, the motion must be a `whole_motion`."""
    if weights is None:
        moments = _whole_moments(basis)
    else:
        moments = _core.terms.mode_moments(
            basis.compiled, motion.compiled[0], thinned(weights, _HESSIAN_VERTICES)
        )
    points, patches = well_laid_out(in_space(goal), np.float64), patches_of(basis.model)
    return _core.terms.vertices(
        basis.compiled, motion.compiled, points, weights, patches, moments, basis.dimensions
    )


@once_per_model
def _whole_moments(basis: Basis) -> Floats:
    return _core.terms.mode_moments(basis.compiled, whole_motion(basis.model, True, True).compiled[0], None)


def _distances(target: Vertices, basis: Basis, weights: Floats, pose: Similarity) -> Floats:
    distances = np.sqrt(row_sums(np.square(basis.posed(weights, pose) - target.vertices)))
    if target.weights is not None:
        distances[target.weights == 0] = np.nan
    return distances.astype(target.vertices.dtype, copy=False)


def _require_pose_from(points: Floats) -> None:
    d = points.shape[1]
    if dimensions_spanned(points) < d - 1:
        raise ValueError(
            f"vertices has {len(points)} points, which {'lie on one line' if d == 3 else 'coincide'} and so "
            f"cannot fix a pose; give at least {d} that do not, or use solve_pose=False"
        )
