"""The yaw of a face, from its landmarks: generalised least squares, with covariance tapering."""

from functools import lru_cache

import numpy as np

from facefold._core.checks import Floats

from .atlas import Atlas

_STEPS = 4
# In degrees: the turn either way over which the mean shape's motion is measured,
_NUDGE = 2.0
# how far an estimate may go from its view, if the next view is nearer than that,
_LEAST_RANGE = 10.0
# and how far apart the views are whose shapes are pooled.
_POOLED = 20.0
# A few people do not show all the ways in which faces vary. So parts of a face this share of its height apart
# may also vary on their own, with this share of the variance,
_RADIUS = 0.3
_LOCAL = 0.5
# and each landmark may be out by this share of their mean variance.
_NOISE = 0.05
# Position, size and tilt say nothing of yaw, so they may vary this many times as much.
_FREE = 1e3
_KEPT_VIEWS = 32


class YawEstimator:
    """Finds the yaw whose mean shape leaves a residual most like a person's own."""

    def __init__(self, atlas: Atlas) -> None:
        self.atlas = atlas
        self._unit_means = [_unit(view.mean_shape) for view in atlas.views]
        self._cholesky = lru_cache(_KEPT_VIEWS)(self._factor_covariance)

    def nearest_view(self, landmarks: Floats) -> int:
        """The view, of those with so many landmarks, whose mean shape is most like them."""
        views, shape = self.atlas.views_with(len(landmarks)), _unit(landmarks)
        return max(views, key=lambda index: abs(np.vdot(self._unit_means[index], shape)))

    def __call__(self, landmarks: Floats) -> float:
        atlas, index, shape = self.atlas, self.nearest_view(landmarks), _unit(landmarks)
        yaw, views = float(atlas.yaws[index]), atlas.views_with(len(landmarks))
        for _ in range(_STEPS):
            around, own = atlas.yaws[max(index - 1, 0) : index + 2], atlas.yaws[index]
            low, high = min(around[0], own - _LEAST_RANGE), max(around[-1], own + _LEAST_RANGE)
            yaw = atlas.within_views(min(max(yaw + self._turn(shape, index, yaw), low), high))
            index = next((i for i in atlas.neighbours(yaw) if i in views), index)
        return yaw

    def _turn(self, shape: Floats, index: int, yaw: float) -> float:
        """How many degrees a unit shape is turned from a view's mean shape at a yaw."""
        from scipy.linalg import cho_solve

        before, after = (self.atlas.within_views(yaw + side * _NUDGE) for side in (-1, 1))
        mean, start, end = (_unit(self.atlas.face(index, at)[0]) for at in (yaw, before, after))
        slope = (_offset(end, mean) - _offset(start, mean)) / (after - before)
        weighted = cho_solve((self._cholesky(index), True), slope, check_finite=False)
        return float(weighted @ _offset(shape, mean) / (weighted @ slope + 1e-30))

    def _factor_covariance(self, index: int) -> Floats:
        """The Cholesky factor of the covariance, but for a scale, of people's shapes around a view."""
        atlas, mean = self.atlas, self.atlas.views[index].mean_shape
        near = [i for i in atlas.views_with(len(mean)) if abs(atlas.yaws[i] - atlas.yaws[index]) <= _POOLED]
        offsets = [atlas.views[i].shapes * atlas.chart(i).scale for i in near]
        shapes = np.vstack(offsets).reshape(-1, mean.size)
        unit = self._unit_means[index]
        places = np.repeat(unit, 2) / (_RADIUS * np.ptp(unit.imag))
        covariance = shapes.T @ shapes * (1 + _LOCAL * np.exp(-(np.abs(places[:, None] - places) ** 2)))

        shift = np.full_like(unit, len(unit) ** -0.5)
        motions = np.array([unit, 1j * unit, shift, 1j * shift]).view(np.float64)
        variance = covariance.trace() / mean.size + 1e-30
        return np.linalg.cholesky(
            covariance + variance * (_NOISE * np.eye(mean.size) + _FREE * motions.T @ motions)
        )


def _unit(points: Floats) -> Floats:
    """Points as complex numbers, centred and of unit length."""
    numbers = points @ np.array([1, 1j])
    numbers -= numbers.mean()
    return np.asarray(numbers / np.linalg.norm(numbers))


def _offset(shape: Floats, mean: Floats) -> Floats:
    """How a unit shape differs from another once laid on it, as x, y, x, y and so on."""
    return np.asarray(shape / np.vdot(mean, shape) - mean).view(np.float64)
