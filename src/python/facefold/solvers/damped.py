"""The default solver: minimise a quadratic model exactly over the region, damp, and repeat."""

import math
from enum import Enum
from typing import Generic, NamedTuple, Protocol, TypeVar

from .._checks import Floats
from .quadratic import Quadratic, Region, Step, best_step

Point = TypeVar("Point")

# A step must deliver this share of what it promised.
_SUFFICIENT = 1e-2
# When no step helps, a promise this small beside the tolerance or the cost is put down to rounding,
# or to kinks in the cost. A larger one means that the gradient misleads.
_STALL_TOLERANCES, _STALL_SHARE = 1e3, 1e-2


class Problem(Protocol[Point]):
    """What the solver sees. A point may be anything, such as a vector and some rotations."""

    @property
    def tolerance(self) -> float:
        """A decrease too small to be worth a step."""

    def expand(self, point: Point) -> Quadratic:
        """A model of the cost about a point. The cost itself may be redefined here, and only here."""

    def region(self, point: Point) -> Region:
        """The steps allowed from a point."""

    def cost(self, point: Point) -> float:
        """The cost, as the last expansion defined it."""

    def move(self, point: Point, step: Floats) -> Point:
        """The point after a step."""

    def advance(self, point: Point) -> bool:
        """Given a minimum, begin another stage and return True, or return False."""


class Stop(Enum):
    """Why a solver stopped."""

    CONVERGED = "converged: no step would lower the cost by more than the tolerance"
    FINISHED = "converged: every dimension has had its descent steps"
    STALLED = "stalled: the cost does not fall where its gradient says that it should"
    NOT_FINITE = "the cost or its gradient is not finite"
    OUT_OF_ITERATIONS = "max_iterations was reached"

    @property
    def converged(self) -> bool:
        return self in (Stop.CONVERGED, Stop.FINISHED)


class Solution(NamedTuple, Generic[Point]):
    """Where a solver ended, why, and after how many steps."""

    point: Point
    stop: Stop
    iterations: int


def minimise(problem: Problem[Point], point: Point, max_iterations: int) -> Solution[Point]:
    """Descend from a point, which need not lie in the region. A quadratic cost takes one step."""
    boldness, iterations = 1.0, 0
    while True:
        quadratic, region = problem.expand(point), problem.region(point)
        if not math.isfinite(quadratic.cost + quadratic.gradient.sum() + quadratic.curvature.trace()):
            return Solution(point, Stop.NOT_FINITE, iterations)
        best = best_step(quadratic.gradient, quadratic.curvature, region)
        promise = -quadratic.change(best.step)

        if promise > problem.tolerance or not region.holds_start:
            if iterations == max_iterations:
                return Solution(point, Stop.OUT_OF_ITERATIONS, iterations)
            iterations += 1
            if not region.holds_start:
                point = problem.move(point, best.step)
                continue
            if found := _search(problem, point, _Local(quadratic, region, best), boldness):
                point, boldness = found
                continue
        if problem.advance(point):
            boldness = 1.0
            continue
        excusable = _STALL_TOLERANCES * problem.tolerance + _STALL_SHARE * abs(quadratic.cost)
        return Solution(point, Stop.CONVERGED if promise <= excusable else Stop.STALLED, iterations)


class _Local(NamedTuple):
    quadratic: Quadratic
    region: Region
    undamped: Step


def _search(
    problem: Problem[Point], point: Point, local: _Local, boldness: float
) -> tuple[Point, float] | None:
    """A better point and the boldness to try next, or None if no step worth taking lowers the cost.

    Damping divides the curvature by the boldness. Off the constraints that shortens the step in
    proportion; on the sphere it gives a nearer point of the sphere.
    """
    quadratic, region, undamped = local
    while True:
        best = undamped
        if boldness < 1:
            best = best_step(boldness * quadratic.gradient, quadratic.curvature, region)
        promise = -quadratic.change(best.step)
        if not promise > problem.tolerance * min(1.0, 10 * boldness) or boldness < 1e-12:
            return None
        trial = problem.move(point, best.step)
        share = (quadratic.cost - problem.cost(trial)) / promise
        if share > _SUFFICIENT:
            return trial, min(1.0, boldness * (4 if share > 0.6 else 1 if share > 0.25 else 0.5))
        # The minimum of the parabola through what is now known along the step.
        boldness *= max(0.1, 1 / (2 - share)) if math.isfinite(share) else 0.1
