"""A target's cost as a plain function, for other optimisers."""

from functools import partial
from typing import Any

from numpy.typing import ArrayLike

from facefold._core.checks import Floats, as_floats, as_number
from facefold.shape.model import ShapeModel
from facefold.targets.protocol import Targets

from .problem import Options, Problem
from .result import FitResult


class Objective:
    """`FitResult.cost` as a function of the identity coefficients, with its gradient.

    Call it for both, as ``scipy.optimize.minimize(objective, x, jac=True)`` does, or give pymanopt its
    `cost` and `gradient`. It holds no prior. It keeps working state, so make one for each thread;
    it can be pickled for other processes.

    Parameters
    ----------
    model : ShapeModel
    target : target, or list of targets
    start : FitResult, optional
        Its poses and expressions are held, and correspondences are those of its shape. By default the
        target is in the model's frame and the expression is neutral.
    radius : float
        The coefficients are this many times the argument. With ``sqrt(n)``, a unit vector stands for a
        face on the paper's sphere.

    Examples
    --------
    >>> import facefold as ff
    >>> from scipy.optimize import minimize
    >>> model = ff.datasets.synthetic_head().truncate(2)
    >>> objective = Objective(model, ff.targets.Vertices(model.decode([1.0, -2.0])))
    >>> minimize(objective, [0, 0], jac=True).x.round(2).tolist()
    [1.0, -2.0]
    """

    def __init__(
        self, model: ShapeModel, target: Targets, *, start: FitResult | None = None, radius: float = 1.0
    ) -> None:
        self.radius = as_number("radius", radius, low=0)
        options = Options(model, solve_pose=False, expression="neutral" if start is None else "auto")
        self._fit, self._n_components = Problem(model, target, options, start).compiled, model.n_components
        self._fit.skip_to_end()
        self._given = model, target, start

    def __reduce__(self) -> tuple[Any, ...]:
        model, target, start = self._given
        return partial(type(self), start=start, radius=self.radius), (model, target)

    def __call__(self, point: ArrayLike) -> tuple[float, Floats]:
        """The cost and its gradient (n,), in float64."""
        self._move_to(point)
        cost, gradient = self._fit.data_gradient(plain=True)
        return cost, self.radius * gradient

    def cost(self, point: ArrayLike) -> float:
        """The cost alone."""
        self._move_to(point)
        return self._fit.data_cost(plain=True)

    def gradient(self, point: ArrayLike) -> Floats:
        """The Euclidean gradient (n,)."""
        return self(point)[1]

    def _move_to(self, point: ArrayLike) -> None:
        self._fit.set_identity(self.radius * as_floats("point", point, (self._n_components,), dtype=float))
