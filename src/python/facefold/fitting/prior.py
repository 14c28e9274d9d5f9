"""What is believed of a face before any data are seen."""

import math
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist
from typing import Any, Self

import numpy as np

from .._checks import Floats, as_choice, as_number

# The share of Gaussian faces that count as plausible.
PLAUSIBLE = 0.999
MAX_DISTINCTIVENESS = 1e6
# A blendshape's weight w costs STRENGTH * log(1 + w / KNEE): steep at zero and flatter beyond. So most
# stay at exactly zero and cannot explain identity away, while one that the data need is hardly held back.
_STRENGTH, _KNEE = 4.0, 0.2


@dataclass(frozen=True)
class Radius:
    """How long the identity coefficients may be or, if ``fixed``, must be."""

    length: float
    fixed: bool

    @classmethod
    def of(cls, distinctiveness: Any, dimensions: int) -> Self:
        """The meaning of `facefold.fit`'s argument."""
        if isinstance(distinctiveness, str):
            free = as_choice("distinctiveness, if not a number,", distinctiveness, ("auto", "free")) == "free"
            return cls(math.inf if free else plausible_length(dimensions), False)
        share = as_number("distinctiveness", distinctiveness, 0, MAX_DISTINCTIVENESS)
        return cls(share * math.sqrt(dimensions), True)


@cache
def plausible_length(dimensions: int) -> float:
    """The length that 99.9% of standard Gaussian vectors stay within."""
    # Newton's method from Wilson and Hilferty's estimate: importing SciPy for it would outlast many fits.
    half, spread = dimensions / 2, 2 / (9 * dimensions)
    x = half * (1 - spread + NormalDist().inv_cdf(PLAUSIBLE) * math.sqrt(spread)) ** 3
    for _ in range(5):
        density = math.exp((half - 1) * math.log(x) - x - math.lgamma(half))
        series = np.cumprod(x / (half + np.arange(60 + 20 * int(math.sqrt(half))))).sum()
        x += PLAUSIBLE / density - float(series)
    return math.sqrt(2 * x)


@dataclass(frozen=True, eq=False)
class Prior:
    """Minus the log density: the unknowns at ``gaussian`` are standard, those at ``sparse`` blendshapes."""

    gaussian: slice
    sparse: slice
    # For each unknown, a factor on its cost if it is a blendshape.
    restraint: Floats

    def cost(self, values: Floats) -> float:
        standard = values[self.gaussian]
        sparse = _STRENGTH * self.restraint[self.sparse] @ np.log1p(values[self.sparse] / _KNEE)
        return float(standard @ standard / 2 + sparse)

    def add_derivatives(self, values: Floats, gradient: Floats, diagonal: Floats) -> None:
        """Add its gradient, and a curvature that lies above it, to the data's."""
        gradient[self.gaussian] += values[self.gaussian]
        gradient[self.sparse] += self.restraint[self.sparse] * _STRENGTH / (_KNEE + values[self.sparse])
        diagonal[self.gaussian] += 1
        diagonal[self.sparse] += 1
