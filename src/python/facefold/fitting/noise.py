"""The noise level that the data support."""

import math

# Before the data speak, noise is thought to be about this share of the model's own variation...
_TYPICAL_SHARE = 0.5
# ...as firmly as this many observations would say so.
_FIRMNESS = 3.0
# Below this share of the variation, the prior has no say left and only rounding remains.
_LEAST_SHARE = 1e-5
# A smaller change in the level's logarithm is ignored, so that the cost comes to rest.
_SETTLED = 0.03
# After this many changes of direction, each further one halves the changes.
_FREE_REVERSALS = 2


class Noise:
    """A noise level that follows an estimate, and comes to rest even if that does not.

    An estimate can swing for ever, as when it lets in a blendshape that then lowers it.
    """

    def __init__(self) -> None:
        self.level = math.nan
        self.restart()

    def restart(self) -> None:
        """Follow freely again."""
        self._reversals, self._last_change = 0, 0.0

    def follow(self, estimate: float, floor: float) -> None:
        """Move towards an estimate, but not below a floor."""
        change = math.log(max(estimate, floor) / self.level)
        if abs(change) <= _SETTLED:
            return
        if change * self._last_change < 0:
            self._reversals += 1
        if self._reversals > _FREE_REVERSALS:
            estimate = self.level * math.exp(change * 0.5 ** (self._reversals - _FREE_REVERSALS))
        self.level, self._last_change = max(estimate, floor), change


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
