"""A clip's head: one identity from a few key frames, then each frame's pose and expression."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from facefold import _core
from facefold._core.checks import Floats, Mask, PathLike, as_array, as_count
from facefold.geometry.alignment import Similarity
from facefold.geometry.camera import Camera, as_camera, view_angles, view_rotation
from facefold.io import progress as bars
from facefold.shape.model import ShapeModel, as_shape_model
from facefold.targets import Combined, Landmarks
from facefold.targets.basis import basis_of, unpacked
from facefold.targets.landmarks.marks import UnitsError
from facefold.targets.landmarks.target import DetectedTerm, LandmarkTerm
from facefold.targets.protocol import Setup

from .fit import fit
from .problem import MAX_ITERATIONS, observation_of

_KEY_FRAMES = 6
# A detector errs alike in every frame, so together the key frames count as this many photographs.
_INDEPENDENT = 2
# Frames are averaged within about this many of each other, if their poses differ by about this many degrees.
_SMOOTH_FRAMES, _SMOOTH_DEGREES = 3, 0.7
# As shares of the landmarks' size: the misfit that halves the confidence, and that of a frame that is lost.
_DOUBTFUL, _LOST = 0.1, 0.2


@dataclass(frozen=True, eq=False, repr=False)
class Clip:
    """A tracked head. Each array but ``coefficients`` has a row a frame, which is NaN where it was not found.

    Attributes
    ----------
    coefficients : (n,) array
        The one identity.
    found : (frames,) bool array
    angles : (frames, 3) array
        Yaw, pitch and roll in degrees, as in `FitResult.angles`.
    positions : (frames, 3) array
        Of the middle of the model's landmarks: x and y in pixels, and the pixels in one of the model's units.
        With a camera, x, y and z in its frame and the model's units.
    expressions : (frames, e) array
    confidence : (frames,) array
        From 0 to 1: how closely the model meets the landmarks. It is 0 where the face was not found.
    times : (frames,) array
        A video's seconds since its first frame; otherwise NaN.
    """

    coefficients: Floats
    found: Mask
    angles: Floats
    positions: Floats
    expressions: Floats
    confidence: Floats
    times: Floats
    model: ShapeModel
    camera: Camera | None

    @property
    def blendshapes(self) -> dict[str, Floats]:
        """Each expression's weights (frames,), by name. ICT-FaceKit's names become ARKit's."""
        names = self.model.expression_names or [f"expression{i}" for i in range(self.model.n_expressions)]
        columns = defaultdict(list)
        for name, weights in zip(names, self.expressions.T, strict=True):
            # ARKit has one shape for both sides of these two.
            whole = re.sub(r"^(browInnerUp|cheekPuff)_[LR]$", r"\1", name)
            columns[re.sub("_L$", "Left", re.sub("_R$", "Right", whole))].append(weights)
        return {name: np.mean(sides, axis=0) for name, sides in columns.items()}

    def vertices(self, frame: int) -> Floats:
        """The shape (vertices, 3) in one frame, posed as `FitResult.vertices` is."""
        if not self.found[as_count("frame", frame, -len(self.found), len(self.found) - 1)]:
            raise ValueError(f"the face was not found in frame {frame}")
        x, y, last = self.positions[frame]
        scale, place = (1.0, (x, y, last)) if self.camera else (last, (x, y, 0))
        shape = self.model.decode(
            self.coefficients, self.expressions[frame] if self.expressions.size else None
        )
        pose = Similarity(scale, view_rotation(*self.angles[frame]), np.array(place))
        return pose(shape - _middle(self.model))

    def __repr__(self) -> str:
        return f"<Clip: a face in {self.found.sum()} of {len(self.found)} frames>"


