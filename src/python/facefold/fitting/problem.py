"""A user's model, targets and options, bound into one fit for the core."""

import math
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from facefold import _core
from facefold._core.checks import Floats, as_choice, as_count, as_floats, as_number
from facefold.geometry.alignment import Similarity
from facefold.shape.model import ShapeModel, as_shape_model
from facefold.targets.basis import POSE_SIZE, Basis, basis_of, packed, unpacked
from facefold.targets.protocol import Setup, Targets, Term, as_target

from .laplace import Laplace
from .result import Deferred, FitResult, Part

MAX_ITERATIONS = 300
# The solver's matrices are dense, so time grows with the cube of this.
_MAX_UNKNOWNS = 6000
_MAX_DISTINCTIVENESS = 1e6
# The share of Gaussian faces that count as plausible.
_PLAUSIBLE = 0.999
# The core's reasons to stop, and two of our own: whether each is convergence, and its wording.
_STOPS = {
    "converged": (True, "converged: no step would lower the cost by more than the tolerance"),
    "finished": (True, "converged: every dimension has had its descent steps"),
    "at a kink": (True, "converged: the minimum is at a kink in the cost"),
    "stalled": (False, "stalled: the cost does not fall where its gradient says that it should"),
    "not finite": (False, "the cost or its gradient is not finite"),
    "out of steps": (False, "max_iterations was reached"),
}


class Options:
    """What `facefold.fit`'s arguments mean for one model, once they are checked."""

    def __init__(
        self,
        model: Any,
        distinctiveness: Any = "auto",
        method: Any = "auto",
        solve_pose: Any = True,
        expression: Any = "auto",
        gradient: Any = "analytic",
        max_iterations: Any = MAX_ITERATIONS,
    ) -> None:
        n = as_shape_model(model).n_components
        self.published = as_choice("method", method, ("auto", "coarse-to-fine")) == "coarse-to-fine"
        self.analytic = as_choice("gradient", gradient, ("analytic", "finite-difference")) == "analytic"
        if not (self.published or self.analytic):
            raise ValueError('gradient="finite-difference" needs method="coarse-to-fine"')
        if not isinstance(solve_pose, bool | np.bool_):
            raise ValueError(f"solve_pose must be True or False, not {solve_pose!r}")
        self.solve_pose = bool(solve_pose)
        if not isinstance(distinctiveness, str):
            radius = as_number("distinctiveness", distinctiveness, 0, _MAX_DISTINCTIVENESS) * math.sqrt(n)
        elif as_choice("distinctiveness, if not a number,", distinctiveness, ("auto", "free")) == "auto":
            radius = math.sqrt(n) if self.published else plausible_length(n)
        elif self.published:
            raise ValueError('method="coarse-to-fine" searches a sphere, so distinctiveness cannot be "free"')
        else:
            radius = math.inf
        self.radius, self.on_sphere = radius, self.published or not isinstance(distinctiveness, str)
        self.expression = as_choice("expression", expression, ("auto", "shared", "neutral"))
        self.max_iterations = as_count("max_iterations", max_iterations)


@cache
def plausible_length(dimensions: int) -> float:
    """The length that 99.9% of standard Gaussian vectors stay within."""
    from scipy.special import chdtri

    return math.sqrt(chdtri(dimensions, 1 - _PLAUSIBLE))


