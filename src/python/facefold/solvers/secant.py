"""Curvature learnt from gradients."""

import numpy as np

from .._checks import Floats


def corrected(curvature: Floats, step: Floats, gradient_change: Floats) -> Floats:
    """The BFGS update, with Powell's damping so that a semi-definite matrix stays so."""
    expected = curvature @ step
    predicted, found = float(step @ expected), float(step @ gradient_change)
    if not predicted > 0:
        return curvature
    if found < 0.2 * predicted:
        share = 0.8 * predicted / (predicted - found)
        gradient_change, found = share * gradient_change + (1 - share) * expected, 0.2 * predicted
    changes = np.array([gradient_change, expected])
    updated: Floats = curvature + (changes.T * [1 / found, -1 / predicted]) @ changes
    return updated
