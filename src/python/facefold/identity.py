"""Faces as directions, after Patel and Smith.

A face is a vector of coefficients in standard deviations, on the last axis, from a model of meshes or
of photographs. Its direction is its identity and its length is its distinctiveness. Blending straight
through the space shortens it, which makes a bland face; these operations keep to the sphere.
"""

import numpy as np
from numpy.typing import ArrayLike

# Through the package, so that Numba loads only when ff.sphere is used.
import facefold as ff
from facefold._core.checks import Floats, as_floats, as_weights


def morph(a: ArrayLike, b: ArrayLike, t: ArrayLike, via: ArrayLike | None = None) -> Floats:
    """The face a fraction ``t`` of the way from ``a`` to ``b``, in equal steps of angle and of length.

    Parameters
    ----------
    a, b : (..., n) arrays
        They come back exactly at 0 and 1.
    t : number or array
        An array adds its axes in front.
    via : (..., n) array, optional
        An identity to pass through. A morph to the antiface needs one.

    Examples
    --------
    >>> morph([2, 0], [0, 2], 0.5).round(3).tolist()
    [1.414, 1.414]
    """
    start = _as_faces("a", a)
    start, end = np.broadcast_arrays(start, as_floats("b", b, (..., start.shape[-1])))
    leaving, start_length = _split(start)
    arriving, end_length = _split(end)
    # The mean face has no direction, so it takes that of the other end, or any if both are the mean.
    leaving = np.where(start_length > 0, leaving, arriving)
    arriving = np.where(end_length > 0, arriving, leaving)
    if via is not None:
        via, via_length = _split(as_floats("via", via, (..., start.shape[-1])))
        if not via_length.all():
            raise ValueError("via is the mean face, which has no direction to pass through")

    directions = ff.sphere.geodesic(leaving, arriving, t, via)
    fractions = as_floats("t", t, (...,), dtype=np.float64)
    fractions = fractions.reshape(fractions.shape + (1,) * (directions.ndim - fractions.ndim))
    faces = directions * ((1 - fractions) * start_length + fractions * end_length)
    exact = np.where(fractions == 0, start, np.where(fractions == 1, end, faces))
    return exact.astype(np.result_type(start, end))


def average(faces: ArrayLike, weights: ArrayLike | None = None) -> Floats:
    """The Karcher mean of the directions of faces (..., m, n), at their mean length.

    ``weights`` (..., m) are not negative; only their ratios matter.
    """
    group = as_floats("faces", faces, (..., "faces", "n"))
    if not group.size:
        raise ValueError(f"faces has shape {group.shape}; an average needs at least one face")
    shares = as_weights(weights, group.shape[:-1])
    directions, lengths = _split(group)
    length = (shares[..., None] * lengths).sum(axis=-2)
    # The mean face has no direction to vote for, unless there is nothing else.
    votes = np.where(length > 0, shares * (lengths[..., 0] > 0), shares)
    averages: Floats = (ff.sphere.mean(directions, votes) * length).astype(group.dtype)
    return averages


def antiface(face: ArrayLike) -> Floats:
    """The face that departs from the mean in every opposite way."""
    return -_as_faces("face", face)


def caricature(face: ArrayLike, factor: ArrayLike) -> Floats:
    """The same identity, ``factor`` times as distinctive. An array of factors adds its axes in front."""
    faces = _as_faces("face", face)
    return np.multiply.outer(as_floats("factor", factor, (...,), dtype=faces.dtype), faces)


def distinctiveness(face: ArrayLike) -> Floats:
    """The length over the square root of the dimension: 0 for the mean face, about 1 for a real one."""
    faces = _as_faces("face", face)
    ratio: Floats = np.sqrt(np.mean(np.square(faces), axis=-1))
    return ratio


def angle(a: ArrayLike, b: ArrayLike) -> Floats:
    """The angle in degrees between the identities of faces (..., n)."""
    first, first_length = _split(_as_faces("a", a))
    second, second_length = _split(_as_faces("b", b))
    if not (first_length.all() and second_length.all()):
        raise ValueError("the mean face has no direction, so it makes no angle with another")
    return np.degrees(ff.sphere.distance(first, second))


def _as_faces(name: str, value: ArrayLike) -> Floats:
    faces = as_floats(name, value, (..., "n"))
    if not faces.shape[-1]:
        raise ValueError(f"{name} has shape {faces.shape}; a face needs at least one coefficient")
    return faces


def _split(faces: Floats) -> tuple[Floats, Floats]:
    """Directions (..., n) and lengths (..., 1). The mean face is given the first axis."""
    lengths = np.linalg.norm(faces.astype(np.float64), axis=-1, keepdims=True)
    first_axis = np.eye(1, faces.shape[-1])[0]
    directions = np.where(lengths > 0, faces / np.where(lengths > 0, lengths, 1), first_axis)
    return directions.astype(faces.dtype), lengths
