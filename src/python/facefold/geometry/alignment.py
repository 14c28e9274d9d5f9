"""Procrustes alignment, which never mirrors; symmetric correspondences; and simple measures of points."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from facefold._core.checks import Floats

# A head is within this factor of the mean's size, which tells the unit of its file: metric, or else inches.
_SIZE_RANGE = 1.8
_UNITS = np.outer([1, 1 / 2.54], 10.0 ** np.arange(-6, 7)).ravel()
_MAX_ROUNDS = 50
_SETTLED = 1e-9
# Rotations 45 degrees apart are this far apart as matrices.
_SAME_WAY_UP = 1.08


@dataclass(frozen=True, eq=False)
class Similarity:
    """The motion ``scale * rotation @ point + translation``. Call it on points (..., d)."""

    scale: float
    rotation: Floats
    translation: Floats

    @classmethod
    def identity(cls, dimensions: int) -> Self:
        """The motion that leaves points where they are."""
        return cls(1.0, np.eye(dimensions), np.zeros(dimensions))

    def __call__(self, points: ArrayLike) -> Floats:
        moved: Floats = np.asarray(points) @ (self.scale * self.rotation.T) + self.translation
        return moved

    def __matmul__(self, first: "Similarity") -> "Similarity":
        """The motion that applies ``first`` and then this one."""
        return Similarity(self.scale * first.scale, self.rotation @ first.rotation, self(first.translation))

    def inverse(self) -> "Similarity":
        """The motion that undoes this one."""
        return Similarity(1 / self.scale, self.rotation.T, self.translation @ self.rotation / -self.scale)


def nearest_orthogonal(matrix: Floats, *, proper: bool = True) -> Floats:
    """The orthogonal matrix nearest to ``matrix``; a rotation, unless ``proper`` is false."""
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    if proper and np.linalg.det(left @ right) < 0:
        left[:, -1] *= -1
    nearest: Floats = left @ right
    return nearest


def fit_similarity(
    source: Floats, target: Floats, weights: Floats | None = None, *, scale: bool = True
) -> Similarity:
    """The least-squares motion of ``source`` (k, d) onto ``target``; a rigid one unless ``scale``."""
    shares = np.full(len(source), 1 / len(source)) if weights is None else weights / weights.sum()
    source_centre, centred = _centred(source, shares)
    target_centre, aim = _centred(target, shares)
    weighted = centred * shares
    covariance = aim @ weighted.T
    rotation = nearest_orthogonal(covariance)
    factor = 1.0
    if scale:
        spread, agreement = np.vdot(weighted, centred), np.vdot(rotation, covariance)
        if not (spread > 0 and agreement > 0):
            raise ValueError("points that all coincide cannot be aligned")
        factor = float(agreement / spread)
    return Similarity(factor, rotation, target_centre - factor * rotation @ source_centre)


def _centred(points: Floats, shares: Floats) -> tuple[Floats, Floats]:
    """The points' centre (d,), and their offsets from it as (d, k): NumPy is slow along short rows."""
    axes = np.array(points.T, np.float64, order="C")
    centre = axes @ shares
    axes -= centre[:, None]
    return centre, axes


def small_motions(points: Floats, shift: float = 1) -> Floats:
    """How points (k, 3) move (7, k, 3) under a small turn and a shift on each axis, and under growth."""
    axes = np.eye(3)[:, None]
    turns = np.cross(axes, points)
    return np.concatenate([turns, np.broadcast_to(shift * axes, turns.shape), points[None]])


def size_of(points: Floats) -> float:
    """The root-mean-square distance of points (k, d) from their centre."""
    offsets = _centred(points, np.full(len(points), 1 / len(points)))[1]
    return math.sqrt(np.vdot(offsets, offsets) / len(points))


def procrustes_distance(source: Floats, target: Floats) -> float:
    """What the best similarity leaves, over the target's size: 0 for one shape, and 1 for unrelated ones."""
    return size_of(fit_similarity(source, target)(source) - target) / (size_of(target) or 1)