def track(
    model: ShapeModel,
    frames: PathLike | Iterable[ArrayLike | PathLike | None],
    *,
    camera: Camera | None = None,
    face: int | None = None,
    smooth: bool = True,
    progress: bool = False,
) -> Clip:
    """Follow one person's head through a clip.

    Parameters
    ----------
    model : ShapeModel
    frames : path, or iterable of arrays
        A video, a folder of pictures, or each frame's image, image file or landmarks (k, 2), as
        `targets.Landmarks` takes them. A frame that is None or all NaN is lost.
        Images are read one at a time, and not kept.
    camera : Camera, optional
    face : int, optional
        Which face to follow, counting from 0 at the left of the first frame that shows any.
    smooth : bool
        Steady the pose where the head is nearly still. Expressions are never smoothed.
    progress : bool
    """
    model, camera = as_shape_model(model), as_camera(camera)
    if model.mean.shape[1] != 3:
        raise ValueError("the model is 2D; tracking needs a 3D model")
    middle = _middle(model)
    timed = list(bars.track(_landmarks(frames, face), "Finding the face", progress))
    marks = [points for _, points in timed]
    identity = _identity(model, [points for points in marks if points is not None], camera)

    poses, expressions = np.full((len(marks), 6), np.nan), np.full((len(marks), model.n_expressions), np.nan)
    confidence = np.zeros(len(marks))
    for number, weights, pose, misfit in _follow(
        model, identity, bars.track(marks, "Fitting", progress), camera
    ):
        x, y, z = pose.scale * pose.rotation @ middle + pose.translation
        poses[number] = *view_angles(pose.rotation), x, y, z if camera else pose.scale
        expressions[number], confidence[number] = weights, 1 / (1 + (misfit / _DOUBTFUL) ** 2)
    if not confidence.any():
        raise ValueError(
            "the model could not be fitted to any frame's landmarks; is it a model of this face?"
        )
    if smooth:
        poses = _steadied(poses, float(np.ptp(model.landmark_points.locate(model.mean))), camera is None)
    times = np.array([time for time, _ in timed])
    return Clip(
        identity, confidence > 0, poses[:, :3], poses[:, 3:], expressions, confidence, times, model, camera
    )


def _landmarks(
    frames: PathLike | Iterable[ArrayLike | PathLike | None], face: int | None
) -> Iterator[tuple[float, Floats | None]]:
    """Each frame's time, and its landmarks if it has any."""
    from facefold.detection import as_rgb
    from facefold.detection.following import Follower
    from facefold.io.video import read_frames

    if not isinstance(frames, os.PathLike | Iterable):
        raise ValueError(f"frames must be a path, images or landmarks, not {type(frames).__name__}")
    timed = (
        read_frames(frames) if isinstance(frames, str | os.PathLike) else ((np.nan, each) for each in frames)
    )
    follow = Follower(face)
    for number, (time, frame) in enumerate(timed):
        if isinstance(frame, str | os.PathLike):
            frame = as_rgb(frame)
        array = None if frame is None else as_array(f"frames[{number}]", frame, (...,))
        if array is None or (array.size and math.isnan(array.flat[0]) and np.isnan(array).all()):
            yield time, None
        elif array.shape[1:] == (2,):
            yield time, array.astype(np.float64)
        elif array.ndim == 3 or (array.ndim == 2 and array.shape[1] > 3):
            yield time, follow(array)
        else:
            raise ValueError(f"frames[{number}] must be an image or landmarks (k, 2), not {array.shape}")


