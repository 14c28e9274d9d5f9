"""What a fit gives back."""

import math
from copy import copy, deepcopy
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from facefold._core.caching import cached_property
from facefold._core.checks import Floats, Indices, Seed, as_count, as_rng
from facefold.geometry.alignment import Similarity
from facefold.geometry.camera import view_angles
from facefold.shape.model import ShapeModel

from .laplace import Laplace


class Deferred:
    """An array, or a function that makes it when it is first read or copied. That can outlast a fit."""

    def __init__(self, source: Any) -> None:
        self._source = source

    @property
    def value(self) -> Any:
        source = self._source
        if callable(source):
            self._source = source = source()
        return source

    def __reduce__(self) -> tuple[Any, ...]:
        return Deferred, (self.value,)


@dataclass(frozen=True, eq=False)
class Part:
    """What was found for one target, or one photograph. `FitResult` describes the attributes."""

    pose: Similarity
    expression: Floats | None = None
    cost: float = math.nan
    residual: float = math.nan
    unit: str = ""
    _distances: Deferred = field(default=Deferred(None), repr=False)
    noise: float = math.nan
    failure: str | None = None
    in_picture: bool = False

    @property
    def angles(self) -> Floats | None:
        return np.array(view_angles(self.pose.rotation)) if self.in_picture else None

    @property
    def distances(self) -> Floats | None:
        distances: Floats | None = self._distances.value
        return distances


