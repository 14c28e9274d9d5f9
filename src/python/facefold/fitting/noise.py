"""The noise level that the data support."""

import math

# Before the data speak, noise is thought to be about this share of the model's own variation...
_TYPICAL_SHARE = 0.5
# ...as firmly as this many observations would say so.
_FIRMNESS = 3.0
# Below this share of the variation, the prior has no say left and only rounding remains.
_LEAST_SHARE = 1e-5


def estimate_noise(squares: float, spare: float, variation: float) -> float:
    """One round of MacKay's fixed point for the noise that makes the data most probable.

    With few points the evidence is flat, so the noise's logarithm has a logistic prior. Its tails are
    straight: it decides when there are few spare residuals, yet exact data still drive the estimate to zero.

    Parameters
    ----------
    squares : float
        The sum of squared residuals.
    spare : float
        The number of residuals, less the number of unknowns that they determine.
    variation : float
        The standard deviation of one residual among the model's own shapes.
    """
    typical, spare = (_TYPICAL_SHARE * variation) ** 2, max(spare, 0.0)
    # The positive root v of squares / v - spare + firmness * (typical - v) / (typical + v) = 0.
    a, b, c = spare + _FIRMNESS, squares + (_FIRMNESS - spare) * typical, squares * typical
    root = math.hypot(b, 2 * math.sqrt(a * c))
    variance = (b + root) / (2 * a) if b >= 0 else 2 * c / (root - b)
    return max(math.sqrt(variance), _LEAST_SHARE * variation) or 1.0
