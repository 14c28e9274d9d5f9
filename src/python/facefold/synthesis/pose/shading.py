"""The yaw of a face, from its shading.

To landmarks a deep nose and a turn look alike, but the light on each patch of skin tells them apart.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from facefold._core.checks import Floats, Image
from facefold.geometry.regression import solve_ridge
from facefold.warping import PiecewiseAffine
from facefold.warping.filters import read_maps

from .atlas import Atlas
from .backdrop import color_ahead
from .meshes import same_scheme
from .patches import Patches
from .view_model import ViewModel, grey, log_levels

# In degrees. Shading changes in proportion to a turn of up to this much,
_REACH = 15.0
# and its slope is learnt from the views nearest to these turns.
_TURNS = (-4.0, -2.0, 2.0, 4.0)
# An unknown light gives a large correction on which patches disagree: the two multiply to more than this.
_MOST_DOUBT = 25.0
# Half of a correction is taken when its patches disagree by this much.
_HALVING_SPREAD = 8.0
_KEPT_GAUGES = 16
# Patches along the frame's longer side, and frequencies along a patch's.
_ACROSS, _FREQUENCIES = 20, 8
# They are this many of the view's pixels inside its outline.
_RIM = 1.0
# The ridge, as a share of a patch's variance, and the share of the median patch's that is added to that.
_PENALTY = 0.005
_FLOOR = 0.01
# A patch's misfit is taken with this share of the median's, so that no chance agreement decides.
_DOUBT = 0.5
# Any face has this share of the mean face's contrast.
_LEAST_FACE = 0.1


class Estimate(NamedTuple):
    """A yaw, and the standard deviation of the patches' own answers."""

    yaw: float
    spread: float


class ShadingCorrection:
    """Corrects a rough yaw where the trained views are close together. Each is learnt when first needed."""

    def __init__(self, atlas: Atlas) -> None:
        self._atlas, self._gauge = atlas, lru_cache(_KEPT_GAUGES)(self._learn)

    def __call__(self, image: Image, landmarks: Floats, rough: float) -> float:
        gauge = self._gauge_near(rough, landmarks)
        if not (estimate := gauge(image, landmarks) if gauge else None):
            return rough
        if (nearer := self._gauge_near(estimate.yaw, landmarks)) and nearer is not gauge:
            estimate = nearer(image, landmarks) or estimate
        if abs(estimate.yaw - rough) * estimate.spread > _MOST_DOUBT:
            return rough
        trust = 1 / (1 + (estimate.spread / _HALVING_SPREAD) ** 2)
        return self._atlas.within_views(rough + trust * (estimate.yaw - rough))

    def _gauge_near(self, yaw: float, landmarks: Floats) -> "_Gauge | None":
        index = self._atlas.nearest(self._atlas.views_with(len(landmarks)), yaw)
        return self._gauge(index) if abs(self._atlas.yaws[index] - yaw) <= _REACH else None

    def _learn(self, index: int) -> "_Gauge | None":
        views, view = self._atlas.views, self._atlas.views[index]
        near = [
            i
            for i, other in enumerate(views)
            if 0 < abs(other.yaw - view.yaw) <= _REACH and same_scheme(other.mean_shape, view.mean_shape)
        ]
        beside = {self._atlas.nearest(near, view.yaw + turn) for turn in _TURNS if near}
        return _Gauge(view, [views[i] for i in sorted(beside)]) if beside else None


class _Gauge:
    """Generalised least squares in each patch of a view, learnt from it and from views ``beside`` it.

    A few people show how a patch varies, though not how a whole face does.
    """

    def __init__(self, view: ViewModel, beside: Sequence[ViewModel]) -> None:
        self._view, self._patches = view, Patches(view.inside(_RIM), _ACROSS, _FREQUENCIES)

        views = view, *beside
        features = [self._features(other, other.faces()) for other in views]
        means = [people.mean(axis=2, keepdims=True) for people in features]
        slope = np.dstack(means) @ _slope_weights([other.yaw - view.yaw for other in views])[:, None]
        residuals = np.dstack([people - mean for people, mean in zip(features, means, strict=True)])
        self._mean, self._precision = means[0], _precision(residuals)
        self._weighted_slope = self._precision @ slope
        self._information = _dot(self._weighted_slope, slope) + 1e-20

    def __call__(self, image: Image, landmarks: Floats) -> Estimate | None:
        """The yaw of a photograph, if it shows a face. A patch counts for less the more unusual it is."""
        view = self._view
        texture = view.measure(image, landmarks, color_ahead(image, landmarks, view.yaw)).texture
        features = self._features(view, view.frame.spread(grey(texture)))
        if np.vdot(features, self._mean) < _LEAST_FACE * np.vdot(self._mean, self._mean):
            return None
        offsets = features - self._mean
        evidence = _dot(self._weighted_slope, offsets)
        misfit = (_dot(self._precision @ offsets, offsets) - evidence**2 / self._information).clip(0)
        weights = self._information / (misfit + _DOUBT * np.median(misfit) + 1e-12)
        turns = evidence / self._information
        turn = np.average(turns, weights=weights)
        spread = np.sqrt(np.average((turns - turn) ** 2, weights=weights))
        return Estimate(view.yaw + float(turn), float(spread))

    def _features(self, view: ViewModel, greys: Floats) -> Floats:
        """Pictures (height, width, m) of a view's frame as the contrast (patches, patterns, m) of patches."""
        mesh = PiecewiseAffine(self._view.mean_shape, self._view.frame.shape, self._view.frame.triangles)
        return self._patches.analyse(log_levels(read_maps(greys, mesh.interpolate(view.mean_shape))))


def _slope_weights(turns: Sequence[float]) -> Floats:
    """Weights on values at these turns that give the slope, at no turn, of the parabola that fits them."""
    return np.asarray(np.linalg.pinv(np.vander(turns, min(len(turns), 3), increasing=True))[1], np.float32)


def _precision(residuals: Floats) -> Floats:
    """The regularised inverse covariance of each patch's residuals (patches, patterns, m)."""
    _, patterns, count = residuals.shape
    covariance = residuals @ residuals.swapaxes(1, 2) / count
    variance = np.einsum("pxx->p", covariance) / patterns
    penalty = _PENALTY * (variance + _FLOOR * np.median(variance)) + 1e-9
    return solve_ridge(covariance, penalty)


def _dot(first: Floats, second: Floats) -> Floats:
    return np.asarray((first * second).sum(axis=(1, 2)), np.float64)
