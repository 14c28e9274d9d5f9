"""Fitting to landmarks, in a photograph or in space."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ..._checks import Floats, as_floats
from ...alignment import Similarity, size_of
from ...camera import Camera
from ...viewpoint import AimedCamera
from ..protocol import Motion, Report, ResidualTerm, Setup, Target, Term, as_noise
from .marks import Marks, landmark_basis
from .sliding import Sliding

_FEWEST = 4
# Among fewer landmarks, a stray one cannot be told from an unusual shape.
_ENOUGH_TO_OUTVOTE = 12
# Sliding and weighting stop after this many steps, so that the cost holds still for the last ones.
_REFRESHES = 12
# As shares of the landmarks' size.
_FINEST, _FAILED = 1e-3, 0.25


class Landmarks(Target):
    """Some or all of a model's landmarks, as a photograph shows them or in space.

    The pose is found from the points alone. Points that are too few, mirrored, (row, column) or swapped
    raise a ValueError that says so, and a few stray ones are outvoted.

    Parameters
    ----------
    points : (k, 2) or (k, 3) array
        Pixels (x, y), or points in any frame and units. NaN rows are missing. An array (n, k, 2 or 3)
        holds several views of one person, each with its own pose and expression.
    indices : (k,) int array, optional
        Which of ``model.landmarks`` the points are. By default all.
    slide : bool
        In a photograph, outline points follow the silhouette as the head turns.
    weights : (k,) array, optional
        The trust in each point, as an inverse variance. A point of weight 0 is left out.
    camera : Camera, optional
        A perspective camera. By default the view is scaled orthographic.
    noise : float, optional
        The standard deviation of a coordinate of weight 1, in the points' units. By default it is estimated.

    Examples
    --------
    >>> import facefold as ff
    >>> model = ff.datasets.synthetic_head()
    >>> pixels = model.landmark_points.locate(model.mean)[:, :2] * [2, -2] + 256
    >>> round(ff.fit(model, Landmarks(pixels)).pose.scale, 1)
    2.0
    """

    def __init__(
        self,
        points: ArrayLike,
        indices: ArrayLike | None = None,
        slide: bool = True,
        *,
        weights: ArrayLike | None = None,
        camera: Camera | None = None,
        noise: float | None = None,
    ) -> None:
        array = as_floats("points", points, (..., "landmarks", (2, 3)), allow_nan=True)
        if array.ndim > 3 or (array.ndim == 3 and not len(array)):
            raise ValueError(f"points must be (landmarks, 2 or 3) or one or more of those, not {array.shape}")
        if camera is not None and not isinstance(camera, Camera):
            raise ValueError(f"camera must be a facefold.Camera, not {type(camera).__name__}")
        if camera is not None and array.shape[-1] != 2:
            raise ValueError("a camera was given, so points must be pixels (landmarks, 2), not 3D points")
        views = (
            {"points": array} if array.ndim == 2 else {f"points[{i}]": view for i, view in enumerate(array)}
        )
        self.views = tuple(
            Marks.checked(name, view, indices, weights, _FEWEST) for name, view in views.items()
        )
        self.dtype = array.dtype
        self.slide = bool(slide)
        self.camera = camera
        self.noise = as_noise(noise)

    def terms(self, setup: Setup) -> list[Term]:
        seen, known = self.views[0].points.shape[1], setup.basis.model.mean.shape[1]
        if known == 2 and (seen == 3 or self.camera):
            raise ValueError("the model is 2D, so its landmarks must be (landmarks, 2), with no camera")
        return [_LandmarkTerm(self, marks, setup) for marks in self.views]

    def __repr__(self) -> str:
        count, dimensions = self.views[0].points.shape
        views = f", {len(self.views)} views" * (len(self.views) > 1)
        return f"<Landmarks: {count} in {dimensions}D{views}{', perspective' * bool(self.camera)}>"


class _LandmarkTerm(ResidualTerm):
    # What is left is then half a standard deviation, shared among all the unknowns.
    tolerance = 0.125

    def __init__(self, target: Landmarks, marks: Marks, setup: Setup) -> None:
        self.noise, self.dtype = target.noise, target.dtype
        self._marks, self._camera, self._setup = marks, target.camera, setup
        which = marks.which(setup.basis.model)
        self._points = landmark_basis(setup.basis)[which]
        seen, known = marks.points.shape[1], self._points.mean.shape[1]
        self._in_picture = seen < known
        self._sliding = Sliding(setup.basis, which) if target.slide and self._in_picture else None
        centre = self._points.mean.mean(axis=0)
        self.motion = Motion(centre, grow=not self._camera) if setup.solve_pose else Motion.fixed(known)
        self.count, self.sparse_scale = marks.points.size, setup.solve_pose and not self._camera
        self._size = size_of(marks.points)
        if self.count < 3 * setup.basis.size:
            # The model can pass through so few points, and would spend many steps on doing so exactly.
            self.least_noise = _FINEST * self._size * float(np.sqrt(marks.weights.mean()))
        # Each point's error is multiplied by a matrix, which holds its weight in each direction.
        self._metric = np.sqrt(marks.weights)[:, None, None] * np.eye(seen)
        self._refreshes = 0

    def start(self, weights: Floats, pose: Similarity | None) -> Similarity:
        known = self._points.locate(weights)
        if not self._setup.solve_pose:
            pose = pose or Similarity.identity(known.shape[1])
            if self._camera and pose(known)[:, 2].min() <= 0:
                raise ValueError("with solve_pose=False the model must already stand before the camera")
            return pose
        pairs = self._marks.paired(self._setup.basis.model, known)
        name = f"the landmarks in {self._marks.name}"
        if not self._camera:
            return pairs.checked_pose(name)
        aimed = AimedCamera(self._camera, pairs.seen)
        return aimed.rigid_pose(replace(pairs, seen=aimed.pixels).checked_pose(name), known)

    def refresh(self, weights: Floats, pose: Similarity) -> None:
        self._refreshes += 1
        if self._refreshes > _REFRESHES:
            return
        shaping: Floats = np.eye(self._metric.shape[1])
        if self._sliding:
            away = pose(self.motion.centre) @ pose.rotation if self._camera else pose.rotation[2]
            self._sliding.move(self._points, weights, -away)
            shaping = self._sliding.slackness(lambda points: self._project(pose(points)))
        trust = self._trust(self._errors(weights, pose))
        self._metric = np.sqrt(self._marks.weights * trust)[:, None, None] * shaping
        self.count = float(trust.sum()) * self._metric.shape[1]

    def residuals(self, weights: Floats, pose: Similarity) -> Floats:
        return self._weighted(self._errors(weights, pose))

    def linearise(self, weights: Floats, pose: Similarity) -> tuple[Floats, Floats]:
        points = self._points.locate(weights)
        posed = pose(points)
        slopes = self._metric @ self._projection_slopes(posed) @ (pose.scale * pose.rotation)
        moves = np.concatenate([self._points.modes, self.motion.jacobian(points)], axis=2)
        jacobian = slopes @ moves
        return self._weighted(self._project(posed) - self._marks.points), jacobian.reshape(
            -1, jacobian.shape[2]
        )

    def pin_unseen(self, curvature: Floats, pose: Similarity) -> None:
        if self._in_picture and not self._camera and self.motion.size:
            block, depth = curvature[self.motion.shifts, self.motion.shifts], pose.rotation[2]
            block += block.trace() * depth[:, None] * depth

    def report(self, weights: Floats, pose: Similarity) -> Report:
        lengths = np.linalg.norm(self._errors(weights, pose), axis=1)
        distances = np.full(self._marks.n_given, np.nan)
        distances[self._marks.rows] = lengths
        residual = float(np.sqrt(np.average(lengths**2, weights=self._marks.weights)))
        failure = None
        if np.median(lengths) > _FAILED * self._size:
            failure = f"the fitted landmarks miss the given ones by {residual / self._size:.0%} of their size"
        return Report(residual, "pixels" if self._in_picture else "target units", distances, failure)

    def _errors(self, weights: Floats, pose: Similarity) -> Floats:
        return self._project(pose(self._points.locate(weights))) - self._marks.points

    def _weighted(self, errors: Floats) -> Floats:
        return (self._metric @ errors[:, :, None]).ravel()

    def _project(self, posed: Floats) -> Floats:
        if not self._camera:
            return posed[:, : self._metric.shape[1]]
        # A step that takes a point behind the camera is refused for its cost.
        return self._camera.project(posed) if posed[:, 2].min() > 0 else np.full((len(posed), 2), 1e100)

    def _projection_slopes(self, posed: Floats) -> Floats:
        slopes = np.eye(self._metric.shape[1], posed.shape[1])
        if not self._camera:
            return slopes
        depths = posed[:, 2, None, None]
        return (slopes - posed[:, :2, None] / depths * [0, 0, 1]) * (self._camera.focal_length / depths)

    def _trust(self, errors: Floats) -> Floats:
        """1 for each point, but less for one that strays far beyond the others."""
        if len(errors) < _ENOUGH_TO_OUTVOTE:
            return np.ones(len(errors))
        squares = (errors * errors).sum(axis=1)
        limit = max(16 * np.sort(squares)[len(squares) // 2], (0.05 * self._size) ** 2)
        trust: Floats = (limit / np.maximum(squares, limit)) ** 2
        return trust
