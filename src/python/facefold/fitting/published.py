"""A posterior, presented to the paper's solver as a cost on unit vectors."""

import math

import numpy as np

from .._checks import Floats
from ..solvers import Solution, Stop, coarse_to_fine, minimise
from .observation import State
from .posterior import Posterior

# Steps for the poses and expressions after each dimension. They start near their best, so few are needed.
_SETTLING_STEPS = 3
_DIFFERENCE_STEP = {"float32": 3e-3, "float64": 1e-6}


def solve_as_published(
    posterior: Posterior, state: State, analytic: bool, max_iterations: int
) -> Solution[State]:
    """Fit the identity by the paper's solver. Poses and expressions, which it lacks, follow in between."""
    posterior.holds_identity = True
    problem = _OnSpheres(posterior, state, analytic)
    problem.follow(max_iterations)
    _, stop, iterations = coarse_to_fine(problem, posterior.n_components)
    posterior.basis.forget()
    posterior.restart()
    last = problem.follow(max_iterations)
    return Solution(problem.state, stop if last.converged else last, iterations)


class _OnSpheres:
    """A unit vector of k values stands for the first k coefficients, at the radius that suits k."""

    def __init__(self, posterior: Posterior, state: State, analytic: bool) -> None:
        self.posterior, self.state, self.analytic = posterior, state, analytic
        self.distinctiveness = posterior.radius.length / math.sqrt(posterior.n_components)

    def follow(self, max_iterations: int) -> Stop:
        """Fit the poses and expressions to the identity as it stands."""
        self.state, stop, _ = minimise(self.posterior, self.state._replace(step=None), max_iterations)
        return stop

    def cost(self, direction: Floats) -> float:
        return self.posterior.cost(self._at(direction))

    def gradient(self, direction: Floats) -> Floats:
        state, count = self._at(direction), len(direction)
        self.posterior.gradients += 1
        total = np.zeros(count)
        for seen in self.posterior.observations:
            if self.analytic:
                part = seen.term.slope(*seen.unknowns(state))[1][:count]
            else:
                step = _DIFFERENCE_STEP[self.posterior.basis.dtype.name]
                part = seen.term.differences(*seen.unknowns(state), count, step)
            total += seen.precision * part
        self.posterior.evaluations += 0 if self.analytic else count
        return total

    def expect(self, direction: Floats, tangent: Floats) -> None:
        basis = self.posterior.basis
        plane = np.zeros((2, basis.size))
        plane[:, : len(direction)] = direction, tangent
        basis.expect(self._at(direction).values[: basis.size], plane)

    def settle(self, direction: Floats) -> None:
        self.state = self._at(direction)
        self.follow(_SETTLING_STEPS)

    def _at(self, direction: Floats) -> State:
        values, count = self.state.values.copy(), len(direction)
        values[: self.posterior.n_components] = 0
        values[:count] = self.distinctiveness * math.sqrt(count) * direction
        return State(values, self.state.poses)
