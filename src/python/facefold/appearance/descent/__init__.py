"""Finding landmarks from a rough start, by supervised descent (Xiong and De la Torre 2013).

`Features` warps the photograph onto the mean shape through the present estimate, and takes histograms of
oriented gradients. A `Stage` regresses each landmark's offset on them, and weighs those measurements against
the `ShapePrior` as a Kalman filter would. The `Fitter` runs the stages, and a `Verifier` scores the result.
These classes hold and learn the numbers; ``src/cpp/appearance/descent.cpp`` applies them.
"""

from .fitter import AppearanceFit, Fitter
from .learning import Examples

__all__ = ["AppearanceFit", "Examples", "Fitter"]
