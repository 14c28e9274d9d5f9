"""A raw scan as a target."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from facefold import _core
from facefold._core.checks import MAX_MAGNITUDE, Floats
from facefold.geometry.alignment import Similarity
from facefold.geometry.surface import Surface
from facefold.shape.gaussian_process import are_generic
from facefold.targets.basis import Basis, Motion, packed
from facefold.targets.landmarks.marks import Marks
from facefold.targets.protocol import Report, Setup, Stage, Target, Term, as_noise

from .samples import fitting_samples, relief_of, scan_motion
from .start import align, locate, try_expressions

_FEWEST_LANDMARKS = 5
_FEWEST_POINTS = 30

# Lengths are shares of the skin's size, and a stage's detail is its number of samples. The model's misfit is
# discounted only lightly, as users want the fit to lie close.
_STAGES: tuple[Stage, ...] = (
    Stage(rounds=3, tolerance=1e-2, independent=150, kernel_scale=0.04, detail=1000),
    Stage(rounds=2, tolerance=1e-2, independent=400, kernel_scale=0.025, detail=1000),
    Stage(rounds=12, tolerance=3e-3, discount=0.25, kernel_scale=0.01, detail=3000),
)
# No scanner is finer than this: on a head it is 0.025 mm.
_LEAST_NOISE = 3e-4
# The scan covers a point that it passes within the first of these, and is close within the second. Its relief
# is read at the third.
_COVERING, _CLOSE, _RELIEF_SMOOTHING = 0.15, 0.04, 0.04
# Within this distance of a cloud, its nearest point is notably farther than its surface is.
_CLOSE_TO_CLOUD = 0.08


class _Resemblance(NamedTuple):
    """How well a scan's relief agrees with a shape's where it covers it, and the share that it covers."""

    likeness: float
    cover: float


# What a fit needs to have succeeded. A search can place anything where it looks its best, so it needs more.
_IF_SEARCHED, _IF_PLACED = _Resemblance(0.35, 0.15), _Resemblance(0.25, 0.02)
# Landmarks are suspect if this share lie off the scan. A fit from them fails if a search ends this far away.
_ASTRAY, _MISLED = 0.25, 0.1


class Scan(Target):
    """A mesh or point cloud that is not registered to the model, in any pose and units.

    It may be partial, and may have holes, hair, shoulders and outliers. The result's ``vertices`` are the
    registered mesh, and its ``distances`` are each vertex's from the scan. If the model is not found in
    the scan, the result has not converged, and its reason says so.

    Parameters
    ----------
    vertices : (n, 3) array
    triangles : (t, 3) int array or None
        None for a point cloud. They need not be welded or wound alike.
    landmarks : (k, 3) array, optional
        Five or more of the model's landmarks, on the scan, which give the starting pose. NaN rows are
        missing. Without them the pose and the scale are searched for.
    indices : (k,) int array, optional
        Which of ``model.landmarks`` they are. By default all.
    noise : float, optional
        The standard deviation of a distance to the scan, in its units. By default it is estimated.
    scale : bool
        Whether the pose includes a change of size. Turn it off if the units are the model's and size matters.

    Examples
    --------
    >>> import facefold as ff
    >>> model = ff.datasets.synthetic_head()
    >>> face = model.decode(model.sample(1, rng=0)[0])
    >>> result = ff.fit(model, Scan(face[:, [1, 2, 0]] / 1000, model.triangles))
    >>> result.converged, bool(result.distances.max() < 1e-4)
    (True, True)
    """

    def __init__(
        self,
        vertices: ArrayLike,
        triangles: ArrayLike | None = None,
        landmarks: ArrayLike | None = None,
        indices: ArrayLike | None = None,
        *,
        noise: float | None = None,
        scale: bool = True,
    ) -> None:
        self.noise, self.scale = as_noise(noise), bool(scale)
        self.landmarks = Marks.optional(landmarks, indices, dimensions=3, fewest=_FEWEST_LANDMARKS)
        self.surface = Surface(vertices, triangles)
        count = len(self.surface.vertices)
        if triangles is None and count < _FEWEST_POINTS:
            raise ValueError(
                f"vertices has too few points for a scan: {count}, and {_FEWEST_POINTS} are needed"
            )
        if self.surface.size < 1 / MAX_MAGNITUDE:
            raise ValueError(f"the scan has no extent: its vertices coincide to within {1 / MAX_MAGNITUDE:g}")

    def terms(self, setup: Setup) -> list[Term]:
        return [_ScanTerm(self, setup)]

    def __repr__(self) -> str:
        surface = self.surface
        parts = [f"{len(surface.vertices):,} {'points' if surface.triangles is None else 'vertices'}"]
        if surface.triangles is not None:
            parts.append(f"{len(surface.triangles):,} triangles")
        if self.landmarks:
            parts.append(f"{len(self.landmarks.points)} landmarks")
        return f"<Scan: {', '.join(parts)}>"


class _ScanTerm(Term):
    def __init__(self, target: Scan, setup: Setup) -> None:
        self._target, self._scan, self._setup = target, target.surface, setup
        self._samples = fitting_samples(setup.basis)
        self.motion = scan_motion(setup.basis.model, target.scale) if setup.solve_pose else Motion.fixed(3)
        self.noise, self.dtype = target.noise, self._scan.vertices.dtype
        self._searched = self._is_ambiguous = False
        self._rival: tuple[Floats, Similarity] | None = None
        self.stages = _STAGES
        if not are_generic(setup.basis.model.modes):
            # Size and identity trade off along a curved valley, which a kept Hessian follows too slowly.
            self.stages = (*_STAGES[:-1], _STAGES[-1]._replace(hessian="every step"))

    def start(self, weights: Floats, pose: Similarity | None) -> Similarity:
        if pose and self._resembles(weights, pose, _IF_PLACED):
            self.stages = self.stages[-1:]
            return align(self._setup.basis, self._scan, self.motion, weights, self._allowed(pose))
        basis, marks = self._setup.basis, self._target.landmarks
        if not self._setup.solve_pose:
            found, pose = self._tried(pose or Similarity.identity(3))
        elif marks:
            found, pose = self._tried(marks.pose(basis, weights))
            # Landmarks in another frame lead to some smooth part of the scan, which a weak test would pass.
            if not self._resembles(found, pose, _IF_SEARCHED) and self._are_astray(marks.points, pose):
                other, is_ambiguous = locate(basis.model, self._scan)
                if not is_ambiguous and self._resembles(*(rival := self._tried(other)), _IF_SEARCHED):
                    self._rival = rival
        else:
            self._searched, (pose, self._is_ambiguous) = True, locate(basis.model, self._scan)
            found, pose = self._tried(pose)
        if not weights.any():
            weights[:] = found
        weights[basis.model.n_components :] = found[basis.model.n_components :]
        return pose

    def compile(self, weights: Floats, pose: Similarity) -> "_core.terms.Term":
        self.least_noise = _LEAST_NOISE * self._samples.size * pose.scale
        basis = self._setup.basis
        topology = None if basis.model.triangles is None else basis.model.topology.compiled
        self._compiled = _core.terms.point_to_plane(
            basis.compiled,
            topology,
            self._samples.vertices,
            self._samples.compiled,
            self.motion.compiled,
            self._scan.compiled,
            weights,
            packed(pose),
        )
        return self._compiled

    def report(self, weights: Floats, pose: Similarity) -> Report:
        errors = self._compiled.errors(weights, packed(pose))
        matched = errors[~np.isnan(errors)]
        residual = float(np.median(matched)) if len(matched) else np.inf
        distances = partial(_distances, self._scan, self._setup.basis, weights, pose, self._samples.size)
        return Report(residual, "target units", distances, self._failure(weights, pose))

    def _tried(self, pose: Similarity) -> tuple[Floats, Similarity]:
        return try_expressions(self._setup.basis, self._scan, self.motion, self._allowed(pose))

    def _are_astray(self, landmarks: Floats, pose: Similarity) -> bool:
        distances = self._scan.nearest(landmarks)[1]
        return bool(np.mean(distances > _CLOSE * self._samples.size * pose.scale) > _ASTRAY)

    def _allowed(self, pose: Similarity) -> Similarity:
        """The pose, at the model's own size if that must be kept."""
        if self._target.scale or not self._setup.solve_pose:
            return pose
        return Similarity(1.0, pose.rotation, pose(self.motion.centre) - pose.rotation @ self.motion.centre)

    def _failure(self, weights: Floats, pose: Similarity) -> str | None:
        if self._rival and self._gap(weights, pose, *self._rival) > _MISLED:
            return (
                "the scan resembles the model, but not where its landmarks are; "
                "are they in another frame, such as RAS for LPS? Check them, or leave them out"
            )
        if self._resembles(weights, pose, _IF_SEARCHED if self._searched else _IF_PLACED):
            twice = "the model fits the scan in more than one pose; give five or more landmarks"
            return twice if self._is_ambiguous else None
        if self._searched:
            return "the model's pose was not found in the scan; give five or more landmarks"
        if self._target.landmarks and self._setup.solve_pose:
            return "the scan does not resemble the model where its landmarks are; check them and their order"
        return "the scan does not resemble the model in the pose that it started from"

    def _gap(self, weights: Floats, pose: Similarity, other_weights: Floats, other: Similarity) -> float:
        """The typical distance between two fits' points."""
        points = self._samples.basis
        gaps = np.linalg.norm(pose(points.locate(weights)) - other(points.locate(other_weights)), axis=1)
        return float(np.median(gaps) / (self._samples.size * other.scale))

    def _resembles(self, weights: Floats, pose: Similarity, least: _Resemblance) -> bool:
        relief = relief_of(self._setup.basis)
        size = relief.samples.size * pose.scale
        points = pose(relief.samples.basis.locate(weights))
        found = self._scan.closest(points, _COVERING * size, _RELIEF_SMOOTHING * size)
        close = ~found.beyond_rim & (found.distances < _CLOSE * size)
        if close.mean() < least.cover:
            return False
        likeness = (
            relief.correlation(found.normals @ pose.rotation, close) * close.sum() / (~found.beyond_rim).sum()
        )
        return bool(likeness >= least.likeness)


def _distances(scan: Surface, basis: Basis, weights: Floats, pose: Similarity, size: float) -> Floats:
    """Every vertex's distance from the scan."""
    vertices = basis.posed(weights, pose)
    distances = scan.nearest(vertices)[1]
    if scan.triangles is None:
        close = distances < _CLOSE_TO_CLOUD * size * pose.scale
        distances[close] = scan.closest(vertices[close]).distances
    return distances.astype(np.result_type(scan.vertices.dtype, basis.dtype))
