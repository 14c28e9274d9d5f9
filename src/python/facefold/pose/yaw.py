"""The yaw of a face, from its landmarks and then its shading."""

from functools import cache, lru_cache

import numpy as np

from .._checks import Floats, Image
from .atlas import Atlas
from .gauge import YawGauge
from .meshes import same_scheme

_STEPS = 4
# People's shapes are pooled over views this many degrees apart.
_POOLED = 20.0
# What landmarks are out by in any direction, as a share of their mean variance between people.
_NOISE = 0.3
# Shading changes in proportion to a turn of up to this many degrees.
_REACH = 15.0
# Gauges are made at, and learnt from, views about this many degrees apart.
_SPACING = 6.0
_KEPT_GAUGES = 32
# Patches that differ by more degrees than these, from the landmarks or each other, are in an unknown light.
_MOST_CORRECTION = 7.0
_MOST_SPREAD = 5.0


class YawEstimator:
    """Generalised least squares: the yaw whose mean shape leaves a residual most like a person's own."""

    def __init__(self, atlas: Atlas) -> None:
        self._atlas = atlas
        self._candidates = cache(self._mean_shapes)
        self._variation = cache(self._pooled_variation)
        self._gauge = lru_cache(_KEPT_GAUGES)(self._learn_gauge)

    def nearest_view(self, landmarks: Floats) -> int:
        """The view, of those with so many landmarks, whose mean shape is most like them."""
        indices, means = self._candidates(len(landmarks))
        return indices[int(np.abs(means.conj() @ _unit(landmarks)).argmax())]

    def __call__(self, landmarks: Floats, image: Image | None = None) -> float:
        """The yaw of a face. Its image is of use where the trained views are close together."""
        yaws, (indices, _) = self._atlas.yaws, self._candidates(len(landmarks))
        yaw = rough = self._from_landmarks(landmarks)
        spread = 0.0
        # The second gauge is the one nearest to the first one's answer.
        for _ in range(2):
            index = self._nearest(indices, _SPACING * round(yaw / _SPACING))
            if image is not None and abs(yaws[index] - yaw) <= _REACH and (gauge := self._gauge(index)):
                yaw, spread = gauge(image, landmarks)
                yaw = float(np.clip(yaw, yaws[0], yaws[-1]))
        return yaw if spread <= _MOST_SPREAD and abs(yaw - rough) <= _MOST_CORRECTION else rough

    def _nearest(self, indices: list[int], yaw: float) -> int:
        return indices[int(np.abs(self._atlas.yaws[indices] - yaw).argmin())]

    def _learn_gauge(self, index: int) -> YawGauge | None:
        views, view = self._atlas.views, self._atlas.views[index]
        near = [
            i
            for i, other in enumerate(views)
            if abs(other.yaw - view.yaw) <= _REACH and same_scheme(other.mean_shape, view.mean_shape)
        ]
        chosen = sorted({self._nearest(near, view.yaw + step * _SPACING) for step in range(-2, 3)})
        return YawGauge(view, [views[i] for i in chosen]) if len(chosen) > 1 else None

    def _from_landmarks(self, landmarks: Floats) -> float:
        atlas, index = self._atlas, self.nearest_view(landmarks)
        indices, _ = self._candidates(len(landmarks))
        yaw, found = float(atlas.yaws[index]), _unit(landmarks)
        for _ in range(_STEPS):
            low, high = atlas.yaws[max(index - 1, 0)], atlas.yaws[min(index + 1, len(atlas.yaws) - 1)]
            before, after = max(yaw - 2, atlas.yaws[0]), min(yaw + 2, atlas.yaws[-1])
            mean, *ends = (_unit(atlas.mean_landmarks(index, at)) for at in (yaw, before, after))
            slope = (_offset(ends[1], mean) - _offset(ends[0], mean)) / (after - before)
            modes = self._variation(index)
            weighted = slope - (modes @ slope) @ modes
            yaw += float(weighted @ _offset(found, mean) / (weighted @ slope + 1e-30))
            yaw = float(np.clip(yaw, min(low, atlas.yaws[index] - 10), max(high, atlas.yaws[index] + 10)))
            yaw = float(np.clip(yaw, atlas.yaws[0], atlas.yaws[-1]))
            index = next((i for i in atlas.neighbours(yaw) if i in indices), index)
        return yaw

    def _mean_shapes(self, count: int) -> tuple[list[int], Floats]:
        views = self._atlas.views
        indices = [index for index, view in enumerate(views) if len(view.mean_shape) == count]
        return indices, np.array([_unit(views[index].mean_shape) for index in indices])

    def _pooled_variation(self, index: int) -> Floats:
        """Modes M of people's shapes such that I - M'M is, but for a factor, their inverse covariance."""
        atlas, count = self._atlas, len(self._atlas.views[index].mean_shape)
        near = [i for i in self._candidates(count)[0] if abs(atlas.yaws[i] - atlas.yaws[index]) <= _POOLED]
        shapes = np.vstack([atlas.views[i].shapes * atlas.chart(i).scale for i in near]).reshape(
            -1, 2 * count
        )
        _, lengths, modes = np.linalg.svd(shapes, full_matrices=False)
        noise = _NOISE * np.square(lengths).sum() / (2 * count) + 1e-30
        return np.asarray(modes * (lengths / np.sqrt(lengths**2 + noise))[:, None])


def _unit(points: Floats) -> Floats:
    """Points as complex numbers, centred and of unit length."""
    numbers = points @ np.array([1, 1j])
    numbers -= numbers.mean()
    return np.asarray(numbers / np.linalg.norm(numbers))


def _offset(shape: Floats, mean: Floats) -> Floats:
    """How a unit shape differs from another once laid on it, as x, y, x, y and so on."""
    return np.asarray(shape / np.vdot(mean, shape) - mean).view(np.float64)
