"""Landmarks as a target."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from facefold import _core
from facefold._core.checks import Floats, as_floats
from facefold.detection import MESH_COUNTS, ibug
from facefold.geometry.alignment import Similarity, size_of
from facefold.geometry.camera import AimedCamera, Camera, as_camera
from facefold.io.model_base import once_per_model
from facefold.shape.model import ShapeModel
from facefold.shape.outline import PATH_STEPS, outline_of
from facefold.targets.basis import Basis, Motion, PointBasis, packed
from facefold.targets.protocol import Report, Setup, Stage, Target, Term, as_noise

from .calibration import DetectedPoints, detected_points, is_from_mesh, motion_onto
from .correspondence import LandmarkPairs
from .marks import Marks, UnitsError, landmark_basis

# The kernel scale is a share of the landmarks' size. The first step mends the pose, and so the Hessian.
_STAGES = (Stage(kernel_scale=0.25), Stage(rounds=8, tolerance=1e-2, kernel_scale=0.25))
# Among fewer landmarks, a stray one cannot be told from an unusual shape.
_ENOUGH_TO_OUTVOTE = 12
_TRUSTING_STAGES = tuple(stage._replace(kernel_scale=math.inf) for stage in _STAGES)
# As shares of the landmarks' size: the least noise, and the median error of a fit that has failed.
_FINEST, _FAILED = 3e-4, 0.25
# A shorter focal length is not in pixels.
_LEAST_FOCAL_LENGTH = 50
# Nor is one that puts the camera nearer than this share of the landmarks' span.
_NEAREST = 0.7
# For detected points: an error that marks a stray, and the share of the usual cost that a blendshape pays.
# The calibration's shared modes already explain most of what only looks like an expression.
_STRAY_MM, _EXPRESSION_PRIOR = 20, 0.375
# The way that they face, and how far they are from the mean's skin at most, as a share of their size.
_FRONT, _DRIFT = np.eye(3)[2], 0.2
# A frame of a clip starts near its answer, and a step that gains under this share of the cost is its last.
_MOST_STEPS, _FOLLOWING = 30, 5e-3
# The cosine of a turn between frames that is too far to follow: blendshapes take up part of it, and stick.
_JUMP = math.cos(math.radians(12))


class Landmarks(Target):
    """Some or all of a model's landmarks, as a photograph shows them or in space.

    The pose is found from the points alone. Points that are too few, mirrored, (row, column) or swapped
    raise a ValueError that says so, and a few stray ones are outvoted.

    Parameters
    ----------
    points : (k, 2) or (k, 3) array
        Pixels (x, y), or points in any frame and units. NaN rows are missing. An array (n, k, 2 or 3)
        holds several views of one person, each with its own pose and expression. The detector's 468 or 478
        points, and iBUG's 68, suit any model that has iBUG's landmarks, FLAME's 51 or Basel's named ones.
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
    detected : bool, optional
        Whether the points are the detector's, or `detection.to_ibug`'s, and so have their measured errors.
        By default this is told from the points.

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
        detected: bool | None = None,
    ) -> None:
        array = as_floats("points", points, (..., "landmarks", (2, 3)), allow_nan=True)
        if array.ndim > 3 or (array.ndim == 3 and not len(array)):
            raise ValueError(f"points must be (landmarks, 2 or 3) or one or more of those, not {array.shape}")
        camera = as_camera(camera)
        if camera is not None and array.shape[-1] != 2:
            raise ValueError("a camera was given, so points must be pixels (landmarks, 2), not 3D points")
        views = [array] if array.ndim == 2 else list(array)
        names = ["points"] if array.ndim == 2 else [f"points[{number}]" for number in range(len(array))]
        self.views = tuple(
            Marks.checked(name, view, indices, weights) for name, view in zip(names, views, strict=True)
        )
        self.dtype = array.dtype
        self.slide = bool(slide)
        self.camera = camera
        self.noise = as_noise(noise)
        self.detected = detected

    def terms(self, setup: Setup) -> list[Term]:
        seen, known = self.views[0].points.shape[1], setup.basis.model.mean.shape[1]
        if known == 2 and (seen == 3 or self.camera):
            raise ValueError("the model is 2D, so its landmarks must be (landmarks, 2), with no camera")
        model = setup.basis.model
        return [
            DetectedTerm(self, marks, setup)
            if self._is_detected(marks, model)
            else LandmarkTerm(self, marks, setup)
            for marks in self.views
        ]

    def _is_detected(self, marks: Marks, model: ShapeModel) -> bool:
        is_whole = marks.indices is None and marks.points.shape[1] == 2
        is_mesh = is_whole and marks.n_given in MESH_COUNTS and marks.n_given != len(model.landmark_points)
        is_ibug = is_whole and marks.n_given == ibug.COUNT
        if self.detected is None and not is_mesh:
            is_likely = is_ibug and len(marks.rows) == ibug.COUNT and is_from_mesh(marks.points)
            return is_likely and motion_onto(model) is not None
        if self.detected is not None and not self.detected:
            return False
        if not (is_whole and marks.n_given in (*MESH_COUNTS, ibug.COUNT)):
            raise ValueError("detected points must be all 478, 468 or 68, in 2D and with no indices")
        if motion_onto(model) is None:
            raise ValueError(
                "the detector's points need a 3D face model with +y up and +z out, and with iBUG's 68 "
                "landmarks, FLAME's 51 or Basel's named ones"
            )
        return True

    def __repr__(self) -> str:
        count, dimensions = self.views[0].points.shape
        views = f", {len(self.views)} views" if len(self.views) > 1 else ""
        return f"<Landmarks: {count} in {dimensions}D{views}{', perspective' if self.camera else ''}>"


