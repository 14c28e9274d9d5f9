"""How far the truth may lie from a fit: Laplace's Gaussian approximation to the posterior."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._checks import Floats, Indices, Mask
from ..solvers import inverse
from ..targets.protocol import Basis, Motion

# A direction is undetermined if it is expected to lie farther than this from the true one.
_LOST = math.radians(45)


@dataclass(frozen=True, eq=False)
class Spread:
    """The posterior about a fit, for the weights and pose of its first target. It ignores the radius.

    ``gradient`` and ``curvature`` are those of minus the log posterior in all the unknowns, of which ``free``
    are off their bounds and ``columns`` are the first target's.
    """

    gradient: Floats
    curvature: Floats
    free: Mask
    columns: Indices
    motion: Motion

    @cached_property
    def _whole(self) -> Floats:
        return inverse(self.curvature, self.free)

    @property
    def covariance(self) -> Floats:
        return self._whole[np.ix_(self.columns, self.columns)]

    @cached_property
    def _root(self) -> Floats:
        # Scaled to a unit diagonal first, since a shift and a coefficient have different units.
        covariance = self.covariance
        scales = np.sqrt(np.where(covariance.diagonal() > 0, covariance.diagonal(), 1))
        values, directions = np.linalg.eigh(covariance / np.outer(scales, scales))
        root: Floats = scales[:, None] * directions * np.sqrt(values.clip(0))
        root[covariance.diagonal() == 0] = 0
        return root

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Random steps (count, columns) away from the fit."""
        return rng.standard_normal((count, len(self.columns))) @ self._root.T

    def loses_direction(self, identity: Floats) -> bool:
        """Whether faces that the data allow would point well away from these coefficients."""
        n = len(identity)
        if not identity.any():
            return False
        # At a minimum on the sphere, all that is left of the gradient is the sphere's own pull.
        pull = identity * (identity @ self.gradient[:n]) / (identity @ identity)
        likeliest = identity - self._whole[:n, :n] @ pull
        reach = math.sqrt((identity @ identity) * (likeliest @ likeliest + self._whole[:n, :n].trace()))
        pushes_out = likeliest @ identity > identity @ identity
        return not pushes_out and bool(identity @ likeliest < math.cos(_LOST) * reach)

    def vertex_deviations(self, basis: Basis, shape: Floats) -> Floats:
        """The root-mean-square distance (vertices,) by which each vertex of the fitted shape may be off."""
        deviations = np.empty(len(shape))
        for block in basis.blocks_of(np.arange(len(shape), dtype=np.int32)):
            moves = np.concatenate([basis.at(block).modes, self.motion.jacobian(shape[block])], axis=-1)
            offsets = (moves.reshape(-1, len(self.columns)) @ self._root).reshape(len(block), -1)
            deviations[block] = np.sqrt(np.einsum("ki,ki->k", offsets, offsets))
        return deviations
