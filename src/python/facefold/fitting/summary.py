"""From a solver's last state to a `FitResult`."""

import numpy as np
from numpy.typing import DTypeLike

from ..solvers import Solution, Stop
from ..targets.protocol import posed
from .observation import Observation, State
from .posterior import Posterior
from .result import Deferred, FitResult, Part
from .spread import Spread


def summarise(posterior: Posterior, solution: Solution[State]) -> FitResult:
    """The solver's last expansion must have been made at the solution."""
    state, stop, iterations = solution
    if stop is Stop.OUT_OF_ITERATIONS:
        # The cost must be that of all the data, though the solver may not have come to them.
        posterior.skip_to_last_stage(state)
        posterior.expand(state)
    observations, radius = posterior.observations, posterior.radius
    first, identity = observations[0], state.values[: posterior.n_components]
    dtype = np.result_type(posterior.basis.dtype, first.term.dtype)
    weights, pose = first.unknowns(state)
    basis = posterior.basis
    shape = Deferred(lambda: posed(basis.decode(weights), pose, dtype))
    parts = tuple(_part(posterior, seen, state, dtype) for seen in observations)

    labels = [f"target {number}: " if len(parts) > 1 else "" for number in range(len(parts))]
    failures = [label + part.failure for label, part in zip(labels, parts, strict=True) if part.failure]
    spread = None
    if stop is not Stop.NOT_FINITE:
        spread = Spread(
            *posterior.laplace(state)[1:], posterior.off_bounds(state), first.columns, first.term.motion
        )
    history = np.array(posterior.history) @ [
        seen.term.weight * max(seen.term.count, 1) for seen in observations
    ]
    return FitResult(
        coefficients=identity.astype(dtype),
        _shape=shape,
        cost=sum(seen.term.weight * part.cost for seen, part in zip(observations, parts, strict=True)),
        converged=stop.converged and not failures,
        reason="; ".join(failures) or stop.value,
        parts=parts,
        history=history,
        capped=not radius.fixed and bool(np.linalg.norm(identity) >= radius.length * (1 - 1e-9)),
        iterations=iterations,
        evaluations=posterior.evaluations,
        gradients=posterior.gradients,
        model=posterior.basis.model,
        _spread=spread,
        _on_sphere=radius.fixed and spread is not None,
    )


def _part(posterior: Posterior, seen: Observation, state: State, dtype: DTypeLike) -> Part:
    weights, pose = seen.unknowns(state)
    report = seen.term.report(weights, pose)
    expression = np.zeros(posterior.basis.model.n_expressions, dtype)
    expression[: posterior.basis.n_expressions] = weights[posterior.n_components :]
    return Part(
        pose=pose,
        expression=expression if len(expression) else None,
        cost=seen.quadratic.cost,
        residual=report.residual,
        unit=report.unit,
        distances=report.distances,
        noise=seen.noise,
        failure=report.failure,
    )
