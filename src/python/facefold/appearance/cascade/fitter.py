"""Running the cascade."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from ..._checks import Floats, Image, as_count
from ...io.archive import Record
from ..landmark_checks import share_inside
from ..resampling import Crop
from .prior import Estimate, ShapePrior
from .probe import face_size, pyramid
from .stage import Stage
from .verdict import Judge

# The order in which stages run. Stage 0 sees farthest but leans on the background, so it is a second try.
NEAR = (1, 1, 2, 3, 4)
_FAR = (0, 0, 0, *NEAR)
JUDGED_STAGE = 3
_DOUBTFUL = 0.75
_FOUND = 0.5
_LEAST_FACE_PIXELS = 8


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


class Fitter:
    """A shape prior, the stages from coarse to fine, and the judge of their result."""

    def __init__(self, prior: ShapePrior, stages: Sequence[Stage], judge: Judge) -> None:
        self.prior, self._stages, self._judge = prior, tuple(stages), judge

    def fit(self, image: Image, start: Floats) -> AppearanceFit:
        """Find the landmarks in a checked image, from checked rough ones."""
        if not share_inside(start, image):
            return AppearanceFit(start.copy(), False, 0.0, "failed: start lies outside the image")
        if face_size(start) < _LEAST_FACE_PIXELS:
            reason = (
                f"failed: start spans under {_LEAST_FACE_PIXELS} pixels; is it in fractions of the image?"
            )
            return AppearanceFit(start.copy(), False, 0.0, reason)
        first = self.prior.nearest(start)
        levels = pyramid(image, self.prior.mean, first.motion, [stage.probe.size for stage in self._stages])
        score, estimate = self._attempt(NEAR, levels, first)
        if score < _DOUBTFUL:
            score, estimate = max((score, estimate), self._attempt(_FAR, levels, first), key=lambda a: a[0])
        is_found = score >= _FOUND
        reason = "converged" if is_found else "failed: no face like the model's lies near start"
        return AppearanceFit(self.prior.landmarks(estimate), is_found, score, reason)

    def to_record(self) -> Record:
        """Everything that defines the fitter."""
        stages = [stage.to_record() for stage in self._stages]
        return {"prior": self.prior.to_record(), "stages": stages, "judge": self._judge.to_record()}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        """The fitter that `to_record` described."""
        as_count("the number of stages", len(record["stages"]), max(NEAR) + 1, max(NEAR) + 1)
        prior = ShapePrior(**record["prior"])
        stages = [Stage.from_record(prior, stage) for stage in record["stages"]]
        return cls(prior, stages, Judge(stages[JUDGED_STAGE].probe, **record["judge"]))

    def _attempt(
        self, order: Sequence[int], levels: dict[int, Crop], first: Estimate
    ) -> tuple[float, Estimate]:
        estimate = run(self._stages, order, levels, first)
        return self._judge.score(levels, estimate), estimate


def run(
    stages: Sequence[Stage], order: Sequence[int], levels: dict[int, Crop], estimate: Estimate
) -> Estimate:
    """An estimate after some stages have refined it in turn."""
    for index in order:
        estimate = stages[index].refine(levels, estimate)
    return estimate
