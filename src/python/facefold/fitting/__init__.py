"""Fitting shape models to targets."""

from .fit import fit, fit_many
from .objective import Objective
from .result import FitResult

__all__ = ["FitResult", "Objective", "fit", "fit_many"]
