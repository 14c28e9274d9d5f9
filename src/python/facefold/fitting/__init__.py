"""Fitting shape models to targets."""

from .fit import fit, fit_many
from .result import FitResult

__all__ = ["FitResult", "fit", "fit_many"]
