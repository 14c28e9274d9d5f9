"""A registered shape, whole or in part."""

import numpy as np
from numpy.typing import ArrayLike

from .._checks import Floats, as_floats, frozen
from ..alignment import Similarity, fit_similarity
from .motion import Motion
from .protocol import Report, Setup, Target, Term, as_noise
from .rows import present_rows, require_rows

# A residual above this share of the shape's size is no variation of it, but another shape or order.
_HOPELESS = 0.25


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
        self.weights = present_rows("vertices", self.vertices, weights)
        self.noise, self.scale = as_noise(noise), bool(scale)

    def terms(self, setup: Setup) -> list[Term]:
        require_rows("vertices", self.vertices, setup.basis.model)
        return [_VertexTerm(self, setup)]

    def __repr__(self) -> str:
        return f"<Vertices: {len(self.vertices):,} in {self.vertices.shape[1]}D>"


class _VertexTerm(Term):
    """The cost is quadratic but for the pose, so one curvature serves the whole fit."""

    costly = True

    def __init__(self, target: Vertices, setup: Setup) -> None:
        self.basis, self.noise, self.dtype = setup.basis, target.noise, target.vertices.dtype
        self.scales = target.scale
        count, d = target.vertices.shape
        self.shares = target.weights
        self.rows = (
            np.arange(count, dtype=np.int32)
            if self.shares is None
            else np.flatnonzero(self.shares).astype(np.int32)
        )
        self.goal = self._present(target.vertices).astype(np.float64)
        self.count = self.goal.size
        self.motion = Motion.fixed(d)
        if setup.solve_pose:
            _require_pose(self.goal)
            self.motion = Motion(
                self._present(self.basis.model.mean).mean(axis=0, dtype=np.float64), grow=self.scales
            )
        self.least_noise = 0.0

    def _present(self, rows: Floats) -> Floats:
        return rows if self.shares is None else rows.take(self.rows, axis=0)

    def start(self, weights: Floats, pose: Similarity | None) -> Similarity:
        shape = self.basis.decode(weights)
        if self.motion.size:
            shares = None if self.shares is None else self._present(self.shares).astype(np.float64)
            pose = fit_similarity(
                self._present(shape).astype(np.float64), self.goal, shares, scale=self.scales
            )
        pose = pose or Similarity.identity(shape.shape[1])
        self.least_noise = 100 * float(np.finfo(shape.dtype).eps * np.abs(shape).max()) * pose.scale
        return pose

    def _offsets(self, weights: Floats, pose: Similarity) -> Floats:
        return pose(self._present(self.basis.decode(weights))) - self.goal

    def _weighted(self, offsets: Floats) -> Floats:
        return offsets if self.shares is None else offsets * self._present(self.shares)[:, None]

    def cost(self, weights: Floats, pose: Similarity) -> float:
        offsets = self._offsets(weights, pose)
        return float(np.vdot(offsets, self._weighted(offsets)))

    def slope(self, weights: Floats, pose: Similarity) -> tuple[float, Floats]:
        shape, offsets = self.basis.decode(weights), self._offsets(weights, pose)
        weighted = self._weighted(offsets)
        field = np.zeros(shape.shape)
        field[self.rows] = weighted @ (2 * pose.scale * pose.rotation)
        gradient = np.concatenate([self.basis.pull_back(field), self.motion.pull_back(shape, field)])
        return float(np.vdot(offsets, weighted)), gradient

    def curvature(self, weights: Floats, pose: Similarity) -> Floats:
        return (
            2
            * pose.scale**2
            * displacement_gram(self.basis, self.motion, self.basis.decode(weights), self.rows, self.shares)
        )

    def report(self, weights: Floats, pose: Similarity) -> Report:
        offsets = self._offsets(weights, pose)
        distances = np.full(self.basis.model.n_vertices, np.nan, self.dtype)
        distances[self.rows] = np.sqrt(np.einsum("kd,kd->k", offsets, offsets))
        residual = float(np.sqrt(np.vdot(offsets, offsets) / len(offsets)))
        return Report(residual, "", distances, None)


def displacement_gram(basis, motion, shape, rows, shares):
    size = basis.size + motion.size
    gram = np.zeros((size, size))
    for block in basis.blocks_of(rows):
        moves = np.concatenate([basis.at(block).modes, motion.jacobian(shape[block])], axis=-1)
        if shares is not None:
            moves *= np.sqrt(shares[block])[:, None, None]
        moves = moves.reshape(-1, size)
        gram += moves.T @ moves
    return gram


def _require_pose(points: Floats) -> None:
    pass
