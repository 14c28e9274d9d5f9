"""The shapes that a fit may take: the training shapes' modes, plus a Gaussian process of smooth bends."""

from typing import Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from facefold import _core
from facefold._core.checks import Floats, as_count, as_floats, as_indices, frozen
from facefold.appearance.landmark_checks import as_landmarks
from facefold.geometry.alignment import fit_similarity
from facefold.geometry.curves import gaussian_kernel
from facefold.geometry.pca import spectrum
from facefold.io.archive import Record

# Shift in x and y, growth and turn: they come before the modes in every update.
MOTIONS = _core.appearance.MOTIONS
Estimate: TypeAlias = _core.appearance.Estimate

_MAX_ANCHORS = 192
_MAX_MODES = 140
# Lengths are in units of the mean shape's root-mean-square radius.
# A smooth bend's reach, its share of the training shapes' variance, and its least size.
_BEND_LENGTH = 0.35
_BEND_SHARE = 0.025
_LEAST_BEND = 0.005
# How far an anchor carries the picture around it, and how loosely.
_FIELD_LENGTH = 0.35
_FIELD_SLACK = 0.03


class ShapePrior:
    """A centred mean (k, 2) of unit radius, and modes (n, 2 k) that are each one standard deviation long.

    ``anchors`` are the landmarks that are looked for; in a dense scheme the others follow them.
    """

    def __init__(self, mean: ArrayLike, modes: ArrayLike, anchors: ArrayLike) -> None:
        self.mean = frozen(as_landmarks("mean", mean))
        self.modes = frozen(as_floats("modes", modes, ("modes", self.mean.size), dtype=np.float64))
        self.anchors = frozen(as_indices("anchors", anchors, ("anchors",), len(self.mean)))
        as_count("the number of anchors", len(self.anchors), 1, _MAX_ANCHORS)
        self.anchor_points = points = self.mean[self.anchors]
        self.size = face_size(self.mean)
        # Gaussian process regression carries the anchors' moves to any point: weights (n, 2, anchors).
        kernel = gaussian_kernel(points, points, _FIELD_LENGTH) + _FIELD_SLACK * np.eye(len(points))
        self._field = self.at_anchors(self.modes).reshape(-1, len(points), 2).mT @ np.linalg.inv(kernel)
        parts = self.modes, np.vecdot(self.modes, self.modes), self._field
        self.core = _core.appearance.ShapePrior(self.mean, *(part.astype(np.float32) for part in parts))

    @classmethod
    def learn(cls, mean: Floats, shapes: Floats) -> Self:
        """From shapes (m, k, 2) in their photographs."""
        anchors = _farthest_point_sample(mean, _MAX_ANCHORS)
        offsets = np.array(
            [(fit_similarity(mean, shape).inverse()(shape) - mean).ravel() for shape in shapes]
        )
        # A few dozen faces do not span a new one, so every smooth bend is given a little variance.
        values, vectors = spectrum(gaussian_kernel(mean[anchors], mean[anchors], _BEND_LENGTH), 1e-3)
        bends = (gaussian_kernel(mean, mean[anchors], _BEND_LENGTH) @ vectors / np.sqrt(values)).T
        spread = np.sqrt(max(_BEND_SHARE * np.mean(offsets**2), _LEAST_BEND**2))
        factor = np.vstack([offsets / np.sqrt(len(offsets)), spread * np.kron(bends, np.eye(2))])
        motions = motion_modes(mean)
        factor -= factor @ motions.T @ motions / len(mean)
        _, vectors = spectrum(factor @ factor.T)
        return cls(mean, vectors[:, :_MAX_MODES].T @ factor, anchors)

    def at_anchors(self, modes: Floats) -> Floats:
        """Rows (n, 2 k) over all landmarks, cut down to the anchors."""
        return modes.reshape(len(modes), -1, 2)[:, self.anchors].reshape(len(modes), -1)

    def field(self, points: Floats) -> Floats:
        """How each mode moves any points (p, 2), as (n, 2 p): smoothly, and less far from the anchors."""
        moves = self._field @ gaussian_kernel(self.anchor_points, points, _FIELD_LENGTH)
        return moves.mT.reshape(len(self.modes), -1)

    def nearness(self, places: Floats, axis: int) -> NDArray[np.float32]:
        """The factor (places, anchors) of `field`'s kernel along one axis."""
        kernel = gaussian_kernel(places[:, None], self.anchor_points[:, [axis]], _FIELD_LENGTH)
        return kernel.astype(np.float32)

    def to_record(self) -> Record:
        """The arguments that make this prior."""
        return {"mean": self.mean, "modes": self.modes, "anchors": self.anchors}


def face_size(points: Floats) -> float:
    """The side of the square as large as the points' box, or for a narrow box most of its length."""
    sides = np.ptp(points, axis=0)
    return float(max(np.sqrt(sides.prod()), sides.max() / 1.5))


def motion_modes(points: Floats) -> Floats:
    """How the motions move points (p, 2), to first order, as (MOTIONS, 2 p)."""
    ones = np.ones_like(points)
    return np.array([ones * (1, 0), ones * (0, 1), points, points[:, ::-1] * (-1, 1)]).reshape(MOTIONS, -1)


def _farthest_point_sample(points: Floats, count: int) -> list[int]:
    """Up to ``count`` of the points, each in turn the farthest from those before."""
    chosen, distances = [0], np.full(len(points), np.inf)
    while len(chosen) < count:
        distances = np.minimum(distances, np.square(points - points[chosen[-1]]).sum(axis=1))
        if not distances.any():
            break
        chosen.append(int(distances.argmax()))
    return sorted(chosen)
