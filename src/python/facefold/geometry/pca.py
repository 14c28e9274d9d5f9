"""Principal components of data too wide to copy: it is read a block of columns at a time."""

import math
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from facefold import _core
from facefold._core.checks import (
    Floats,
    Mask,
    Seed,
    as_count,
    as_floats,
    as_number,
    as_rng,
    sealed,
    well_laid_out,
)

# Called once for each pass over the data, it yields the (samples, some columns) blocks from left to right.
Blocks: TypeAlias = Callable[[], Iterator[NDArray[Any]]]

BLOCK_VALUES = 1 << 20
# Squaring the data in the Gram matrix leaves this share of the largest variance as rounding error.
_GRAM_ROUNDING = 1e-13


def column_blocks(data: NDArray[Any]) -> Blocks:
    """A (samples, d) array of any number type, as blocks."""
    step = max(BLOCK_VALUES // len(data), 1)
    return lambda: (data[:, start : start + step] for start in range(0, data.shape[1], step))


def combine(name: str, weights: ArrayLike, modes: Floats) -> Floats:
    """Sums of modes (n, ...) by weights (..., n), in the modes' own type so that they are never converted."""
    factors = as_floats(name, weights, (..., len(modes)), dtype=modes.dtype)
    batch, item = factors.shape[:-1], modes.shape[1:]
    rows = modes.reshape(len(modes), math.prod(item))
    if batch:
        return (factors.reshape(math.prod(batch), len(rows)) @ rows).reshape(batch + item)
    # BLAS's threads would spin long after so short a job, on the cores that the next kernel needs.
    sums = _core.fitting.weighted_sum(well_laid_out(factors, rows.dtype), well_laid_out(rows, rows.dtype))
    return sums.reshape(item)


def count_components(n_components: float | None, variances: Floats) -> int:
    """How many components are meant by a count, a share of the variance, or None for all."""
    if n_components is None:
        return len(variances)
    if isinstance(n_components, float | np.floating) and 0 < n_components <= 1:
        explained = np.cumsum(variances, dtype=np.float64)
        return int(np.searchsorted(explained, n_components * explained[-1])) + 1
    try:
        return as_count("n_components", n_components, 1, len(variances))
    except ValueError:
        raise ValueError(
            f"n_components must be a count from 1 to {len(variances)}, which is all that the data give, "
            f"or a share of the variance between 0 and 1, not {n_components!r}"
        ) from None


def random_coefficients(
    count: int, n_components: int, rng: Seed, distinctiveness: float | None = None
) -> Floats:
    """Standard Gaussian rows (count, n_components), or uniform ones on the sphere of that distinctiveness."""
    draws = as_rng(rng).standard_normal((as_count("count", count, 0), n_components))
    if distinctiveness is not None:
        radius = as_number("distinctiveness", distinctiveness, low=0) * np.sqrt(n_components)
        draws *= radius / np.linalg.norm(draws, axis=1, keepdims=True)
    return draws


def spectrum(gram: Floats, floor: float = 0.0) -> tuple[Floats, Floats]:
    """A Gram matrix's eigenvalues above ``floor`` and rounding error, largest first, and their vectors."""
    values, vectors = np.linalg.eigh(gram)
    kept = np.flatnonzero(values > max(floor, values[-1] * _GRAM_ROUNDING, 0))[::-1]
    values, vectors = values[kept], vectors[:, kept]
    # LAPACK's signs are arbitrary; these are the same everywhere.
    return values, vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(len(kept))])


def centred_gram(blocks: Blocks) -> tuple[Floats, Floats]:
    """The samples' mean, and their dot products about it."""
    means, gram = [], np.zeros(())
    for block in blocks():
        means.append(block.mean(axis=0, dtype=np.float64))
        centred = block - means[-1]
        gram = gram + centred @ centred.T
    return np.concatenate(means), gram


def squared_distances(gram: Floats) -> Floats:
    """Between every two samples, from their dot products."""
    squares: Floats = np.add.outer(gram.diagonal(), gram.diagonal()) - 2 * gram
    return squares


def left_out_scores(gram: Floats, is_out: Mask, floor: float = 0.0) -> tuple[Floats, Floats]:
    """Some samples' coefficients in the PCA of the others, and that PCA's variances, from the Gram matrix."""
    products = gram[:, ~is_out] - gram[np.ix_(~is_out, ~is_out)].mean(axis=0)
    products -= products.mean(axis=1, keepdims=True)
    values, vectors = spectrum(products[~is_out], floor)
    freedom = len(vectors) - 1
    return products[is_out] @ vectors * (np.sqrt(freedom) / values), values / freedom


def principal_components(
    blocks: Blocks,
    n_components: float | Callable[[Floats], int] | None,
    dtype: DTypeLike,
    precision: DTypeLike,
) -> tuple[Floats, Floats, Floats]:
    """The mean (d,), orthogonal modes (n, d) of one standard deviation, and the scores (samples, n).

    They are computed in float64, and the first two returned as ``dtype``. ``n_components`` may be a function
    that chooses the count from the `centred_gram`. Rounding error in ``precision`` is not a component.
    """
    mean, gram = centred_gram(blocks)
    samples = len(gram)
    rounding = np.spacing(np.ones((), precision)) * np.sqrt(np.mean(mean**2))
    # Twice the largest singular value of a matrix that holds nothing but such errors.
    floor = 2 * rounding * (np.sqrt(samples) + np.sqrt(len(mean)))
    values, vectors = spectrum(gram, floor**2)
    if not len(values):
        raise ValueError(f"the {samples} samples are all alike; at least two that differ are needed")
    variances = values / (samples - 1)
    count = count_components(n_components(gram) if callable(n_components) else n_components, variances)
    scores = vectors[:, :count] * np.sqrt(samples - 1)

    modes, start = np.empty((count, len(mean)), dtype), 0
    for block in blocks():
        columns = slice(start, start + block.shape[1])
        start = columns.stop
        modes[:, columns] = scores.T @ (block - mean[columns]) / (samples - 1)
    return sealed(mean.astype(dtype)), sealed(modes), scores
