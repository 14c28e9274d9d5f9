"""The published method (Huang et al.): each person is a curve through one reference space."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from facefold._core.checks import Floats, Indices, as_choice, as_number, sealed
from facefold.appearance import Subspace
from facefold.geometry.alignment import nearest_orthogonal
from facefold.io.model_base import once_per_model

from .atlas import Atlas
from .observation import Observation
from .painting import Portrait, Predictor, Scene

PARTS = ("shape", "texture")
METHODS = ("affine", "pursuit", "nearest", "mean")
_NORMS = ("squared", "absolute")
_MOST_SMOOTHNESS = 1e6

# Added to the Gram matrix's diagonal, as a share of its trace.
_GRAM_RIDGE = 1e-3
_PURSUIT_STEPS = 20
# Differences are divided so as to be the paper's at its spacing, in degrees, and to fade at a wider one.
_SPACING = 2.0
# The weight that holds a curve at the views that were photographed.
_FIXED = 1e12
# Rounds of reweighted least squares that minimise absolute values.
_REWEIGHTINGS = 40
# Absolute values are rounded off below this, in standard deviations.
_SMALLEST = 1e-4


@dataclass(frozen=True, eq=False)
class CurveEstimate:
    """A new person's path through the reference space, in standard deviations.

    Attributes
    ----------
    curve : (views, components) array
    first_guess : (views, components) array
        The nearest training person's curve, moved onto the input.
    weights : (people,) array
        Each training person's share.
    """

    curve: Floats
    first_guess: Floats
    weights: Floats


class PublishedMethod:
    """A way to find the training people's weights, and a form of equation 6."""

    def __init__(self, atlas: Atlas, method: str, smoothness: float, norm: str) -> None:
        smoothness = as_number("smoothness", smoothness, 0, _MOST_SMOOTHNESS)
        self._atlas, self._settings = atlas, (method, smoothness, as_choice("norm", norm, _NORMS))

    def estimate(self, photographs: Sequence[Observation], part: str) -> CurveEstimate:
        """The person's curve. Photographs in one view are averaged."""
        by_view = defaultdict(list)
        for photograph in photographs:
            by_view[photograph.view].append(coefficients_of(self._atlas, photograph, part))
        given = {view: np.mean(by_view[view], axis=0) for view in sorted(by_view)}
        return manifold_of(self._atlas, part).estimate(given, *self._settings)

    def predictor(self, photographs: Sequence[Observation]) -> Predictor:
        """What reads the person off their curves."""
        atlas, curves = self._atlas, {part: self.estimate(photographs, part).curve for part in PARTS}

        def portrait(index: int) -> Portrait:
            view = atlas.views[index]
            shape, texture = (manifold_of(atlas, part).restore(index, curves[part][index]) for part in PARTS)
            picture = view.frame.spread(view.texture.decode(texture))
            return Portrait(view.appearance.shape.decode(shape) - view.mean_shape, picture)

        return lambda yaw, views: Scene({index: portrait(index) for index in views})


@once_per_model
def manifold_of(atlas: Atlas, part: str) -> "Manifold":
    """The reference space of shape or of texture."""
    subspaces = [getattr(view.appearance, part) for view in atlas.views]
    return Manifold(atlas.yaws, subspaces, [view.people for view in atlas.views])


def coefficients_of(atlas: Atlas, photograph: Observation, part: str) -> Floats:
    """A photograph's shape or texture in its view's appearance model."""
    shape = atlas.views[photograph.view].appearance.shape
    return shape.encode(shape.mean + photograph.shape) if part == "shape" else photograph.coefficients


