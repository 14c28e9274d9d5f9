"""Finding landmarks from a rough start, by a cascade of learned updates under a shape prior.

A `Probe` warps the photograph onto the mean shape through the present estimate, and measures its edges. A
`Stage` reads from them how far off each landmark is, and weighs those readings against the `ShapePrior`. The
`Fitter` runs the stages from coarse to fine, and a `Judge` scores the result. `Examples` learns them all.
"""

from .fitter import AppearanceFit, Fitter
from .learning import Examples

__all__ = ["AppearanceFit", "Examples", "Fitter"]
