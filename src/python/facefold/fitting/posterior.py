"""Terms and a prior, presented to a solver as one cost: minus the log posterior."""

import math
from collections.abc import Sequence

import numpy as np

from .._checks import Floats, Mask
from ..solvers import Quadratic, Region, inverse
from ..targets.protocol import Basis, Term
from .observation import Observation, State
from .prior import Prior, Radius

# With this many residuals an unknown, counting those that the data determine would hardly change the noise.
_PLENTY = 3.5


class Posterior:
    """The unknowns are the identity, then each term's expression (or one for all), then each pose."""

    def __init__(self, basis: Basis, terms: Sequence[Term], radius: Radius, share_expression: bool) -> None:
        self.basis, self.radius = basis, radius
        n, e = basis.model.n_components, basis.n_expressions
        self.n_components = n
        self.n_values = end = n + e * (1 if share_expression else len(terms))
        self.observations = []
        for number, term in enumerate(terms):
            first = n if share_expression else n + number * e
            weights = np.concatenate([np.arange(n), np.arange(first, first + e)])
            self.observations.append(Observation(term, number, weights, slice(end, end + term.motion.size)))
            end += term.motion.size
        self.size = end

        unbounded = n if basis.model.blendshapes else self.n_values
        self._prior = Prior(slice(unbounded), slice(unbounded, self.n_values), np.ones(self.n_values))
        self._lower, self._upper = np.full(end, -np.inf), np.full(end, np.inf)
        self._lower[self._prior.sparse], self._upper[self._prior.sparse] = 0, 1

        # While this is true, only poses and expressions move.
        self.holds_identity = False
        self.evaluations = self.gradients = 0
        # Each term's cost for one residual, at each expansion: a stage may use only some of the residuals.
        self.history: list[list[float]] = []
        self.quadratic: Quadratic | None = None
        self._expanded_at: State | None = None

    @property
    def tolerance(self) -> float:
        return sum(seen.tolerance for seen in self.observations)

    @property
    def kinked(self) -> bool:
        return any(seen.term.kinked for seen in self.observations)

    def expand(self, state: State) -> Quadratic:
        for seen, share in zip(self.observations, self._determined(state), strict=True):
            seen.expand(state, None if state is self._expanded_at else state.step)
            seen.update_noise(share, self.n_components)
            if seen.term.sparse_scale and not self.radius.fixed:
                seen.scale_cost = max(share - seen.term.motion.size, 0.0)
            self._prior.restraint[seen.weights[self.n_components :]] = seen.term.restraint
        self.gradients += 1
        self.history.append([seen.quadratic.cost / max(seen.term.count, 1) for seen in self.observations])
        self.quadratic = self._total(state, [seen.quadratic for seen in self.observations])
        self._expanded_at = state
        return self.quadratic

    def laplace(self, state: State) -> Quadratic:
        """The last expansion, which was at this state, fit to describe the posterior."""
        discounted = self.radius.fixed and self._discount(state)
        if self.quadratic is not None and not (self.kinked or discounted):
            return self.quadratic
        return self._total(state, [seen.smooth_quadratic for seen in self.observations])

    def region(self, state: State) -> Region:
        lower, upper = self._lower.copy(), self._upper.copy()
        lower[: self.n_values] -= state.values
        upper[: self.n_values] -= state.values
        held = self._held()
        lower[:held] = upper[:held] = 0
        n, radius = (0, Radius(math.inf, False)) if held else (self.n_components, self.radius)
        return Region(state.values[:n], radius.length, radius.fixed, lower[n:], upper[n:])

    def cost(self, state: State) -> float:
        self.evaluations += 1
        data = sum(seen.precision * seen.term.cost(*seen.unknowns(state)) for seen in self.observations)
        return data + self._prior_cost(state)

    def move(self, state: State, step: Floats) -> State:
        n = self.n_values
        values = np.minimum(np.maximum(state.values + step[:n], self._lower[:n]), self._upper[:n])
        moves = zip(self.observations, state.poses, strict=True)
        return State(
            values, tuple(seen.term.motion.apply(pose, step[seen.freedoms]) for seen, pose in moves), step
        )

    def distrust(self) -> bool:
        return bool([seen for seen in self.observations if seen.distrust()])

    def advance(self, state: State) -> bool:
        advanced = [seen for seen in self.observations if seen.term.advance(*seen.unknowns(state))]
        for seen in advanced:
            seen.restart()
        # On a fixed sphere the cost is minimised as it stands, so that solvers can be compared by it.
        discounted = not self.radius.fixed and self._discount(state)
        return bool(advanced) or discounted

    def detour(self, state: State, number: int) -> bool:
        """Given a minimum, begin the terms' detours of this number and return True, or return False."""
        return bool([seen for seen in self.observations if seen.detour(state, number)])

    def restart(self) -> None:
        """Forget what has been learnt of the curvature."""
        for seen in self.observations:
            seen.restart()

    def skip_to_last_stage(self, state: State) -> None:
        """Take every term through its stages without a step, and renew its correspondences."""
        more = True
        while more:
            for seen in self.observations:
                seen.term.refresh(*seen.unknowns(state))
            more = self.advance(state)

    def off_bounds(self, state: State) -> Mask:
        """Which unknowns are not at a bound."""
        free, n = np.ones(self.size, bool), self.n_values
        free[:n] = (self._lower[:n] < state.values) & (state.values < self._upper[:n])
        return free

    def _total(self, state: State, parts: Sequence[Quadratic]) -> Quadratic:
        cost, gradient, curvature = self._prior_cost(state), np.zeros(self.size), np.zeros((self.size,) * 2)
        for seen, part in zip(self.observations, parts, strict=True):
            cost += seen.precision * part.cost
            gradient[seen.columns] += seen.precision * part.gradient
            gradient[seen.columns[-1]] += seen.scale_cost
            curvature[seen.block] += seen.precision * part.curvature
            seen.term.pin_unseen(curvature[seen.freedoms, seen.freedoms], state.poses[seen.number])
        self._prior.add_derivatives(state.values, gradient, curvature.reshape(-1)[:: self.size + 1])
        return Quadratic(cost, gradient, curvature)

    def _prior_cost(self, state: State) -> float:
        poses = zip(self.observations, state.poses, strict=True)
        scales = sum(seen.scale_cost * math.log(pose.scale) for seen, pose in poses)
        return self._prior.cost(state.values) + scales

    def _discount(self, state: State) -> bool:
        return bool([seen for seen in self.observations if seen.discount(state)])

    def _held(self) -> int:
        """How many of the leading unknowns may not move."""
        if any(seen.term.holds_shape for seen in self.observations):
            return self.n_values
        return self.n_components if self.holds_identity else 0

    def _determined(self, state: State) -> list[float]:
        """For each term, how many unknowns it determined in the step to this state."""
        terms = [seen.term for seen in self.observations]
        if self.quadratic is None:
            return [term.motion.size for term in terms]
        sizes = [self.basis.size + term.motion.size for term in terms]
        plenty = (term.noise or term.count > _PLENTY * size for term, size in zip(terms, sizes, strict=True))
        if all(plenty) and not any(term.sparse_scale for term in terms):
            return list(sizes)
        free = self.off_bounds(state)
        free[: self._held()] = False
        covariance = inverse(self.quadratic.curvature, free)
        return [seen.share_of(covariance) for seen in self.observations]
