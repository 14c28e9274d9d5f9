"""Weightings of the normal error that lead out of its local minima.

Where a model cannot match a target, a few thin triangles end up folded the wrong way, and the cost rises
before they turn over. Pulling harder on them, or not at all, takes the shape past that ridge.
"""

import math
from collections.abc import Callable

import numpy as np

from ..._checks import Floats

_FOLDED = math.radians(20)
# Errors past three times the root mean square hold a thousandth of the cost if they are Gaussian.
_OUTLYING, _HEAVY_TAIL = 3.0, 0.02
_WORST = 8


class Errors:
    """The angles (vertices,) by which normals miss, in radians, and each one's share in the cost."""

    def __init__(self, angles: Floats, shares: Floats) -> None:
        self.costs = shares * angles**2
        self.outlying = (angles**2 > _OUTLYING**2 * self.costs.sum() / shares.sum()) & (shares > 0)
        self.has_folds = bool(
            (angles[self.outlying] > _FOLDED).any()
            and self.costs[self.outlying].sum() > _HEAVY_TAIL * self.costs.sum()
        )


def _pull_on_outliers(strength: float) -> Callable[[Errors, Floats], Floats]:
    return lambda errors, _: np.where(errors.outlying, strength, 1.0)


def _pull_on_the_worst(errors: Errors, influence: Floats) -> Floats:
    factors = np.ones(len(influence))
    factors[np.argsort(-influence * errors.costs)[:_WORST]] = 30
    return factors


def _ignore_the_wildest(_: Errors, influence: Floats) -> Floats:
    return (influence <= np.quantile(influence, 0.98)).astype(np.float64)


# For each detour: how its normals are weighted, if not as the target's are, and the factors (vertices,) on
# the vertices' weights, given how fast each normal turns (vertices,).
DETOURS = (
    (None, _pull_on_outliers(6)),
    (None, _pull_on_the_worst),
    (None, _ignore_the_wildest),
    ("area", _pull_on_outliers(30)),
)
