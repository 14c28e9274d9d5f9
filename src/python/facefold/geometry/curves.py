"""Smooth functions to sculpt and blend with: splines, distances to polylines, and falloffs from 1 to 0."""

import numpy as np
from numpy.typing import ArrayLike

from facefold._core.checks import Floats

# Past this a Gaussian is nothing, and would only bring slow subnormal numbers.
_MAX_EXPONENT = 50


def spline(knots: ArrayLike, values: ArrayLike, at: ArrayLike) -> Floats:
    """The natural cubic spline through values (k, ...) at rising knots (k,), level beyond its ends."""
    # In its kernel form, a line plus a sum of cubed distances. Importing SciPy's would slow every command.
    known = np.asarray(knots, float)

    def basis(places: Floats) -> Floats:
        x, centres = (np.interp(each, known[[0, -1]], [-1, 1])[..., None] for each in (places, known))
        return np.concatenate([np.abs(x - centres[:, 0]) ** 3, np.ones_like(x), x], axis=-1)

    at_knots = basis(known)
    system = np.vstack([at_knots, np.pad(at_knots[:, -2:].T, ((0, 0), (0, 2)))])
    weights = basis(np.asarray(at, float)) @ np.linalg.inv(system)[:, :-2]
    return np.tensordot(weights, np.asarray(values, float), 1)


def curve_through(points: ArrayLike, at: ArrayLike) -> Floats:
    """The heights of the spline through points (x, y), in rising x."""
    x, y = np.asarray(points, float).T[:2]
    return spline(x, y, at)


def distance_to_line(points: Floats, corners: ArrayLike) -> Floats:
    """How far points (..., d) are from the line through corners (k, d)."""
    line = np.asarray(corners, float)
    steps, offsets = np.diff(line, axis=0), points[..., None, :] - line[:-1]
    along = np.clip(np.einsum("...kd,kd->...k", offsets, steps) / (steps * steps).sum(axis=1), 0, 1)
    offsets -= along[..., None] * steps
    distance: Floats = np.sqrt(np.einsum("...d,...d->...", offsets, offsets).min(axis=-1))
    return distance


def signed_distance(points: Floats, corners: ArrayLike) -> Floats:
    """How far points (..., 2) are above the line through corners (k, 2) in rising x; negative below it."""
    side = np.sign(points[..., 1] - np.interp(points[..., 0], *np.transpose(corners)))
    distance: Floats = side * distance_to_line(points, corners)
    return distance


def smoothstep(values: ArrayLike, start: ArrayLike, end: ArrayLike) -> Floats:
    """A cubic step from 0 at ``start`` to 1 at ``end``, which may be the lower of the two."""
    offsets = np.subtract(values, start) + 0.0
    # In place from here on, since a picture's temporaries cost more to allocate than to fill.
    share = np.asarray(np.divide(offsets, np.subtract(end, start), dtype=offsets.dtype))
    step: Floats = share.clip(0, 1, out=share) * -2
    step += 3
    step *= np.square(share, out=share)
    return step


def logistic(logits: Floats) -> Floats:
    """Probabilities from log odds. SciPy's ``expit`` is slow to import."""
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2))


def gaussian(values: ArrayLike, centre: ArrayLike, radius: ArrayLike) -> Floats:
    """1 at the centre and 1/e at the radius."""
    return np.exp(-np.minimum(np.square(np.subtract(values, centre) / radius), _MAX_EXPONENT))


def blob(points: Floats, centre: ArrayLike, radii: ArrayLike) -> Floats:
    """A `gaussian` over the last axis of the points."""
    offsets = np.subtract(points, centre) / np.asarray(radii)
    return gaussian(np.sqrt(np.einsum("...d,...d->...", offsets, offsets)), 0, 1)


def gaussian_kernel(points: Floats, others: Floats, length: float) -> Floats:
    """The Gaussian kernel (p, q) between two sets of points."""
    from scipy.spatial.distance import cdist

    return np.asarray(np.exp(cdist(points, others, "sqeuclidean") / (-2 * length**2)))
