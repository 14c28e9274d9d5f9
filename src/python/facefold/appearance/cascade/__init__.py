"""Finding landmarks from a rough start, by a cascade of learned updates under a shape prior."""

from .fitter import AppearanceFit, Fitter
from .learning import Examples

__all__ = ["AppearanceFit", "Examples", "Fitter"]
