"""One half of an appearance model: the principal components of its shapes, or of its textures."""

import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from facefold._core.checks import Floats, as_array, as_count, as_floats, frozen
from facefold.geometry.pca import (
    column_blocks,
    combine,
    left_out_scores,
    principal_components,
    squared_distances,
)
from facefold.io.archive import Record

_FOLDS = 10
# Folds are left out until this many faces have been; more would not change the count.
_ENOUGH_LEFT_OUT = 200
# A component is real if unseen faces show at least this share of the variance that training faces do.
_REAL_SHARE = 0.5
# Samples are copies if their squared distance is under this share of the usual one.
_COPY = 0.005
# The share of the whole variance below which a component is rounding error.
_NEGLIGIBLE = 1e-9
# Samples that differ by less than this share of their largest value are the same.
_ROUNDING = 16 * np.finfo(np.float32).eps


class Subspace:
    """A mean (rows, columns) and orthogonal modes (n, rows, columns), each one standard deviation long.

    ``scores`` (samples, n) are the coefficients of the training faces.
    """

    def __init__(self, mean: ArrayLike, modes: ArrayLike, scores: ArrayLike) -> None:
        self.mean = frozen(as_floats("mean", mean, ("rows", "columns")))
        self.modes = frozen(as_floats("modes", modes, ("modes", *self.mean.shape), dtype=self.mean.dtype))
        self.n_components = len(self.modes)
        self.scores = frozen(as_floats("scores", scores, ("samples", self.n_components)))
        self._basis = self.modes.reshape(self.n_components, self.mean.size)
        self.variances = frozen(np.einsum("nd,nd->n", self._basis, self._basis, dtype=np.float64))
        if not self.variances.all():
            raise ValueError(f"modes[{self.variances.argmin()}] is zero")

    @classmethod
    def train(cls, samples: NDArray[Any], n_components: float | None, dtype: DTypeLike) -> Self:
        """PCA of samples (m, rows, columns). A count is cut to what the samples span, which may be none."""
        data = samples.reshape(len(samples), -1)
        tolerance = _ROUNDING * float(np.abs(data[0]).max())
        if all(np.abs(row - data[0]).max() <= tolerance for row in data[1:]):
            return cls(samples[0].astype(dtype), np.empty((0, *samples.shape[1:])), np.empty((len(data), 0)))
        rule, shape = _rule(n_components), samples.shape[1:]
        mean, modes, scores = principal_components(column_blocks(data), rule, dtype, np.float32)
        return cls(mean.reshape(shape), modes.reshape(-1, *shape), scores)

    def encode(self, values: ArrayLike) -> Floats:
        """The coefficients (..., n) of the nearest points of the subspace to values (..., rows, columns)."""
        offsets = as_array("values", values, (..., *self.mean.shape)) - self.mean
        flat = offsets.reshape(*offsets.shape[:-2], self.mean.size).astype(self.mean.dtype, copy=False)
        # One face's product is not worth waking BLAS's threads.
        products = np.vecdot(self._basis, flat) if flat.ndim == 1 else flat @ self._basis.T
        return np.asarray(products / self.variances)

    def decode(self, coefficients: ArrayLike) -> Floats:
        """The values (..., rows, columns) that coefficients (..., n) stand for."""
        values = combine("coefficients", coefficients, self.modes)
        values += self.mean
        return values

    def to_record(self) -> Record:
        """The arguments that make this subspace."""
        return {"mean": self.mean, "modes": self.modes, "scores": self.scores}


def _cross_validated_count(gram: Floats) -> int:
    """How many components unseen samples share with the training samples, from their Gram matrix.

    Late components fit the quirks of single training faces, and other faces have almost no length along
    them. At most half are kept, since with all of them the training faces are equally far apart.
    """
    # A copy of a sample would be seen and unseen at once.
    apart = squared_distances(gram)
    is_first = ~np.tril(apart < _COPY * apart.mean(), -1).any(axis=1)
    gram = gram[np.ix_(is_first, is_first)]
    if (samples := len(gram)) < 3:
        return 1
    folds = min(_FOLDS, samples)
    gain = np.zeros(max((samples - 1) // 2, 1))
    for fold in range(min(folds, math.ceil(_ENOUGH_LEFT_OUT * folds / samples))):
        # Runs are left out, since one person's photographs usually come together.
        is_out = np.arange(samples) * folds // samples == fold
        squares = left_out_scores(gram, is_out, _NEGLIGIBLE * np.trace(gram))[0][:, : len(gain)] ** 2
        gain[: squares.shape[1]] += squares.sum(axis=0)
        gain -= _REAL_SHARE * len(squares)
    return int(np.cumsum(gain).argmax()) + 1


def _rule(n_components: float | None) -> float | Callable[[Floats], int]:
    """How PCA is to choose its count."""
    if n_components is None:
        return _cross_validated_count
    if isinstance(n_components, float | np.floating):
        return n_components
    count = as_count("n_components", n_components)
    return lambda gram: min(count, int((np.linalg.eigvalsh(gram) > _NEGLIGIBLE * np.trace(gram)).sum()))
