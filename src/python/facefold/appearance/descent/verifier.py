"""Whether a fit has found a face."""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from facefold import _core
from facefold._core.checks import Floats, as_floats, as_number, frozen
from facefold.geometry.alignment import unit_rows
from facefold.io.archive import Record

from .features import Features, Pyramid
from .prior import Estimate

# The first modes, such as a turn of the head, change which edges to expect.
_LEADING_MODES = 3
_RIDGE = 10.0
# Lost fits contort the shape. The score falls by this for each typical length past the first.
_CONTORTION_COST = 0.25
# A handful of training faces must not set a standard that anything meets, or that nothing does.
_LEAST_LIKENESS = 0.4
_LEAST_LENGTH = 2.5


class Verifier:
    """Scores a fit by how well its edges match those expected of its shape.

    ``likeness`` and ``length`` are the correlation and the coefficients' length of a typical good fit.
    """

    def __init__(self, features: Features, templates: ArrayLike, likeness: float, length: float) -> None:
        self._features = features
        shape = (1 + _LEADING_MODES, len(np.unique(features.windows)) * _core.appearance.ORIENTATIONS)
        self._templates = frozen(as_floats("templates", templates, shape, dtype=np.float32))
        self._likeness = as_number("likeness", likeness, _LEAST_LIKENESS)
        self._length = as_number("length", length, _LEAST_LENGTH)

    @classmethod
    def learn(cls, features: Features, fits: Sequence[tuple[Pyramid, Estimate]]) -> Self:
        """From the pyramids of training faces, and the fits to them."""
        edges = np.array([features.core.edges(pyramid, estimate) for pyramid, estimate in fits])
        terms = np.array([_terms(estimate.coefficients) for _, estimate in fits])
        regression = np.linalg.solve(terms.T @ terms + np.diag([0] + [_RIDGE] * _LEADING_MODES), terms.T)
        # Each face is compared with what the others lead one to expect.
        hat = terms @ regression
        np.fill_diagonal(hat, 0)
        likeness = np.median(np.vecdot(unit_rows(hat @ edges), edges))
        length = float(np.median([np.linalg.norm(estimate.coefficients) for _, estimate in fits]))
        return cls(features, regression @ edges, max(likeness, _LEAST_LIKENESS), max(length, _LEAST_LENGTH))

    def score(self, pyramid: Pyramid, estimate: Estimate) -> float:
        """About 1 for a fit like those to the training faces, and 0 for one with no likeness to them."""
        coefficients, edges = estimate.coefficients, self._features.core.edges(pyramid, estimate)
        expected = _terms(coefficients) @ self._templates
        likeness = expected @ edges / (math.sqrt(expected @ expected) or 1)
        excess = max(math.sqrt(coefficients @ coefficients) / self._length - 1, 0)
        return max(float(likeness) / self._likeness - _CONTORTION_COST * excess, 0.0)

    def to_record(self) -> Record:
        """The arguments that make this verifier, beside its features."""
        return {"templates": self._templates, "likeness": self._likeness, "length": self._length}


def _terms(coefficients: Floats) -> Floats:
    """What the expected edges are linear in: 1 and the leading coefficients, of which there may be fewer."""
    terms, leading = np.zeros(1 + _LEADING_MODES, np.float32), coefficients[:_LEADING_MODES]
    terms[0], terms[1 : 1 + len(leading)] = 1, leading
    return terms