@dataclass(frozen=True, eq=False, repr=False)
class FitResult:
    """A fitted shape, and an account of how far to trust it.

    With several targets, the pose, expression, residual and vertices are those of the first; `parts` has all.

    Attributes
    ----------
    coefficients : (n,) array
        The identity, in standard deviations.
    cost : float
        The weighted sum of squared residuals, in the target's units (radians for normals). It holds no
        prior, so solvers and settings can be compared by it.
    converged : bool
        True only if the solver reached a minimum and no target judged the fit to have failed.
    reason : str
        Why the solver stopped, or why the fit failed.
    capped : bool
        Whether the data pushed the coefficients out to the longest plausible length.
    parts : tuple
        For each target or photograph: its ``pose``, ``angles``, ``expression``, ``cost``, ``residual``,
        ``unit``, ``distances``, ``noise`` and ``failure``.
    history : array
        The cost as the fit went on. While only some of the data are in use, it is an estimate from those.
    history_stages, history_gradients : int arrays
        For each of those costs: its stage, from 0, and the number of gradients found by then. A new stage
        changes what is measured, as by bringing in more of the data, so the cost may jump.
    iterations, evaluations, gradients : int
        The number of steps, of costs alone, and of gradients.
    error : Exception or None
        What an item of `fit_many` raised. Its arrays are then NaN.
    model : ShapeModel or None
        The model. It is left out of a pickle.
    """

    coefficients: Floats
    _shape: Deferred
    cost: float
    converged: bool
    reason: str
    parts: tuple[Part, ...]
    history: Floats
    history_stages: Indices
    history_gradients: Indices
    capped: bool = False
    iterations: int = 0
    evaluations: int = 0
    gradients: int = 0
    error: BaseException | None = None
    model: ShapeModel | None = None
    _laplace: Laplace | None = None

    @classmethod
    def failed(cls, model: ShapeModel, error: BaseException) -> Self:
        """The result of a fit that raised an error."""
        reason = f"{type(error).__name__}: {error}"
        return cls(
            coefficients=np.full(model.n_components, np.nan),
            _shape=Deferred(np.broadcast_to(np.nan, model.mean.shape)),
            cost=math.nan,
            converged=False,
            reason=reason,
            parts=(Part(Similarity.identity(model.mean.shape[1]), failure=reason),),
            history=np.zeros(0),
            history_stages=np.zeros(0, np.int32),
            history_gradients=np.zeros(0, np.int32),
            error=error,
        )

    @property
    def vertices(self) -> Floats:
        """The shape (vertices, d) with its expression, posed in the target's frame and units."""
        vertices: Floats = self._shape.value
        return vertices

    @property
    def pose(self) -> Similarity:
        """The motion from the model's frame to the target's."""
        return self.parts[0].pose

    @property
    def angles(self) -> Floats | None:
        """Yaw, pitch and roll (3,) in degrees, for a target in an image.

        Positive yaw turns the nose to the image's right, positive pitch raises it, and positive roll turns
        the picture clockwise.
        """
        return self.parts[0].angles

    @property
    def expression(self) -> Floats | None:
        """The expression weights (e,), if the model has expressions."""
        return self.parts[0].expression

    @property
    def residual(self) -> float:
        """The typical error, in `unit`."""
        return self.parts[0].residual

    @property
    def unit(self) -> str:
        """The unit of `residual` and `distances`."""
        return self.parts[0].unit

    @property
    def distances(self) -> Floats | None:
        """The error at each vertex or point; NaN where the target has nothing to compare it with."""
        return self.parts[0].distances

    @property
    def noise(self) -> float:
        """The standard deviation of one residual, as given or as estimated; for normals, in radians."""
        return self.parts[0].noise

    @property
    def distinctiveness(self) -> float:
        """The coefficients' length over the square root of their number."""
        return math.sqrt(np.mean(np.square(self.coefficients, dtype=np.float64)))

    @property
    def undetermined(self) -> bool:
        """Whether a fixed radius was reached in a direction that the data do not support."""
        return self._laplace is not None and self._laplace.loses_direction(len(self.coefficients))

    @property
    def covariance(self) -> Floats:
        """The posterior covariance (n, n) of the coefficients, allowing for unknown pose and expression."""
        return self._posterior.covariance(len(self.coefficients))

    @cached_property
    def uncertainty(self) -> Floats:
        """Each vertex's expected distance (vertices,) from its true place, in the units of `vertices`.

        It is the posterior's root mean square, and assumes that the model can make the true shape.
        """
        return self._posterior.vertex_deviations(self._kept_model).astype(self.coefficients.dtype)

    def sample(self, count: int, rng: Seed) -> Floats:
        """Coefficients (count, n) drawn from the posterior."""
        return self.coefficients + self._draw(count, rng)[:, : len(self.coefficients)]

    def sample_vertices(self, count: int, rng: Seed) -> Floats:
        """Posed shapes (count, vertices, d) drawn from the posterior: other shapes that the data allow."""
        return self._posterior.shapes_after(self._draw(count, rng), self._kept_model, self.coefficients.dtype)

    def with_model(self, model: ShapeModel | None) -> Self:
        """The same result with its model restored after pickling, or let go."""
        if model is None:
            return replace(self, model=None, _shape=copy(self._shape))
        self.check_suits(model, "this result")
        return replace(self, model=model)

    def check_suits(self, model: ShapeModel, name: str) -> None:
        """Raise a ValueError unless a model has the dimensions of the one that was fitted."""
        n_expressions = 0 if self.expression is None else len(self.expression)
        found = len(self.coefficients), n_expressions, len(self.pose.translation)
        wanted = model.n_components, model.n_expressions, model.mean.shape[1]
        if found != wanted:
            raise ValueError(
                f"{name} has (modes, expressions, dimensions) {found}, but the model has {wanted}"
            )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"model": None}

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        copies = {
            name: deepcopy(getattr(self, name), memo) for name in self.__match_args__ if name != "model"
        }
        return replace(self, **copies)

    def __copy__(self) -> Self:
        return replace(self)

    def __repr__(self) -> str:
        if self.error is not None:
            return f"<FitResult: failed, {self.reason}>"
        notes = [
            f"converged in {self.iterations} steps" if self.converged else f"NOT converged ({self.reason})",
            f"residual {self.residual:.3g} {self.unit}".rstrip(),
            f"distinctiveness {self.distinctiveness:.2f}{' (capped)' if self.capped else ''}",
        ]
        if self.undetermined:
            notes.append("direction undetermined")
        return f"<FitResult: {', '.join(notes)}>"

    @property
    def _posterior(self) -> Laplace:
        if self._laplace is None:
            cause = "a Custom target needs noise= to have one" if self.converged else self.reason
            raise ValueError(f"this fit has no posterior: {cause}")
        return self._laplace

    @property
    def _kept_model(self) -> ShapeModel:
        if self.model is None:
            raise ValueError("a pickled result leaves its model behind; use result.with_model(model)")
        return self.model

    def _draw(self, count: int, rng: Seed) -> Floats:
        return self._posterior.draw(as_count("count", count, 0), as_rng(rng))
