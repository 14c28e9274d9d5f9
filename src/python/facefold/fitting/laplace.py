"""How far the truth may lie from a fit: Laplace's Gaussian approximation to the posterior."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from facefold import _core
from facefold._core.caching import cached_property
from facefold._core.checks import Floats, Indices
from facefold.geometry.alignment import Similarity
from facefold.shape.model import ShapeModel
from facefold.targets.basis import Basis, Motion, basis_of

# A direction is undetermined if it is expected to lie farther than this from the true one.
_LOST = math.radians(45)
# About as many vertices as have their modes in cache together.
_BLOCK = 256


@dataclass(frozen=True, eq=False)
class Laplace:
    """The posterior about a fit, for the weights and pose of its first target. It ignores the radius.

    Attributes
    ----------
    free : int array
        Of all of the fit's parameters, those that are neither fixed nor at a bound.
    gradient, hessian : arrays
        Of minus the log posterior: the gradient by all the parameters, and the Hessian by the free ones.
    columns : int array
        Which are the first target's: its ``weights``, then the core's step in its ``pose``.
    on_sphere : bool
        Whether the identity's length was fixed.
    """

    free: Indices
    gradient: Floats
    hessian: Floats
    columns: Indices
    weights: Floats
    pose: Similarity
    motion: Motion
    on_sphere: bool

    def covariance(self, n_components: int) -> Floats:
        """Of the identity."""
        root = self._root[:n_components]
        covariance: Floats = np.einsum("ik,jk->ij", root, root)
        return covariance

    def loses_direction(self, n_components: int) -> bool:
        """Whether a fixed length was reached in a direction well away from those that the data allow."""
        identity = self.weights[:n_components]
        if not (self.on_sphere and identity.any()):
            return False
        covariance, square = self.covariance(n_components), identity @ identity
        # At a minimum on the sphere, all that is left of the gradient is the sphere's own pull.
        pull = identity * (identity @ self.gradient[:n_components]) / square
        likeliest = identity - covariance @ pull
        typical_length = math.sqrt(likeliest @ likeliest + covariance.trace())
        pushes_out = likeliest @ identity > square
        cosine = likeliest @ identity / (math.sqrt(square) * typical_length)
        return not pushes_out and bool(cosine < math.cos(_LOST))

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Random steps (count, weights + freedoms) away from the fit."""
        return rng.standard_normal((count, self._root.shape[1])) @ self._root.T

    def shapes_after(self, steps: Floats, model: ShapeModel, dtype: DTypeLike) -> Floats:
        """The posed shapes (count, vertices, d) that steps lead to."""
        basis = self._basis(model)
        shapes = np.empty((len(steps), *model.mean.shape), dtype)
        for shape, step in zip(shapes, steps, strict=True):
            pose = self.motion.apply(self.pose, step[basis.size :])
            shape[:] = pose(basis.decode(self.weights + step[: basis.size]))
        return shapes

    def vertex_deviations(self, model: ShapeModel) -> Floats:
        """The root-mean-square distance (vertices,) by which each posed vertex may be off."""
        basis = self._basis(model)
        shape, deviations = basis.decode(self.weights), np.empty(model.n_vertices)
        for block in np.array_split(np.arange(len(shape), dtype=np.int32), len(shape) // _BLOCK + 1):
            moves = basis.at(block).jacobian(self.motion, shape[block])
            offsets = (moves.reshape(-1, len(self._root)) @ self._root).reshape(len(block), -1)
            deviations[block] = np.sqrt(np.vecdot(offsets, offsets))
        return self.pose.scale * deviations

    def _basis(self, model: ShapeModel) -> Basis:
        return basis_of(model, expressions=len(self.weights) > model.n_components)

    @cached_property
    def _root(self) -> Floats:
        """A matrix whose product with its transpose is the covariance of the weights and the freedoms."""
        root = np.zeros((len(self.gradient), len(self.free)))
        root[self.free] = _core.fitting.covariance_root(self.hessian)
        return root[self.columns[self.motion.columns(len(self.weights))]]
