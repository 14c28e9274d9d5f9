"""One term's place in a fit, and what the fit has learnt about it."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._checks import Floats
from ..alignment import Similarity
from ..solvers import Quadratic, corrected
from ..targets.protocol import Term
from .noise import estimate_noise

# A smaller change in the noise estimate is ignored, so that the cost comes to rest.
_NOISE_SETTLED = 0.03


class State(NamedTuple):
    """A fit's unknowns: identity and expressions as one vector, and each term's pose."""

    values: Floats
    poses: tuple[Similarity, ...]
    # The step that led here.
    step: Floats | None = None


class Observation:
    """A term, whose ``weights`` and ``freedoms`` stand at these indices among all the unknowns."""

    def __init__(self, term: Term, number: int, weights: Any, freedoms: slice) -> None:
        self.term, self.number, self.weights, self.freedoms = term, number, weights, freedoms
        self.columns = np.concatenate([weights, np.arange(freedoms.start, freedoms.stop)])
        # Indexing a matrix with slices is many times quicker, where it is possible.
        leading = self.columns[-1] == len(self.columns) - 1
        self.block: Any = (slice(len(self.columns)),) * 2 if leading else np.ix_(self.columns, self.columns)
        self.noise = math.nan
        self.quadratic = Quadratic(math.nan, np.zeros(0), np.zeros((0, 0)))
        self.restart()

    def restart(self) -> None:
        """Forget the curvature, because the term has changed."""
        self._expanded_at: State | None = None

    def unknowns(self, state: State) -> tuple[Floats, Similarity]:
        """The term's weights and pose."""
        return state.values[self.weights], state.poses[self.number]

    @property
    def precision(self) -> float:
        """What turns the term's cost into minus its log likelihood."""
        return self.term.weight / (2 * self.noise**2)

    @property
    def tolerance(self) -> float:
        """A rise in the log posterior that is not worth a step."""
        term = self.term
        return term.weight * term.tolerance + self.precision * term.count * term.resolution**2

    def expand(self, state: State, step: Floats | None) -> None:
        """Renew `quadratic`. ``step`` led here from the last expansion, if any one step did."""
        unknowns = self.unknowns(state)
        self.term.refresh(*unknowns)
        if self.term.costly and self._expanded_at is not None:
            cost, gradient = self.term.slope(*unknowns)
            curvature = self.quadratic.curvature
            if step is not None:
                curvature = corrected(curvature, step[self.columns], gradient - self.quadratic.gradient)
            self.quadratic = Quadratic(cost, gradient, curvature)
        else:
            self.quadratic = self.term.expand(*unknowns)
        self._expanded_at = state

    def share_of(self, covariance: Floats) -> float:
        """How many of the unknowns this term determines."""
        return self.precision * float(np.vdot(covariance[self.block], self.quadratic.curvature))

    def update_noise(self, determined: float, n_components: int) -> None:
        """Take the term's noise level, or estimate it given how many unknowns the term determines."""
        if self.term.noise is not None:
            self.noise = self.term.noise
            return
        cost, _, curvature = self.quadratic
        count = max(self.term.count, 1.0)
        variation = math.sqrt(abs(curvature[:n_components, :n_components].trace()) / (2 * count))
        noise = max(
            estimate_noise(cost, count - determined, variation), self.term.least_noise, self.term.resolution
        )
        if not abs(noise - self.noise) <= _NOISE_SETTLED * self.noise:
            self.noise = noise