class LandmarkTerm(Term):
    """Points that are where the model's landmarks are, but for independent noise."""

    def __init__(self, target: Landmarks, marks: Marks, setup: Setup) -> None:
        self._target, self._setup = target, setup
        self.noise, self.dtype = target.noise, target.dtype
        self.marks, self._mean = self._matched(marks)
        self.in_picture = marks.points.shape[1] < setup.basis.dimensions
        centre = np.einsum("kd->d", self._mean) / len(self._mean)
        self.motion = (
            Motion(centre, grow=not target.camera) if setup.solve_pose else Motion.fixed(len(centre))
        )
        self.stages = _STAGES if len(self._mean) >= _ENOUGH_TO_OUTVOTE else _TRUSTING_STAGES
        self.least_noise = _FINEST * marks.size * math.sqrt(marks.weights.sum() / len(marks.weights))
        self._camera = (target.camera.focal_length, target.camera.principal_point) if target.camera else None

    def _matched(self, marks: Marks) -> tuple[Marks, Floats]:
        """The points that are used, and their places on the mean shape."""
        marks = marks.matched(self._setup.basis.model)
        self._which = marks.which(self._setup.basis.model)
        return marks, landmark_basis(self._setup.basis).mean[self._which]

    def _paired(self, weights: Floats) -> LandmarkPairs:
        return self.marks.paired(self._setup.basis, weights, in_pixels=not self._camera)

    def start(self, weights: Floats, pose: Similarity | None) -> Similarity:
        camera = self._target.camera
        if not self._setup.solve_pose:
            pose = pose or Similarity.identity(self._mean.shape[1])
            if camera and pose(self._mean)[:, 2].min() <= 0:
                raise ValueError("with solve_pose=False the model must already stand before the camera")
            return pose
        pairs = self._paired(weights)
        if camera and pairs.size < 1 < camera.focal_length / _LEAST_FOCAL_LENGTH:
            raise self.marks.fractions_error()
        if camera and camera.focal_length < _NEAREST * (span := np.ptp(pairs.seen, axis=0).max()):
            raise UnitsError(
                f"a focal length of {camera.focal_length:g} is too short for landmarks that span {span:.0f} "
                "pixels; give it in pixels, not in mm"
            )
        name = f"the landmarks in {self.marks.name}"
        if not camera:
            return pairs.checked_pose(name)
        aimed = AimedCamera(camera, pairs.seen)
        return aimed.rigid_pose(
            replace(pairs, seen=aimed.pixels, size=size_of(aimed.pixels)).checked_pose(name), pairs.known
        )

    def compile(self, weights: Floats, pose: Similarity) -> "_core.terms.Term":
        basis, marks = self._setup.basis, self.marks
        slides = self._target.slide and self.in_picture
        points, outline = _with_paths(basis) if slides else (landmark_basis(basis), None)
        self._compiled = _core.terms.landmarks(
            points.compiled,
            self.motion.compiled,
            self._which,
            marks.points,
            marks.weights,
            marks.size,
            outline,
            self._camera,
        )
        return self._compiled

    def report(self, weights: Floats, pose: Similarity) -> Report:
        marks, lengths = self.marks, self._compiled.errors(weights, packed(pose))
        distances = np.full(marks.n_given, np.nan)
        distances[marks.rows] = lengths
        residual = math.sqrt(lengths**2 @ marks.weights / marks.weights.sum())
        failure = None
        if 2 * np.count_nonzero(lengths > _FAILED * marks.size) > len(lengths):
            failure = f"the fitted landmarks miss the given ones by {residual / marks.size:.0%} of their size"
        return Report(residual, "pixels" if self.in_picture else "target units", distances, failure)