def _identity(model: ShapeModel, marks: list[Floats], camera: Camera | None) -> Floats:
    """From a frame in each of several equal stretches. Most faults are raised only if all have them."""
    keys, faults = [], [ValueError("no face was found in any frame")]
    for stretch in np.array_split(np.arange(len(marks)), _KEY_FRAMES):
        for number in np.roll(stretch, len(stretch) // 2)[:: len(stretch) // _KEY_FRAMES + 1]:
            try:
                target = Landmarks(marks[number], camera=camera)
                _term(model, target).start(np.zeros(basis_of(model).size), None)
            except ValueError as error:
                faults.append(error)
            else:
                keys.append(target)
                break
    if not keys:
        raise faults[-1]
    # A turned or a distant face may hide a mistake in units, and a stray frame may look like one.
    if 2 * len(in_units := [each for each in faults if isinstance(each, UnitsError)]) >= len(keys):
        raise in_units[-1]
    share = _INDEPENDENT / len(keys) if isinstance(_term(model, keys[0]), DetectedTerm) else 1
    while keys:
        result = fit(model, Combined(keys, [min(share, 1)] * len(keys)))
        if result.converged:
            return result.coefficients.astype(np.float64)
        sound = [key for key, part in zip(keys, result.parts, strict=True) if not part.failure]
        keys = sound if len(sound) < len(keys) else []
    raise ValueError(f"no identity could be fitted to the frames: {result.reason}")


def _follow(
    model: ShapeModel, identity: Floats, marks: Iterable[Floats | None], camera: Camera | None
) -> Iterator[tuple[int, Floats, Similarity, float]]:
    """Each found frame's number, expression, pose and misfit."""
    follower, last = None, None
    for number, points in enumerate(marks):
        found = None
        if points is not None and follower and last:
            found = follower(points, *last)
        if points is not None and not (found and found[2] < _DOUBTFUL):
            with suppress(ValueError):  # as for the zeros that some trackers write where they fail
                term = _term(model, Landmarks(points, camera=camera))
                found = _from_rest(model, identity, term)
                follower = follower or (term.follower(identity) if isinstance(term, DetectedTerm) else None)
        last = found[:2] if found and found[2] < _LOST else None
        if found and last:
            yield number, found[0], unpacked(found[1], 3), found[2]


def _from_rest(model: ShapeModel, identity: Floats, term: LandmarkTerm) -> tuple[Floats, Floats, float]:
    weights = np.append(identity, np.zeros(model.n_expressions))
    observation = observation_of(term, weights, term.start(weights, None))
    compiled = _core.fitting.Fit([observation], len(identity), math.inf, False, model.blendshapes, False)
    compiled.run(MAX_ITERATIONS, hold_identity=True)
    weights, row, *_ = compiled.summary()["estimates"][0]
    return weights[len(identity) :], row, term.report(weights, unpacked(row, 3)).residual / term.marks.size


def _term(model: ShapeModel, target: Landmarks) -> LandmarkTerm:
    return cast(LandmarkTerm, target.terms(Setup(basis_of(model), solve_pose=True))[0])


def _middle(model: ShapeModel) -> Floats:
    middle: Floats = model.landmark_points.locate(model.mean).mean(axis=0, dtype=np.float64)
    return middle


def _steadied(poses: Floats, size: float, in_pixels: bool) -> Floats:
    """A bilateral filter in time, which leaves a quick move alone. ``size`` is the face's, in model units."""
    # A shift counts as the turn that would move the face's points as far.
    per_unit = np.degrees(2 / size)
    scales = np.ones_like(poses)
    scales[:, 3:] = (
        per_unit / poses[:, 5:] * [1, 1, size / 2] if in_pixels else per_unit * np.array([1, 1, 0.1])
    )
    changes, totals = np.zeros_like(poses), np.ones((len(poses), 1))
    for lag in range(1, 2 * _SMOOTH_FRAMES + 1):
        steps = poses[lag:] - poses[:-lag]
        squares = np.square(steps * scales[lag:] / _SMOOTH_DEGREES).mean(axis=1, keepdims=True)
        weights = np.nan_to_num(np.exp(-(squares + (lag / _SMOOTH_FRAMES) ** 2) / 2))
        for rows, sign in ((slice(None, -lag), 1), (slice(lag, None), -1)):
            changes[rows] += sign * weights * np.nan_to_num(steps)
            totals[rows] += weights
    return poses + changes / totals
