"""A scan's part in a fit: robust point-to-plane distances, matched afresh at every step."""

from typing import NamedTuple

import numpy as np

from .._checks import Floats
from ..alignment import Similarity
from ..locating import locate
from ..model_base import once_per_model
from ..shape.model import ShapeModel
from ..shape.skin import Skin, skin_of
from ..surface import Surface
from .basis import Basis, PointBasis
from .marks import Marks, landmark_basis
from .motion import Motion
from .protocol import Report, ResidualTerm, Setup


class _Stage(NamedTuple):
    """Lengths are shares of the skin's size."""

    points: int
    # A gap this wide is not yet an outlier.
    reach: float
    # The least noise: while it is high the shape is stiff, and bad matches cannot crumple it.
    stiffness: float
    steps: int


_STAGES = [
    _Stage(500, 0.12, 0.3, 2),
    _Stage(500, 0.10, 0.08, 2),
    _Stage(1000, 0.06, 0.04, 3),
    _Stage(1000, 0.03, 0.02, 3),
    _Stage(4000, 0.01, 1e-5, 40),
]
_SMOOTHING = 0.015
_FARTHEST = 0.4
_OUTLYING = 4.0
_LANDMARK_ERROR = 0.025
_AREA_POWER = 1.0
_TOL = 0.003


class ScanTerm(ResidualTerm):
    """The rows are the skin's distances from the scan, then the landmarks' errors."""

    def __init__(self, surface: Surface, marks: Marks | None, noise: float | None, setup: Setup) -> None:
        self._surface, self._marks, self._setup, self._given_noise = surface, marks, setup, noise
        self._model = setup.basis.model
        skin = skin_of(self._model)
        self.motion = Motion(skin.points.mean(axis=0)) if setup.solve_pose else Motion.fixed(3)
        self.dtype = surface.vertices.dtype
        self._anchors = landmark_basis(setup.basis)[marks.which(self._model)] if marks else None
        self._enter(0)

    def start(self, weights: Floats, pose: Similarity | None) -> Similarity:
        if pose:
            self._enter(2)
        if not self._setup.solve_pose:
            return pose or Similarity.identity(3)
        if self._marks and self._anchors:
            return self._marks.paired(self._model, self._anchors.locate(weights)).checked_pose(
                "the landmarks"
            )
        return pose or locate(self._model, self._surface) or Similarity.identity(3)

    def _enter(self, number: int) -> None:
        self._number, self._steps = number, 0
        self._stage = _STAGES[number]
        self._skin, self._points = _sample(
            self._model, bool(self._setup.basis.n_expressions), self._stage.points
        )

    def advance(self, weights: Floats, pose: Similarity) -> bool:
        if self._stage is _STAGES[-1]:
            return False
        self._enter(self._number + 1)
        return True

    def refresh(self, weights: Floats, pose: Similarity) -> None:
        if self._steps >= self._stage.steps and not self.advance(weights, pose):
            return
        self._steps += 1
        size = self._skin.size * pose.scale
        posed = pose(self._points.locate(weights))
        found = self._surface.closest(posed, min(_FARTHEST, 8 * self._stage.reach) * size, _SMOOTHING * size)
        gaps = np.einsum("kd,kd->k", posed - found.points, found.normals)
        agreement = np.abs(np.einsum("kd,kd->k", found.normals @ pose.rotation, self._skin.normals))
        usable = ~found.beyond_rim & (agreement > 0.5)
        care = np.minimum(np.median(self._skin.areas) / self._skin.areas, 1) ** _AREA_POWER
        typical = 1.48 * np.median(np.abs(gaps[usable])) if usable.any() else 0
        reach = max(self._stage.reach * size, _OUTLYING * typical)
        trust = usable * care / (1 + (gaps / reach) ** 2) ** 2
        self._found, self._roots = found, np.sqrt(trust)
        self.count = float(trust.sum())
        self.least_noise = self._stage.stiffness * size
        self.noise = None if self._given_noise is None else max(self._given_noise, self.least_noise)
        level = max(self.least_noise, self._given_noise or typical)
        self._pull = level / (_LANDMARK_ERROR * size)
        self.tolerance = _TOL * max(self.count, 100)
        self._typical, self._usable, self._gaps = typical, usable, gaps

    def residuals(self, weights: Floats, pose: Similarity) -> Floats:
        offsets = pose(self._points.locate(weights)) - self._found.points
        gaps = self._roots * np.einsum("kd,kd->k", offsets, self._found.normals)
        if not (self._marks and self._anchors):
            return gaps
        return np.concatenate(
            [gaps, self._pull * (pose(self._anchors.locate(weights)) - self._marks.points).ravel()]
        )

    def linearise(self, weights: Floats, pose: Similarity) -> tuple[Floats, Floats]:
        linear = pose.scale * pose.rotation
        rows = [
            self._rows(self._points, weights, (self._roots[:, None] * self._found.normals @ linear)[:, None])
        ]
        if self._anchors:
            rows.append(self._rows(self._anchors, weights, self._pull * linear))
        return self.residuals(weights, pose), np.concatenate(rows, dtype=self._points.modes.dtype)

    def _rows(self, points: PointBasis, weights: Floats, slopes: Floats) -> Floats:
        slopes = slopes.astype(points.modes.dtype)
        moves = (slopes @ self.motion.jacobian(points.locate(weights))).astype(slopes.dtype)
        return np.concatenate([slopes @ points.modes, moves], axis=2).reshape(
            -1, len(weights) + self.motion.size
        )

    def report(self, weights: Floats, pose: Similarity) -> Report:
        distances = self._surface.closest(pose(self._setup.basis.decode(weights))).distances
        return Report(self._typical / 1.48, "target units", distances)


@once_per_model
def _sample(model: ShapeModel, expressions: bool, count: int) -> tuple[Skin, PointBasis]:
    skin = skin_of(model).some(count)
    return skin, Basis(model, expressions).at(skin.vertices)
