"""Solvers in a ball or on a sphere. They see a problem only as cost, gradient and curvature."""

from .coarse_to_fine import NestedProblem, coarse_to_fine
from .damped import Problem, Solution, Stop, minimise
from .quadratic import Quadratic, Region, Step, best_step, inverse
from .secant import corrected

__all__ = [
    "NestedProblem",
    "Problem",
    "Quadratic",
    "Region",
    "Solution",
    "Step",
    "Stop",
    "best_step",
    "coarse_to_fine",
    "corrected",
    "inverse",
    "minimise",
]
