"""A scan's part in a fit: robust point-to-plane distances, matched afresh at every step."""

import math
from typing import NamedTuple

import numpy as np

from .._checks import Floats
from ..alignment import Similarity
from ..locating import locate
from ..shape.skin import skin_of
from ..surface import Surface
from .basis import PointBasis
from .marks import Marks, landmark_basis
from .motion import Motion
from .protocol import Report, ResidualTerm, Setup
from .scan_matching import Matching, Probes, probes_of, resemblance


class _Stage(NamedTuple):
    """Lengths are shares of the skin's size."""

    probes: int
    # A gap this wide is not yet an outlier.
    slack: float
    # The least noise. While it is high the shape is stiff, and bad matches cannot crumple it.
    stiffness: float
    steps: int


_MOST_STEPS = 40
_STAGES = [
    _Stage(500, 0.12, 0.3, 2),
    _Stage(500, 0.10, 0.08, 2),
    _Stage(1000, 0.06, 0.04, 3),
    _Stage(1000, 0.03, 0.02, 3),
    _Stage(3000, 0.01, 1e-4, _MOST_STEPS),
    _Stage(16_000, 0.01, 1e-4, _MOST_STEPS),
]
# A fit from an earlier result begins at the first of these. Only one that is held back by the scanner's
# noise, which more probes average away, goes on past the second.
_WARM_STAGE, _FINE_STAGE = 2, 4
_UNCORRELATED, _NOISELESS = 0.25, 3e-4
# The error of a landmark's coordinate, and where a landmark begins to count as misplaced.
_LANDMARK_ERROR, _LANDMARK_SLACK = 0.02, 0.1
# Renewing the matches stirs the cost by this much for each: a noisy scan shows that it is more by going on.
_LEAST_JITTER, _MOST_JITTER = 5e-4, 0.02
# The least `resemblance` of a fit that has succeeded. A search can place anything where it looks its best.
_SEARCHED, _PLACED = (0.35, 0.15), (0.25, 0.02)