class Manifold:
    """The training people's shapes, or their textures, as curves (people, views, components).

    A view's coefficients reach the reference space by the orthogonal matrix that best lays its people on
    themselves there. The space is that of the view nearest to the front.
    """

    def __init__(self, yaws: Floats, subspaces: Sequence[Subspace], people: Sequence[Indices]) -> None:
        self._subspaces = subspaces
        size = max(subspace.n_components for subspace in subspaces)
        self._known = np.zeros((max(map(max, people)) + 1, len(yaws)), bool)
        curves = np.zeros((*self._known.shape, size))
        self._projections: dict[int, Floats] = {}
        for view in np.argsort(np.abs(yaws), kind="stable"):
            scores = subspaces[view].scores
            anchors = self._anchors(curves)[people[view]]
            projection: Floats = np.eye(scores.shape[1], size)
            if anchors.any() and scores.size:
                projection = nearest_orthogonal(scores.T @ anchors, proper=False)
            self._projections[int(view)] = projection
            curves[people[view], view] = scores @ projection
            self._known[people[view], view] = True

        for curve, known in zip(curves, self._known, strict=True):
            if not known.all():
                for component in curve.T:
                    component[:] = np.interp(yaws, yaws[known], component[known])
        self.curves = sealed(curves)
        self._smoother = Smoother(yaws, curves)

    def project(self, view: int, coefficients: Floats) -> Floats:
        """A view's coefficients in the reference space."""
        return coefficients @ self._projections[view]

    def restore(self, view: int, point: Floats) -> Floats:
        """The inverse of `project`."""
        return self._projections[view] @ point

    def estimate(self, given: dict[int, Floats], method: str, smoothness: float, norm: str) -> CurveEstimate:
        """The curve of a person whose coefficients are ``given`` at some views."""
        views = list(given)
        points = np.array([self.project(view, given[view]) for view in views])
        people = np.flatnonzero(self._known[:, views].any(axis=1))
        atoms = np.hstack([self._in_own_units(view, self.curves[people, view]) for view in views])
        point = np.hstack([self._in_own_units(view, at) for view, at in zip(views, points, strict=True)])
        nearest = people[np.square(atoms - point).sum(axis=1).argmin()]
        first_guess = self.curves[nearest] + (points - self.curves[nearest, views]).mean(axis=0)

        weights = np.zeros(len(self.curves))
        if method in ("mean", "nearest"):
            weights[nearest] = method == "nearest"
            return CurveEstimate(np.tensordot(weights, self.curves, 1), first_guess, weights)
        weights[people] = (affine_weights if method == "affine" else pursuit_weights)(atoms, point)
        prior = np.tensordot(weights, self.curves, 1)
        prior[views] = points
        return CurveEstimate(self._smoother(prior, views, smoothness, norm), first_guess, weights)

    def _anchors(self, curves: Floats) -> Floats:
        """Each person at the most frontal view of them so far, or zeros."""
        placed = list(self._projections) or [0]
        first = np.array(placed)[self._known[:, placed].argmax(axis=1)]
        return np.asarray(curves[np.arange(len(curves)), first])

    def _in_own_units(self, view: int, points: Floats) -> Floats:
        """People are compared by their landmarks and pixels, so large components count for more."""
        return np.asarray(points @ self._projections[view].T * np.sqrt(self._subspaces[view].variances))


def affine_weights(atoms: Floats, point: Floats) -> Floats:
    """Equation 3: weights on atoms (m, d) that sum to 1 and best give the point (d,)."""
    offsets = atoms - point
    gram = offsets @ offsets.T
    gram += (_GRAM_RIDGE * np.trace(gram) or 1) * np.eye(len(gram))
    weights = np.linalg.solve(gram, np.ones(len(gram)))
    return np.asarray(weights / weights.sum())


def pursuit_weights(atoms: Floats, point: Floats, steps: int = _PURSUIT_STEPS) -> Floats:
    """Equations 4 and 5: matching pursuit, with the atoms (m, d) compared at unit length."""
    lengths = np.maximum(np.linalg.norm(atoms, axis=1), 1e-12)
    units = atoms / lengths[:, None]
    weights, residual = np.zeros(len(atoms)), np.array(point, np.float64)
    for _ in range(steps):
        products = units @ residual
        best = np.abs(products).argmax()
        weights[best] += products[best]
        residual -= products[best] * units[best]
    return np.asarray(weights / lengths)


class Smoother:
    """Equation 6: a curve near its prior that bends little where training curves do.

    Row j of the penalty is a second difference about view j, or at either end a first difference.
    """

    def __init__(self, yaws: Floats, curves: Floats) -> None:
        steps = np.diff(yaws) / _SPACING
        before, after = np.append(0, 1 / steps), np.append(1 / steps, 0)
        spans = np.ones(len(yaws))
        spans[1:-1] = (steps[:-1] + steps[1:]) / 2
        self._stencil = np.array([before, -before - after, after]) / spans
        self._weights = np.exp(-np.abs(self.differences(curves.swapaxes(1, 2))).mean(axis=0))

    def differences(self, values: Floats) -> Floats:
        """The penalised differences of values (..., views)."""
        before, own, after = self._stencil
        return np.asarray(before * np.roll(values, 1, -1) + own * values + after * np.roll(values, -1, -1))

    def __call__(self, prior: Floats, fixed: list[int], smoothness: float, norm: str) -> Floats:
        """The curve (views, components) of least energy that keeps the prior's values at fixed views."""
        if not (smoothness and prior.size):
            return prior
        wanted, stiffness = prior.T, smoothness * self._weights
        curve = self._solve(wanted, np.ones(wanted.shape), stiffness, fixed)
        for _ in range(_REWEIGHTINGS if norm == "absolute" else 0):
            closeness = 1 / np.maximum(np.abs(curve - wanted), _SMALLEST)
            bends = np.maximum(np.abs(self.differences(curve)), _SMALLEST)
            curve = self._solve(wanted, closeness, stiffness / bends, fixed)
        return curve.T

    def _solve(self, wanted: Floats, closeness: Floats, stiffness: Floats, fixed: list[int]) -> Floats:
        """Weighted least squares for all components (components, views) in one banded solve."""
        from scipy.linalg import solveh_banded

        closeness[:, fixed] = _FIXED * max(stiffness.max(), 1)
        bands = np.zeros((3, wanted.size))
        bands[0] = closeness.ravel()
        for column in range(3):
            for row in range(column, 3):
                products = stiffness * self._stencil[row] * self._stencil[column]
                bands[row - column] += np.roll(products.ravel(), column - 1)
        curve = solveh_banded(bands, (closeness * wanted).ravel(), lower=True).reshape(wanted.shape)
        curve[:, fixed] = wanted[:, fixed]
        return np.asarray(curve)