class DetectedTerm(LandmarkTerm):
    """The detector's points, which drift from the skin and share their errors. The irises are not used."""

    def _matched(self, marks: Marks) -> tuple[Marks, Floats]:
        count = min(marks.n_given, *MESH_COUNTS)
        if count < marks.n_given:
            marks = marks.only(marks.rows < count)
        points = detected_points(self._setup.basis, count)
        self._points = points.weighted(marks.rows, marks.weights)
        return marks, self._points.basis.mean

    def _paired(self, weights: Floats) -> LandmarkPairs:
        marks, known = self.marks, self._points.basis.locate(weights)
        pairs = LandmarkPairs(known, marks.points, marks.weights, marks.rows, _FRONT, _DRIFT, marks.size)
        if not self._camera and pairs.are_fractions:
            raise marks.fractions_error()
        return pairs

    def compile(self, weights: Floats, pose: Similarity) -> "_core.terms.Term":
        # Strays are looked for only once a first step has found any large expression.
        self.stages = (
            Stage(),
            Stage(rounds=8, tolerance=1e-3, kernel_scale=_STRAY_MM * self._points.millimetre),
        )
        self._distance = float(np.linalg.norm(pose(self.motion.centre))) if self._camera else None
        self.least_noise = self._scatter(packed(pose))
        self._compiled = self._core_term(self._points, self.marks.points)
        return self._compiled

    def follower(
        self, identity: Floats
    ) -> Callable[[Floats, Floats, Floats], tuple[Floats, Floats, float] | None]:
        """A quick fit of one person to more points like these, from an expression and a packed pose.

        It gives those two anew and the misfit over the points' size, or None if a point is missing or
        the head has jumped.
        """
        # Neighbours say much the same, so every second one of the mesh's points stands for two.
        step = 2 if self.marks.n_given in MESH_COUNTS else 1
        rows = self.marks.rows[::step]
        some = self._points.weighted(
            np.arange(0, len(self._mean), step, dtype=np.int32), np.full(len(rows), float(step))
        )
        expressions = some.basis.modes[..., len(identity) :]
        person = some.basis.locate(np.append(identity, np.zeros(expressions.shape[-1])))
        seen = np.zeros((len(rows), 2))
        some = replace(some, basis=PointBasis(person, expressions))
        kept = self._core_term(some, seen)
        blendshapes, stages = self._setup.basis.model.blendshapes, [Stage(rounds=8, tolerance=_FOLLOWING)]
        size = size_of(person[:, :2]) / some.millimetre

        def follow(points: Floats, expression: Floats, pose: Floats) -> tuple[Floats, Floats, float] | None:
            if len(points) != self.marks.n_given or math.isnan(points.take(rows, 0, out=seen).sum()):
                return None
            # Under a camera depth is hardly seen, so an earlier view's Hessian will not do.
            term, scatter = self._core_term(some, seen) if self._camera else kept, self._scatter(pose)
            start = _core.fitting.Observation(term, stages, expression, pose, 1, scatter, 0, False)
            fit = _core.fitting.Fit([start], 0, math.inf, False, blendshapes, False)
            fit.run(_MOST_STEPS)
            was_facing, (expression, pose, *_) = pose[7:10], fit.summary()["estimates"][0]
            if pose[7:10] @ was_facing < _JUMP:
                return None
            lengths = term.errors(expression, pose)
            return expression, pose, math.sqrt(lengths @ lengths / len(rows)) / (size * scatter)

        return follow

    def _scatter(self, pose: Floats) -> float:
        """The pixels in a mm, in a packed pose: the noise level that the calibration measured."""
        zoom = self._camera[0] / (pose[7:10] @ self.motion.centre + pose[12]) if self._camera else pose[0]
        return float(zoom * self._points.millimetre)

    def _core_term(self, points: DetectedPoints, seen: Floats) -> "_core.terms.Term":
        basis, motion = points.basis.compiled, self.motion.compiled
        errors = points.response_at(self._distance), points.whitening
        return _core.terms.detected(basis, motion, seen, *errors, _EXPRESSION_PRIOR, self._camera)


@once_per_model
def _with_paths(basis: Basis) -> tuple[PointBasis, tuple[object, ...]]:
    """The basis at the landmarks and then along the outline's paths, and that outline for the core."""
    outline, marks = outline_of(basis.model), landmark_basis(basis)
    paths = basis.at(outline.paths)
    points = PointBasis(np.vstack([marks.mean, paths.mean]), np.vstack([marks.modes, paths.modes]))
    return points, (outline.landmarks, len(marks.mean), PATH_STEPS, outline.tangents, outline.neighbours)
