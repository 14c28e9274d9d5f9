"""Fit a shape model to one target, or to many."""

from collections.abc import Iterable
from concurrent.futures import Executor
from functools import partial
from inspect import signature
from typing import Any

from numpy.typing import ArrayLike

from facefold.shape.model import ShapeModel
from facefold.targets.protocol import Targets

from .problem import MAX_ITERATIONS, Options, Problem
from .published import solve_as_published
from .result import FitResult


def fit(
    model: ShapeModel,
    target: Targets,
    distinctiveness: float | str = "auto",
    method: str = "auto",
    solve_pose: bool = True,
    *,
    expression: str = "auto",
    start: FitResult | ArrayLike | None = None,
    gradient: str = "analytic",
    max_iterations: int = MAX_ITERATIONS,
) -> FitResult:
    """Find the model's shape that best explains a target.

    Parameters
    ----------
    model : ShapeModel
    target : target, or list of targets
        From `facefold.targets`. Several share one identity, and each has its own pose.
    distinctiveness : "auto", "free" or float
        "auto" gives the most probable shape of plausible length, and "free" sets no limit on length.
        A number fixes the coefficients' length at that many times sqrt(n); 1 is the paper's sphere.
    method : "auto" or "coarse-to-fine"
        The fast solver, or the paper's, which reads ``distinctiveness="auto"`` as 1.
    solve_pose : bool
        If false, the target is in the model's own frame, or in the pose of ``start``.
    expression : "auto", "shared" or "neutral"
        If the model has expressions: solve for one for each target, for one for all, or for none.
    start : FitResult or (n,) array, optional
        An earlier result, such as the last frame's, or coefficients. By default the mean shape.
    gradient : "analytic" or "finite-difference"
        How the paper's solver finds its gradient.
    max_iterations : int
        The most steps that the fast solver may take.

    Returns
    -------
    FitResult

    Examples
    --------
    >>> import facefold as ff
    >>> model = ff.ShapeModel([[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]], [[[0, 0], [0.1, 0], [0, 0]]], None)
    >>> result = ff.fit(model, ff.targets.Vertices(model.decode([2.0])), solve_pose=False)
    >>> result.converged, result.coefficients.round(3).tolist()
    (True, [2.0])
    """
    options = Options(model, distinctiveness, method, solve_pose, expression, gradient, max_iterations)
    problem = Problem(model, target, options, start)
    if options.published:
        return solve_as_published(problem)
    return problem.result(problem.compiled.run(options.max_iterations))


def fit_many(
    model: ShapeModel,
    targets: Iterable[Targets],
    executor: Executor | None = None,
    *,
    progress: bool = False,
    **options: Any,
) -> list[FitResult]:
    """Fit each of many targets on its own.

    Parameters
    ----------
    model : ShapeModel
        It travels to each worker once, and never back.
    targets : iterable of targets
    executor : concurrent.futures.Executor, optional
        Threads, processes or a Dask client's executor. By default, a thread for each core.
    progress : bool
        Show a progress bar.
    **options
        As `fit` takes them.

    Returns
    -------
    list of FitResult
        In the targets' order. An item that raised has ``converged`` False and its ``error``.
    """
    from facefold.batch import map_with_model

    if not isinstance(targets, Iterable):
        raise ValueError(f"targets must be an iterable of targets, not {type(targets).__name__}")
    _check_options(model, options)
    found = map_with_model(partial(fit, **options), model, targets, executor, progress)
    return [
        FitResult.failed(model, item) if isinstance(item, BaseException) else item.with_model(model)
        for item in found
    ]


def _check_options(model: ShapeModel, options: dict[str, Any]) -> None:
    """A bad option would fail every item of `fit_many`, so it raises before any is begun."""
    _, _, *known = signature(fit).parameters
    for name in options:
        if name not in known:
            raise TypeError(f"fit_many() has no option {name!r}; it takes fit()'s: {', '.join(known)}")
    Options(model, **{name: value for name, value in options.items() if name != "start"})