class ScanTerm(ResidualTerm):
    """The rows are the probes' distances from the scan, then the landmarks' errors."""

    def __init__(self, scan: Surface, marks: Marks | None, noise: float | None, setup: Setup) -> None:
        self._scan, self._marks, self._given_noise, self._setup = scan, marks, noise, setup
        self._model = model = setup.basis.model
        centre = skin_of(model).points.mean(axis=0)
        self.motion = Motion(centre) if setup.solve_pose else Motion.fixed(3)
        self.dtype = scan.vertices.dtype
        self._marked = marks.points if marks else np.zeros((0, 3))
        self._anchors = PointBasis(self._marked, np.zeros((0, 3, setup.basis.size)))
        if marks:
            self._anchors = landmark_basis(setup.basis)[marks.which(model)]
        self._stage, self._steps = 0, 0
        self._searched, self._jitter = False, _LEAST_JITTER

    def start(self, weights: Floats, pose: Similarity | None) -> Similarity:
        self._stage = _WARM_STAGE if pose else 0
        if not self._setup.solve_pose:
            return pose or Similarity.identity(3)
        if self._marks:
            return self._marks.paired(self._model, self._anchors.locate(weights)).checked_pose(
                "the landmarks"
            )
        self._searched = pose is None
        return pose or locate(self._model, self._scan) or Similarity.identity(3)

    def advance(self, weights: Floats, pose: Similarity) -> bool:
        if self._stage >= _FINE_STAGE and not (self._stage == _FINE_STAGE and self._is_only_noisy):
            return False
        self._stage, self._steps = self._stage + 1, 0
        return True

    def refresh(self, weights: Floats, pose: Similarity) -> None:
        if self._stage < _FINE_STAGE and self._steps >= _STAGES[self._stage].steps:
            self.advance(weights, pose)
        self._steps += 1
        stage = _STAGES[self._stage]
        self._matching = matching = Matching(self._scan, self._probes(stage), weights, pose, stage.slack)
        self._roots = np.sqrt(matching.trust)
        self.count = float(matching.trust.sum())
        if self._stage >= _FINE_STAGE:
            self._jitter = min(1.4 * self._jitter, _MOST_JITTER)
        self.tolerance = math.inf if self._is_restless else self._jitter * max(self.count, 100)
        # Gaps that are alike say less than independent ones of their size would.
        estimate = matching.deviation * (1 + matching.correlation / 3)
        level = max(stage.stiffness * matching.size, self._given_noise or estimate)
        self.least_noise, self.noise = level, level if self._given_noise else None

        slack = max(_LANDMARK_SLACK * matching.size, matching.reach)
        strays = np.square(self._landmark_errors(weights, pose) / slack).sum(axis=1, keepdims=True)
        self._pulls = level / (_LANDMARK_ERROR * matching.size) / np.sqrt(1 + strays)

    def residuals(self, weights: Floats, pose: Similarity) -> Floats:
        gaps = self._matching.gaps(pose(self._matching.probes.basis.locate(weights)))
        return np.append(self._roots * gaps, self._pulls * self._landmark_errors(weights, pose))

    def linearise(self, weights: Floats, pose: Similarity) -> tuple[Floats, Floats]:
        linear, probes = pose.scale * pose.rotation, self._matching.probes.basis
        residuals = self.residuals(weights, pose)
        jacobian = np.empty((len(residuals), len(weights) + self.motion.size), probes.modes.dtype)
        normals = self._roots[:, None] * (self._matching.normals @ linear)
        self._fill(jacobian[: len(normals)], probes, weights, normals[:, None])
        if self._marks:
            self._fill(jacobian[len(normals) :], self._anchors, weights, self._pulls[:, None] * linear)
        return residuals, jacobian

    def report(self, weights: Floats, pose: Similarity) -> Report:
        vertices = pose(self._setup.basis.decode(weights))
        is_cloud = self._scan.triangles is None
        distances = self._scan.closest(vertices).distances if is_cloud else self._scan.nearest(vertices)[1]
        return Report(self._matching.median_gap, "target units", distances, self._failure(weights, pose))

    @property
    def _is_restless(self) -> bool:
        # Beside other targets, the steps may be theirs.
        return self._setup.alone and self._steps > _MOST_STEPS

    @property
    def _is_only_noisy(self) -> bool:
        matching = self._matching
        return matching.correlation < _UNCORRELATED and matching.deviation > _NOISELESS * matching.size

    def _failure(self, weights: Floats, pose: Similarity) -> str | None:
        likeness, cover = resemblance(self._scan, self._probes(_STAGES[_WARM_STAGE]), weights, pose)
        least_likeness, least_cover = _SEARCHED if self._searched else _PLACED
        if likeness >= least_likeness and cover >= least_cover:
            return "the matches with the scan did not settle" if self._is_restless else None
        if self._searched:
            return "the model's pose was not found in the scan; give five or more landmarks"
        where = (
            "its landmarks put the model; check them and their order" if self._marks else "the model starts"
        )
        return f"the scan does not resemble the model where {where}"

    def _probes(self, stage: _Stage) -> Probes:
        return probes_of(self._model, bool(self._setup.basis.n_expressions), stage.probes)

    def _landmark_errors(self, weights: Floats, pose: Similarity) -> Floats:
        return pose(self._anchors.locate(weights)) - self._marked

    def _fill(self, rows: Floats, points: PointBasis, weights: Floats, slopes: Floats) -> None:
        """Write the Jacobian of residuals that have slopes (k, r, 3) at some points of the model."""
        block = rows.reshape(*slopes.shape[:2], -1)
        np.matmul(slopes.astype(points.modes.dtype), points.modes, out=block[..., : len(weights)])
        block[..., len(weights) :] = slopes @ self.motion.jacobian(points.locate(weights))
