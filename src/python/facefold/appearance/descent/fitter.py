"""Running the stages from coarse to fine."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from facefold import _core
from facefold._core.checks import Floats, Image, as_count, as_floats, frozen
from facefold.appearance.landmark_checks import share_inside
from facefold.io.archive import Record

from .features import Features, Pyramid, make_pyramid
from .prior import MOTIONS, Estimate, ShapePrior
from .verifier import Verifier

# The order in which stages run. Stage 0 sees farthest but leans on the background, so it is a second try.
FIRST_TRY = (1, 1, 2, 3, 4)
_SECOND_TRY = (0, 0, 0, *FIRST_TRY)
_STAGES = 5
VERIFIED_STAGE = 3
# Under the first score a fit is tried again, and under the second it has failed.
_DOUBTFUL = 0.75
_FOUND = 0.5
_LEAST_FACE_PIXELS = 8
# How far off a rough start is taken to be, in radii of the face.
_START_NOISE = 0.05
_SCORE = attrgetter("score")


@dataclass(frozen=True, eq=False, repr=False)
class AppearanceFit:
    """What `AppearanceModel.fit` found.

    Attributes
    ----------
    landmarks : (k, 2) array
        Points (x, y) in the image. They mean nothing unless the fit converged.
    converged : bool
        Whether they lie on a face like the model's.
    score : float
        About 1 for a fit as good as those to the training photographs. Under 0.5 the fit has failed.
    reason : str
        The outcome in words.
    """

    landmarks: Floats
    converged: bool
    score: float
    reason: str

    def __repr__(self) -> str:
        return f"<AppearanceFit: {len(self.landmarks)} landmarks, score {self.score:.2f}, {self.reason}>"


class Stage:
    """Measures each anchor's offset from its window, and weighs the measurements against the prior.

    Parameters
    ----------
    filters : (anchors, 2, features) array
        From a window's contents to a measurement of its anchor's offset.
    gain : (MOTIONS + n, 2 anchors + n + 1) array
        From the measurements, the present coefficients and 1 to the update.
    """

    def __init__(self, features: Features, n_modes: int, filters: ArrayLike, gain: ArrayLike) -> None:
        anchors, cells = features.windows.shape

        def checked(name: str, value: ArrayLike, *shape: int) -> Floats:
            return frozen(as_floats(name, value, shape, dtype=np.float32))

        self.features = features
        self._filters = checked("filters", filters, anchors, 2, cells * _core.appearance.ORIENTATIONS)
        self._gain = checked("gain", gain, MOTIONS + n_modes, 2 * anchors + n_modes + 1)
        self.core = _core.appearance.Stage(features.core, self._filters, self._gain)

    def to_record(self) -> Record:
        """What `Fitter.from_record` needs of it beside the prior."""
        size, window = self.features.size, self.features.window
        return {"size": size, "window": window, "filters": self._filters, "gain": self._gain}


class Fitter:
    """A shape prior, the stages from coarse to fine, and the verifier of their result."""

    def __init__(self, prior: ShapePrior, stages: Sequence[Stage], verifier: Verifier) -> None:
        self.prior, self._stages, self._verifier = prior, tuple(stages), verifier

    def fit(self, image: Image, start: Floats) -> AppearanceFit:
        """Find the landmarks in a checked image, from checked rough ones."""
        fit = self._search(image, start)
        if not fit.converged or fit.score >= _DOUBTFUL:
            return fit
        # A face far from the start lies partly beyond the pyramid, which is built around the start.
        return max(fit, self._search(image, fit.landmarks), key=_SCORE)

    def to_record(self) -> Record:
        """Everything that defines the fitter."""
        stages = [stage.to_record() for stage in self._stages]
        return {"prior": self.prior.to_record(), "stages": stages, "judge": self._verifier.to_record()}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        """The fitter that `to_record` described."""
        as_count("the number of stages", len(record["stages"]), _STAGES, _STAGES)
        prior = ShapePrior(**record["prior"])
        stages = []
        for level, stage in enumerate(record["stages"]):
            features = Features(prior, level, stage["size"], stage["window"])
            stages.append(Stage(features, len(prior.modes), stage["filters"], stage["gain"]))
        return cls(prior, stages, Verifier(stages[VERIFIED_STAGE].features, **record["judge"]))

    def _search(self, image: Image, start: Floats) -> AppearanceFit:
        first = self.prior.core.nearest(start, _START_NOISE)
        if not (side := self.prior.size * first.scale) >= _LEAST_FACE_PIXELS:
            problem = f"start spans under {_LEAST_FACE_PIXELS} pixels; is it in fractions of the image?"
            return _not_tried(start, problem)
        pyramid = make_pyramid(image, start, side, [stage.features.size for stage in self._stages])
        fit = self._attempt(FIRST_TRY, pyramid, first)
        if fit.score >= _DOUBTFUL:
            return fit
        if not share_inside(start, image):
            return _not_tried(start, "start lies outside the image")
        return max(fit, self._attempt(_SECOND_TRY, pyramid, first), key=_SCORE)

    def _attempt(self, order: Sequence[int], pyramid: Pyramid, first: Estimate) -> AppearanceFit:
        estimate = run(self._stages, order, pyramid, first)
        score = self._verifier.score(pyramid, estimate)
        reason = "converged" if score >= _FOUND else "failed: no face like the model's lies near start"
        return AppearanceFit(self.prior.core.landmarks(estimate), score >= _FOUND, score, reason)


def run(stages: Sequence[Stage], order: Sequence[int], pyramid: Pyramid, estimate: Estimate) -> Estimate:
    """An estimate after some stages have refined it in turn."""
    return _core.appearance.descend([stages[index].core for index in order], pyramid, estimate)


def _not_tried(start: Floats, problem: str) -> AppearanceFit:
    return AppearanceFit(start.copy(), False, 0.0, f"failed: {problem}")
