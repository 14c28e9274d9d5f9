"""A normal at each vertex as a target: the objective of Patel and Smith."""

import math

import numpy as np
from numpy.typing import ArrayLike

from facefold import _core
from facefold._core.checks import Floats, as_choice, as_floats, sealed
from facefold.geometry.alignment import Similarity, nearest_orthogonal, unit_rows
from facefold.geometry.normals import WEIGHTINGS

from .basis import Motion, packed, patches_of
from .normal_jacobian import normal_jacobian, on_surface
from .protocol import Report, Setup, Stage, Target, Term, as_noise
from .rows import require_rows, row_sums, typical_root, weights_of_present

# The first stage comes near enough for the residuals to show how much of them is noise.
_STAGES = (Stage(rounds=20, tolerance=3e-2), Stage(rounds=20, tolerance=1e-3, hessian="kept", discount=1))
_TURN, _FIXED = Motion(np.zeros(3), shift=False, grow=False), Motion.fixed(3)
# The Hessian is summed over this many vertices, and the first pose over that many.
_HESSIAN_VERTICES, _ENOUGH = 10_000, 300
# The rounding of a thin triangle's normal, in radians, for floats of each size.
_ROUNDING = {4: 1e-4, 8: 1e-8}
# Mean errors that call for a second look, and that no fitted shape should have.
_SUSPECT, _HOPELESS = math.radians(10), math.radians(35)
# A mean error within this many times a given noise is that noise.
_NOISE_ALLOWED = 3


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
        sizes = row_sums(np.abs(given))
        missing = ~(sizes > 0)
        self.weights = weights_of_present("normals", missing, weights)
        if 1e-3 < sizes.min() <= sizes.max() < 1e3:
            kept = given.copy()
        else:
            # Near unit length, so that their squares fit in float32.
            kept = np.divide(given, sizes[:, None], out=np.zeros_like(given), where=~missing[:, None])
        self.normals = sealed(kept)
        self.weighting, self.noise = as_choice("weighting", weighting, WEIGHTINGS), as_noise(noise)

    def terms(self, setup: Setup) -> list[Term]:
        require_rows("normals", self.normals, setup.basis.model)
        return [_NormalTerm(self, setup)]

    def __repr__(self) -> str:
        return f"<Normals: {len(self.normals):,}>"


class _NormalTerm(Term):
    stages = _STAGES
    # The cost jumps where a thin triangle turns over.
    kinked = True

    def __init__(self, target: Normals, setup: Setup) -> None:
        self._target, self._basis = target, setup.basis
        self._shares = on_surface(self._basis.model)
        if target.weights is not None:
            self._shares = target.weights if self._shares is None else target.weights * self._shares
            if not self._shares.any():
                raise ValueError("normals has nothing to fit: none is at a vertex that is in a triangle")
        self._jacobian = normal_jacobian(self._basis, target.weighting, _HESSIAN_VERTICES)
        self.motion = _TURN if setup.solve_pose else _FIXED
        self.noise, self.dtype = target.noise and math.radians(target.noise), target.normals.dtype
        rounding = _ROUNDING[min(self._basis.dtype.itemsize, target.normals.itemsize)]
        self.least_noise = rounding * typical_root(target.weights)

    def start(self, weights: Floats, pose: Similarity | None) -> Similarity:
        if self.motion.size:
            return Similarity(1.0, nearest_orthogonal(self._agreement(weights)), np.zeros(3))
        return pose or Similarity.identity(3)

    def compile(self, weights: Floats, pose: Similarity) -> "_core.terms.Term":
        basis, topology, target = self._basis, self._basis.model.topology, self._target
        self._compiled = _core.terms.normals(
            basis.compiled,
            self.motion.compiled,
            topology.compiled,
            WEIGHTINGS.index(target.weighting),
            target.normals.astype(basis.dtype, copy=False),
            None if self._shares is None else self._shares.astype(basis.dtype),
            patches_of(basis.model),
            self._jacobian.hessian
            if target.weights is None
            else self._jacobian.weighted_hessian(target.weights),
        )
        return self._compiled

    def report(self, weights: Floats, pose: Similarity) -> Report:
        angles = self._compiled.errors(weights, packed(pose))
        mean = float(
            angles.mean() if self._shares is None else np.average(np.nan_to_num(angles), 0, self._shares)
        )
        distances = np.multiply(angles, 180 / math.pi, dtype=self.dtype)
        return Report(math.degrees(mean), "degrees", distances, self._failure(mean, weights))

    def _failure(self, mean: float, weights: Floats) -> str | None:
        if mean <= max(_SUSPECT, _NOISE_ALLOWED * (self.noise or 0)):
            return None
        miss = f"the fit misses the normals by {math.degrees(mean):.0f} degrees on average"
        agreement = self._agreement(weights)
        values = np.linalg.svd(agreement, compute_uv=False)
        # A reflection's cost is less than the best turn's by four times the least singular value.
        if np.linalg.det(agreement) < 0 and 4 * values[-1] > 2 * (1 - values.sum()):
            return f"{miss}; they look mirrored, or point inwards and not outwards"
        if mean > _HOPELESS:
            return f"{miss}; are they in the model's vertex order{'' if self.motion.size else ' and frame'}?"
        return None

    def _agreement(self, weights: Floats) -> Floats:
        """The mean outer product (3, 3) of the target's normals and this shape's, at a few vertices."""
        normals = self._jacobian.mean_normals
        if weights.any():
            normals = self._basis.model.topology.vertex_normals(
                self._basis.decode(weights), self._target.weighting
            )
        given, shares = self._target.normals, self._shares
        if shares is not None:
            given, normals, shares = given[shares > 0], normals[shares > 0], shares[shares > 0]
        few = slice(None, None, len(given) // _ENOUGH + 1)
        aims = unit_rows(given[few]).T
        aims *= 1 / aims.shape[1] if shares is None else shares[few] / shares[few].sum()
        return aims @ normals[few]
