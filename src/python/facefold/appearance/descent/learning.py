"""Learning the stages, from training faces seen through wrong estimates."""

from typing import NamedTuple, TypeAlias

import numpy as np

from facefold import _core
from facefold._core.checks import Floats, Image
from facefold.geometry.alignment import size_of
from facefold.io.progress import track

from .augmentation import Augmentation, find_mirror
from .features import Features, Pyramid, make_pyramid
from .fitter import FIRST_TRY, VERIFIED_STAGE, Fitter, Stage, run
from .prior import MOTIONS, ShapePrior, face_size, motion_modes
from .regression import Regressors, learn_regressors
from .verifier import Verifier


class Level(NamedTuple):
    """A stage's view, and the standard deviations of the errors that it learns to undo."""

    size: int
    window: int
    shift: float  # in radii of the face
    deformation: float  # in standard deviations of the prior


_LEVELS = (
    Level(24, 5, 0.25, 0.5),
    Level(40, 5, 0.09, 0.7),
    Level(56, 3, 0.018, 0.25),
    Level(80, 3, 0.009, 0.18),
    Level(112, 3, 0.006, 0.12),
)
_MAX_PHOTOGRAPHS = 256
_MAX_VERIFIED = 64
# How many wrong estimates a stage learns from, and the range of sizes that they are scaled to.
_SAMPLES = 1280
_SEVERITIES = (0.3, 1.3)
# Growth and turn are wrong by this share of the shift.
_TURN_SHARE = 0.6
# A stage's errors also hold what the stage before leaves, this many times over.
_LEFT_OVER = 1.5
# The share of earlier stages' evidence that a stage keeps.
_MEMORY = 0.75
# Known landmarks are taken as this exact, in radii.
_LABEL_NOISE = 0.005

# A training photograph's pyramid and landmarks.
_Example: TypeAlias = tuple[Pyramid, Floats]


class Examples:
    """Collects small grey crops of the training photographs, evenly through a long series."""

    def __init__(self, mean: Floats, count: int) -> None:
        self._mean = (mean - mean.mean(axis=0)) / size_of(mean)
        self._wanted = set(_evenly(count, _MAX_PHOTOGRAPHS))
        self._faces: list[_Example] = []

    def offer(self, index: int, image: Image, landmarks: Floats) -> None:
        """Show one photograph of the series."""
        if index in self._wanted:
            side = face_size(self._mean) * size_of(landmarks)
            pyramid = make_pyramid(image, landmarks, side, [level.size for level in _LEVELS])
            self._faces.append((pyramid, landmarks))

    def learn(self, progress: bool = False) -> Fitter:
        """The fitter that these photographs teach. The same ones always give the same."""
        faces = self._with_reflections()
        prior = ShapePrior.learn(self._mean, np.array([landmarks for _, landmarks in faces]))
        learner = _Learner(prior, faces)
        stages = [learner.next_stage(level) for level in track(_LEVELS, "Learning to fit", progress)]
        fits = []
        for pyramid, landmarks in (faces[index] for index in _evenly(len(faces), _MAX_VERIFIED)):
            start = prior.core.nearest(landmarks, np.inf)  # the mean shape
            fits.append((pyramid, run(stages, FIRST_TRY, pyramid, start)))
        return Fitter(prior, stages, Verifier.learn(stages[VERIFIED_STAGE].features, fits))

    def _with_reflections(self) -> list[_Example]:
        """Each face, and after it its mirror image if the scheme has one."""
        mirror = find_mirror(self._mean)
        if mirror is None:
            return self._faces
        faces = []
        for pyramid, landmarks in self._faces:
            faces += [(pyramid, landmarks), (pyramid.mirrored(), mirror(landmarks))]
        return faces


class _Learner:
    """Learns stages in order, as a Kalman filter over motions and coefficients would use them."""

    def __init__(self, prior: ShapePrior, faces: list[_Example]) -> None:
        self._prior, self._faces = prior, faces
        self._truths = [prior.core.nearest(landmarks, _LABEL_NOISE) for _, landmarks in faces]
        self._rng = np.random.default_rng(0)
        self._anchor_field = prior.field(prior.anchor_points)
        self._anchor_modes = prior.at_anchors(np.vstack([motion_modes(prior.mean), prior.modes]))
        self._precision: Floats | None = None

    def next_stage(self, level: Level) -> Stage:
        features = Features(self._prior, _LEVELS.index(level), level.size, level.window)
        cells, offsets = self._samples(features, self._errors(level))
        regressors = learn_regressors(cells, offsets, features.windows, self._prior.anchor_points)
        gain, precision = self._gain(regressors)
        # The widest stage is often skipped, so the next one cannot count on its evidence.
        self._precision = None if level is _LEVELS[0] else precision
        return Stage(features, len(self._prior.modes), regressors.filters, gain)

    def _errors(self, level: Level) -> Floats:
        """Updates (samples, MOTIONS + n) that spoil a true estimate, from slightly to badly."""
        spread = np.full(len(self._anchor_modes), level.deformation)
        spread[:MOTIONS] = level.shift * np.array([1, 1, _TURN_SHARE, _TURN_SHARE])
        errors = spread * self._rng.standard_normal((_SAMPLES, len(spread)))
        if self._precision is not None:
            root = np.linalg.cholesky(np.linalg.inv(self._precision))
            errors += _LEFT_OVER * self._rng.standard_normal(errors.shape) @ root.T
        return np.asarray(errors * self._rng.uniform(*_SEVERITIES, (_SAMPLES, 1)))

    def _samples(self, features: Features, errors: Floats) -> tuple[Floats, Floats]:
        """The features through each error, and the anchors' offsets from their windows."""
        augment = Augmentation(features, self._rng)
        cells, offsets = [], []
        for sample, error in enumerate(errors.astype(np.float32)):
            index = sample * len(self._faces) // len(errors)
            (pyramid, landmarks), truth = self._faces[index], self._truths[index]
            error[MOTIONS:] += truth.coefficients
            estimate = truth.updated(error)
            histograms = _core.appearance.orientation_cells(augment(features.core.picture(pyramid, estimate)))
            cells.append(histograms.reshape(-1, _core.appearance.ORIENTATIONS))
            true = estimate.from_photograph(landmarks[self._prior.anchors]) - self._prior.anchor_points
            offsets.append(true - (estimate.coefficients @ self._anchor_field).reshape(-1, 2))
        return np.array(cells), np.array(offsets, np.float32)

    def _gain(self, regressors: Regressors) -> tuple[Floats, Floats]:
        """The most probable update as a matrix on (measurements, coefficients, 1), and its precision."""
        jacobian = regressors.response @ self._anchor_modes.T
        weighted = np.linalg.solve(regressors.noise, jacobian).T
        prior = np.eye(len(weighted))
        earlier = prior if self._precision is None else self._precision
        precision = prior + _MEMORY * (earlier - prior) + weighted @ jacobian
        # Measurements are offsets from windows that the present coefficients have moved already.
        of_coefficients = weighted @ regressors.response @ self._anchor_field.T
        if self._precision is not None:
            of_coefficients += _MEMORY * earlier[:, MOTIONS:]
        evidence = np.column_stack([weighted, of_coefficients, weighted @ regressors.intercepts])
        return np.linalg.solve(precision, evidence), precision


def _evenly(count: int, most: int) -> list[int]:
    """At most so many indices, spread through a series."""
    return [round(index) for index in np.linspace(0, count - 1, min(count, most))]
