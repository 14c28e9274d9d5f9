"""Smooth deformations of one mesh: a Gaussian process morphable model (Lüthi et al., 2018).

The kernel is Matérn's of order 3/2, alike along each axis, and its leading eigenfunctions are found by
Nyström's method. So time and memory are linear in the number of vertices.
"""

import numpy as np

from facefold._core.checks import Floats, as_count, as_number
from facefold.geometry.alignment import size_of
from facefold.geometry.pca import BLOCK_VALUES, spectrum
from facefold.geometry.surface import draw_evenly

_CENTRES_PER_FUNCTION, _FEWEST_CENTRES = 4, 400


def smooth_modes(vertices: Floats, n_components: int, extent: float, deviation: float) -> Floats:
    """At most this many modes (n, vertices, d), broadest first. Lengths are shares of the mesh's size."""
    count, dimensions = vertices.shape
    functions = -(-as_count("n_components", n_components, 1, 3000) // dimensions)
    if not (size := size_of(vertices) if count else 0):
        raise ValueError("vertices is empty, or they all coincide; a template needs a shape")
    if min(as_number("extent", extent), as_number("deviation", deviation)) <= 0:
        raise ValueError(f"extent and deviation must be positive, not {extent} and {deviation}")
    points = (vertices - vertices.mean(axis=0, dtype=np.float64)) / (extent * size)
    drawn = draw_evenly(np.ones(count), max(_CENTRES_PER_FUNCTION * functions, _FEWEST_CENTRES))
    centres = points[np.unique(drawn)]

    # A translation is the pose's work, so the kernel is centred.
    centring = np.eye(len(centres)) - 1 / len(centres)
    values, vectors = spectrum(centring @ _matern(centres, centres) @ centring)
    weights = (vectors / np.sqrt(values))[:, :functions]
    blocks = np.array_split(points, count * len(centres) // BLOCK_VALUES + 1)
    fields = np.vstack([_matern(block, centres) @ weights for block in blocks])
    fields = deviation * size * (fields - fields.mean(axis=0))

    modes = np.zeros((fields.shape[1], dimensions, count, dimensions), vertices.dtype)
    for axis in range(dimensions):
        modes[:, axis, :, axis] = fields.T
    return modes.reshape(-1, count, dimensions)[:n_components]


def are_generic(modes: Floats) -> bool:
    """Whether modes are such as `smooth_modes` makes, each along one axis, and so learnt from nothing."""
    return all(sum(axis.any() for axis in mode.T) <= 1 for mode in modes)


def _matern(first: Floats, second: Floats) -> Floats:
    squares = np.vecdot(first, first)[:, None] + np.vecdot(second, second) - 2 * first @ second.T
    distances = np.sqrt(3 * squares.clip(0))
    covariance: Floats = (1 + distances) * np.exp(-distances)
    return covariance
