"""Fitting shape models to targets.

`fit` checks its `options`, and `preparation` binds the target to the model as a `posterior`: a `prior` and
one `observation` for each of the target's terms, each with its own `noise`. The default solver minimises
that and may take `detours`; `published` presents it to the paper's. `summary` then makes the `result`, whose
uncertainty is a `spread`.
"""

from .fit import fit, fit_many
from .objective import Objective
from .result import FitResult

__all__ = ["FitResult", "Objective", "fit", "fit_many"]
