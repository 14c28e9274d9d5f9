"""A normal for each of the model's vertices: the objective of Patel and Smith."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._checks import Floats, as_choice, as_floats, sealed
from ..alignment import Similarity, nearest_orthogonal
from ..model_base import once_per_model
from ..normals import WEIGHTINGS
from ..shape.model import ShapeModel
from ..solvers import Quadratic
from .basis import Basis, PointBasis
from .motion import Motion
from .protocol import Report, Setup, Target, Term, as_noise
from .rows import present_rows, require_rows
from .stars import TURN, Rows, Stars, by_influence, evenly

# Vertices for each unknown: in the first stage, and in the estimate of the whole mesh's curvature.
_COARSE, _FINE = 3, 15
# In radians: the rounding of a normal, and a mean error that no fitted shape should have.
_RESOLUTION = {"float32": 2e-5, "float64": 1e-8}
_HOPELESS = math.radians(45)
_FIXED = Motion.fixed(3)


class Normals(Target):
    """A surface normal for each of the model's vertices. The cost is the sum of squared angles.

    Normals say nothing of position or size, so the pose is a rotation about the model's origin.

    Parameters
    ----------
    normals : (vertices, 3) array
        Outward, and of any length. Rows that are zero or have a NaN are missing.
    weights : (vertices,) array, optional
        Each multiplies a vertex's squared angle.
    weighting : "uniform", "area" or "angle"
        How the model's normals are computed; it should be how these were. See `facefold.vertex_normals`.
    noise : float, optional
        The standard deviation of a normal's tilt along one axis, in degrees. By default it is estimated.
    """

    def __init__(
        self,
        normals: ArrayLike,
        *,
        weights: ArrayLike | None = None,
        weighting: str = "uniform",
        noise: float | None = None,
    ) -> None:
        given = as_floats("normals", normals, ("vertices", 3), allow_nan=True)
        lengths = np.sqrt(np.square(given) @ np.ones(3, given.dtype))
        missing = ~(lengths > 0)
        self.weights = present_rows("normals", given, weights, missing)
        self.normals = np.array(given)
        self.normals[missing] = 0
        sealed(self.normals)
        self.weighting, self.noise = as_choice("weighting", weighting, WEIGHTINGS), as_noise(noise)

    def terms(self, setup: Setup) -> list[Term]:
        require_rows("normals", self.normals, setup.basis.model)
        return [_NormalTerm(self, setup)]

    def __repr__(self) -> str:
        return f"<Normals: {len(self.normals):,}>"


class _Sample(NamedTuple):
    stars: Stars
    points: PointBasis


class _NormalTerm(Term):
    """A few hundred vertices bring the fit close by Gauss-Newton steps, and then the whole mesh finishes it.

    Each of those steps costs less than one gradient on the whole mesh. If the model cannot match the target,
    area-weighted normals come in between: they hardly notice a sliver of a triangle turning over, which
    in the other weightings walls off local minima.
    """

    kinked = True

    def __init__(self, target: Normals, setup: Setup) -> None:
        basis, model = setup.basis, setup.basis.model
        self._basis, self._topology, self._weighting = basis, model.topology, target.weighting
        self._goal = target.normals.astype(basis.dtype, copy=False)
        self._weights = None if target.weights is None else target.weights.astype(basis.dtype)
        self.motion = TURN if setup.solve_pose else _FIXED
        self.noise = None if target.noise is None else math.radians(target.noise)
        self.dtype, self.resolution = target.normals.dtype, _RESOLUTION[basis.dtype.name]

        on_surface = _on_surface(model)
        self._shares = on_surface if target.weights is None else on_surface * target.weights
        if not self._shares.any():
            raise ValueError("normals has nothing to fit: none is at a vertex that is in a triangle")
        if target.weights is None or np.array_equal(self._shares > 0, on_surface):
            self._sample = _usual_sample(model, bool(basis.n_expressions), target.weighting)
        else:
            self._sample = _sample(basis, np.flatnonzero(self._shares), target.weighting)
        centres = self._sample.stars.centres
        self._aims, self._roots = _unit(self._goal[centres]), np.sqrt(self._shares[centres, None])
        self.count = 2 * len(centres)
        self.tolerance = basis.size / 10
        self._wanted = target.weighting
        self._coarse: Quadratic | None = None

    def start(self, weights: Floats, pose: Similarity | None) -> Similarity:
        if not self.motion.size:
            return pose or Similarity.identity(3)
        normals = self._sample.stars.normals(self._sample.points.locate(weights))
        return Similarity(1.0, nearest_orthogonal(self._aims.T @ (normals * self._roots**2)), np.zeros(3))

    def advance(self, weights: Floats, pose: Similarity) -> bool:
        if self.costly and self._weighting == self._wanted:
            return False
        rough = not self.costly and self._far_off(weights, pose)
        self._weighting, self.tolerance = (
            ("area", self._basis.size / 4) if rough else (self._wanted, Term.tolerance)
        )
        self.costly, self.count = True, 2 * np.count_nonzero(self._shares)
        return True

    def _far_off(self, weights: Floats, pose: Similarity) -> bool:
        """Whether the fit misses by more than the choice of weighting matters."""
        stars, points = self._sample.stars, self._sample.points.locate(weights)
        difference = (stars.normals(points, "area") - stars.normals(points)) * self._roots
        return self._wanted != "area" and self.cost(weights, pose) > np.vdot(difference, difference)

    def cost(self, weights: Floats, pose: Similarity) -> float:
        if not self.costly:
            residuals = self._residuals(self._sample.stars.normals(self._sample.points.locate(weights)), pose)
            return float(residuals @ residuals)
        return float(self._topology.normal_error(self._basis.decode(weights), **self._against(pose)))

    def slope(self, weights: Floats, pose: Similarity) -> tuple[float, Floats]:
        if not self.costly:
            return self.expand(weights, pose)[:2]
        cost, field, torque = self._topology.normal_error_gradient(
            self._basis.decode(weights), **self._against(pose)
        )
        return float(cost), np.concatenate([self._basis.pull_back(field), -torque[: self.motion.size]])

    def differences(self, weights: Floats, pose: Similarity, count: int, step: float) -> Floats:
        shape, modes = self._basis.decode(weights), self._basis.model.modes[:count]
        return self._topology.finite_difference_gradient(shape, modes, step=step, **self._against(pose))

    def curvature(self, weights: Floats, pose: Similarity) -> Floats:
        shape = self._basis.decode(weights)
        count = max(_FINE * self._basis.size, 600)
        shares = by_influence(self._basis, shape, self._shares, count, self._weighting)
        stars = Stars(self._topology, np.flatnonzero(shares), self._weighting)
        jacobian = stars.jacobian(shape[stars.vertices], self._basis, self.motion)
        jacobian = _weighted_rows(jacobian, np.sqrt(shares[stars.centres, None]))
        return Quadratic.of_squares(np.zeros(len(jacobian)), jacobian).curvature

    def expand(self, weights: Floats, pose: Similarity) -> Quadratic:
        if not self.costly:
            stars, points = self._sample.stars, self._sample.points.locate(weights)
            normals = stars.normals(points)
            jacobian = _weighted_rows(
                stars.jacobian(points, self._sample.points.modes, self.motion, normals), self._roots
            )
            self._coarse = Quadratic.of_squares(self._residuals(normals, pose), jacobian)
            return self._coarse
        if self._coarse and self.noise is None and self._coarse.cost <= self._rounding(2 * len(self._aims)):
            cost = self.cost(weights, pose)
            if cost <= self._rounding(self.count):
                # The sample has led to a match of every normal, and any gradient would be rounding.
                _, gradient, curvature = self._coarse
                return Quadratic(
                    cost, np.zeros_like(gradient), curvature * (self.count / (2 * len(self._aims)))
                )
        return super().expand(weights, pose)

    def _rounding(self, count: float) -> float:
        return count * (2 * self.resolution) ** 2

    def report(self, weights: Floats, pose: Similarity) -> Report:
        normals = self._topology.vertex_normals(self._basis.decode(weights), self._weighting)
        angles = angles_between(normals @ pose.rotation.T.astype(normals.dtype, order="C"), self._goal)
        mean = float(self._shares @ angles / self._shares.sum())
        distances = np.where(self._shares > 0, np.degrees(angles), np.nan).astype(self.dtype, copy=False)
        failure = None
        if mean > max(_HOPELESS, 3 * (self.noise or 0)):
            failure = (
                f"the fit misses the normals by {math.degrees(mean):.0f} degrees on average; "
                "do they point outwards, with the model's handedness and vertex order?"
            )
        return Report(math.degrees(mean), "degrees", distances, failure)

    def _against(self, pose: Similarity) -> dict[str, Any]:
        return {
            "target": self._goal,
            "weighting": self._weighting,
            "weights": self._weights,
            "rotation": pose.rotation.T,
        }

    def _residuals(self, normals: Floats, pose: Similarity) -> Floats:
        """Vectors in the normals' tangent planes, as long as the angles and pointing away from the target."""
        aims = self._aims @ pose.rotation
        # A normal in float32 is not unit enough to take a small angle from.
        cosines = np.einsum("kd,kd->k", normals := _unit(normals), aims)
        away = normals * cosines[:, None] - aims
        sines = np.sqrt(np.einsum("kd,kd->k", away, away))
        stretch = np.arctan2(sines, cosines) / np.maximum(sines, 1e-30) * normals.any(axis=1)
        residuals: Floats = (away * (stretch[:, None] * self._roots)).ravel()
        return residuals