class Problem:
    """The targets' terms, each at its start, and the core's fit of them all in ``compiled``."""

    def __init__(
        self, model: ShapeModel, target: Targets, options: Options, start: FitResult | ArrayLike | None
    ) -> None:
        self.options, self.basis = options, basis_of(model, expressions=options.expression != "neutral")
        self.terms = as_target(target).terms(Setup(self.basis, options.solve_pose))
        if not self.terms:
            raise ValueError("target is empty; at least one target of positive weight is needed")
        shared = options.expression == "shared"
        size = model.n_components + self.basis.n_expressions * (1 if shared else len(self.terms))
        if (size := size + POSE_SIZE * len(self.terms)) > _MAX_UNKNOWNS:
            raise ValueError(
                f"the fit has {size:,} unknowns and the limit is {_MAX_UNKNOWNS:,}; "
                'use fewer targets or modes, or expression="shared" or "neutral"'
            )
        self._first_poses, observations = [], []
        for term, (weights, earlier) in zip(self.terms, self._starts(start), strict=True):
            pose = term.start(weights, earlier)
            self._first_poses.append(pose)
            observations.append(observation_of(term, weights, pose))
        self.compiled = _core.fitting.Fit(
            observations, model.n_components, options.radius, options.on_sphere, model.blendshapes, shared
        )

    def result(self, stop: str, iterations: int | None = None) -> FitResult:
        """The fit as it stands, judged by its terms. ``iterations`` replaces the core's count of steps."""
        found, basis, first = self.compiled.summary(), self.basis, self.terms[0]
        dtype = np.result_type(basis.dtype, first.dtype)
        parts = []
        for term, held, estimate in zip(self.terms, self._first_poses, found["estimates"], strict=True):
            weights, row, cost, noise, _ = estimate
            pose = unpacked(row, basis.dimensions) if term.motion.size else held
            parts.append(_part(basis, term, pose, weights, cost, noise, dtype))
        weights, *_, columns = found["estimates"][0]
        identity, pose = weights[: basis.model.n_components], parts[0].pose
        if stop == "stalled" and any(term.kinked for term in self.terms):
            stop = "at a kink"
        (converged, reason), failure = _STOPS[stop], _failure(parts)
        laplace = Laplace(
            gradient=found["gradient"],
            hessian=found["hessian"],
            free=found["free"],
            columns=columns,
            weights=weights,
            pose=pose,
            motion=first.motion,
            on_sphere=self.options.on_sphere,
        )
        return FitResult(
            coefficients=identity.astype(dtype),
            _shape=Deferred(partial(basis.posed, weights, pose, dtype)),
            cost=sum(term.weight * part.cost for term, part in zip(self.terms, parts, strict=True)),
            converged=converged and not failure,
            reason=failure or reason,
            parts=tuple(parts),
            history=found["costs"],
            history_stages=found["stages"],
            history_gradients=found["gradients_by_then"],
            capped=not self.options.on_sphere
            and math.isclose(math.sqrt(identity @ identity), self.options.radius),
            iterations=found["steps"] if iterations is None else iterations,
            evaluations=found["evaluations"],
            gradients=found["gradients"],
            model=basis.model,
            _laplace=laplace if first.is_likelihood and stop != "not finite" else None,
        )

    def _starts(self, start: FitResult | ArrayLike | None) -> list[tuple[Floats, Similarity | None]]:
        """Each term's first weights, and its pose in an earlier result."""
        weights, n = np.zeros((len(self.terms), self.basis.size)), self.basis.model.n_components
        poses: list[Similarity | None] = [None] * len(self.terms)
        if isinstance(start, FitResult):
            if start.error is not None:
                raise ValueError(f"start is a fit that failed: {start.reason}")
            start.check_suits(self.basis.model, "start")
            weights[:, :n] = start.coefficients
            # Poses belong to targets, so they carry over only when the targets match one for one.
            if len(start.parts) == len(poses):
                poses = [part.pose for part in start.parts]
                if self.basis.n_expressions:
                    weights[:, n:] = [part.expression for part in start.parts]
        elif start is not None:
            weights[:, :n] = as_floats("start", start, (n,))
        return list(zip(weights, poses, strict=True))


def observation_of(term: Term, weights: Floats, pose: Similarity) -> "_core.fitting.Observation":
    """A term, and where it starts, as the core takes them."""
    compiled = term.compile(weights, pose)
    facts = term.weight, term.noise, term.least_noise, term.kinked
    return _core.fitting.Observation(compiled, term.stages, weights, packed(pose), *facts)


def _part(
    basis: Basis, term: Term, pose: Similarity, weights: Floats, cost: float, noise: float, dtype: DTypeLike
) -> Part:
    report = term.report(weights, pose)
    expression = np.zeros(basis.model.n_expressions, dtype)
    expression[: basis.n_expressions] = weights[basis.model.n_components :]
    return Part(
        pose=pose,
        expression=expression if len(expression) else None,
        cost=cost,
        residual=report.residual,
        unit=report.unit,
        _distances=Deferred(report.distances),
        noise=noise,
        failure=report.failure,
        in_picture=term.in_picture,
    )


def _failure(parts: list[Part]) -> str | None:
    if len(parts) == 1:
        return parts[0].failure
    return "; ".join(f"target {number}: {part.failure}" for number, part in enumerate(parts) if part.failure)