def dimensions_spanned(points: Floats) -> int:
    """0 if points (k, d) coincide, 1 if they lie on a line, and so on, to within rounding."""
    offsets = points - points[0]
    spreads = np.linalg.eigvalsh(offsets.T @ offsets).tolist()
    return sum(spread > 1e-10 * spreads[-1] for spread in spreads)


def unit_rows(rows: Floats) -> Floats:
    """The rows (k, d) at unit length, in float64; a zero row stays zero."""
    wide = rows.astype(np.float64, copy=False)
    unit: Floats = wide / np.sqrt(np.maximum(np.einsum("kd,kd->k", wide, wide), 1e-300))[:, None]
    return unit


def true_size(scale: float) -> float:
    """The part of a scale from a model to a file that is no change of unit, or 1 if the unit is arbitrary."""
    sizes = scale / _UNITS
    return float(next(iter(sizes[np.abs(np.log(sizes)) < np.log(_SIZE_RANGE)]), 1))


def at_true_size(shape: Floats, mean: Floats, scale: float) -> Floats:
    """A shape in a model's frame, grown about the mean's centre by the `true_size` of its scale."""
    centre = mean.mean(axis=0)
    return np.asarray(centre + true_size(scale) * (shape - centre))


def align_all(shapes: Sequence[Floats] | Floats, *, scale: bool) -> tuple[Floats, list[Similarity]]:
    """Generalised Procrustes: the shapes' mean, and the motion that takes each shape onto it.

    The mean has the shapes' average position and size, and the orientation that most of them have.
    """
    size = np.mean([size_of(shape) for shape in shapes]) if scale else None

    def onto(reference: Floats) -> tuple[Floats, list[Similarity]]:
        motions = [fit_similarity(shape, reference, scale=scale) for shape in shapes]
        total = np.zeros(reference.shape)
        for motion, shape in zip(motions, shapes, strict=True):
            total += motion(shape)
        return total / len(shapes), motions

    mean: Floats = np.asarray(shapes[0], np.float64)
    for _ in range(_MAX_ROUNDS):
        previous = mean
        mean, motions = onto(previous)
        if size:
            mean = (mean - mean.mean(axis=0)) * (size / size_of(mean))
        if size_of(mean - previous) <= _SETTLED * size_of(mean):
            break

    turn = _usual_rotation(np.array([motion.rotation.T for motion in motions]))
    centre = np.mean([np.einsum("kd->d", shape, dtype=np.float64) / len(shape) for shape in shapes], axis=0)
    return onto((mean - mean.mean(axis=0)) @ turn.T + centre)


def _usual_rotation(rotations: Floats) -> Floats:
    """The mean of the rotations (n, d, d) near their median, so that a few lying down do not tilt it."""
    distances = np.linalg.norm(rotations - np.median(rotations, axis=0), axis=(1, 2))
    return nearest_orthogonal(rotations[distances <= max(np.median(distances), _SAME_WAY_UP)].sum(axis=0))


def reflected(points: Floats) -> Floats:
    """Points (k, d) reflected from left to right about their centre."""
    mirrored = points.astype(np.float64)
    mirrored[:, 0] = 2 * mirrored[:, 0].mean() - mirrored[:, 0]
    return mirrored


def symmetric_partners(points: Floats) -> tuple[NDArray[np.intp], Floats]:
    """Each point's partner in an upright shape (k, d), and how far its reflection falls from that partner.

    A point on the midline is its own partner. Every point gets one; the distance tells whether it is true.
    """
    return best_matching(reflected(points), points)


def best_matching(points: Floats, others: Floats) -> tuple[NDArray[np.intp], Floats]:
    """Each point's match and distance in the linear assignment of least squares, which takes cubic time."""
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist

    squares = cdist(points, others, "sqeuclidean")
    own, matches = linear_sum_assignment(squares)
    return matches, np.sqrt(squares[own, matches])