def _weighted_rows(jacobian: Floats, roots: Floats) -> Floats:
    if (roots != 1).any():
        jacobian *= roots[..., None].astype(jacobian.dtype)
    return jacobian.reshape(3 * len(jacobian), -1)


def angles_between(first: Floats, second: Floats) -> Floats:
    """The angles, in radians, between rows (k, 3) of any length."""
    (x, y, z), (u, v, w) = first.T.copy(), second.T.copy()
    sines = np.sqrt((y * w - z * v) ** 2 + (z * u - x * w) ** 2 + (x * v - y * u) ** 2)
    angles: Floats = np.arctan2(sines, x * u + y * v + z * w)
    return angles


def _unit(rows: Floats) -> Floats:
    wide = rows.astype(np.float64)
    unit: Floats = wide / np.sqrt(np.maximum(np.einsum("kd,kd->k", wide, wide), 1e-300))[:, None]
    return unit


@once_per_model
def _on_surface(model: ShapeModel) -> Floats:
    """One for each vertex that is in a triangle, and zero for the others."""
    used = np.zeros(model.n_vertices)
    used[model.topology.triangles] = 1
    return sealed(used)


def _sample(basis: Basis, rows: Rows, weighting: str) -> _Sample:
    stars = Stars(basis.model.topology, evenly(rows, max(_COARSE * basis.size, 150)), weighting)
    return _Sample(stars, basis.at(stars.vertices))


@once_per_model
def _usual_sample(model: ShapeModel, expressions: bool, weighting: str) -> _Sample:
    return _sample(Basis(model, expressions), np.flatnonzero(_on_surface(model)), weighting)
