"""Keeping a fit's outline landmarks on the silhouette."""

from collections.abc import Callable

import numpy as np

from ..._checks import Floats, Indices
from ...model_base import once_per_model
from ...shape.model import ShapeModel
from ...shape.outline import outline_of
from ..protocol import Basis, PointBasis

# An outline has no features, so a point's place along it is about three times as uncertain as across it.
_WEIGHT_ALONG = 0.3


class Sliding:
    """The outline points among some of a model's landmarks, ``which`` (k,). It is false if there are none."""

    def __init__(self, basis: Basis, which: Indices) -> None:
        self._outline = outline_of(basis.model)
        self._count = len(which)
        self._rows, self._given = np.nonzero(which[:, None] == self._outline.landmarks)
        self._basis = basis

    def __bool__(self) -> bool:
        return bool(len(self._rows))

    def move(self, points: PointBasis, weights: Floats, towards_viewer: Floats) -> None:
        """Change the outline's rows of ``points`` to those on this shape's silhouette."""
        paths = _path_basis(self._basis.model, bool(self._basis.n_expressions))
        places = paths.locate(weights)
        chosen = self._outline.on_silhouette(places, towards_viewer)
        self._silhouette = places[chosen]
        points.mean[self._rows] = paths.mean[chosen[self._given]]
        points.modes[self._rows] = paths.modes[chosen[self._given]]

    def slackness(self, project: Callable[[Floats], Floats]) -> Floats:
        """Matrices (k, 2, 2) that shrink each outline point's error along the outline as last moved."""
        ends = project(self._silhouette)[self._outline.neighbours[self._given]]
        along = ends[:, 0] - ends[:, 1]
        along /= np.maximum(np.linalg.norm(along, axis=1, keepdims=True), 1e-300)
        matrices = np.tile(np.eye(2), (self._count, 1, 1))
        matrices[self._rows] -= (1 - _WEIGHT_ALONG) * along[:, :, None] * along[:, None]
        return matrices


@once_per_model
def _path_basis(model: ShapeModel, expressions: bool) -> PointBasis:
    return Basis(model, expressions).at(outline_of(model).paths)
