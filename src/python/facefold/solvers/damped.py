"""The default solver: minimise a quadratic model exactly over the region, damp, and repeat."""

import math
from enum import Enum
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from .._checks import Floats
from .quadratic import Quadratic, Region, Step, best_step, inverse

Point = TypeVar("Point")

# A step must deliver this share of what it promised.
_SUFFICIENT = 1e-2
# Steps that must be cut to this share show that the curvature is far out.
_TIMID = 0.05
# When no step helps, a promise this small beside the tolerance or the cost is put down to rounding.
_STALL_TOLERANCES, _STALL_SHARE = 1e3, 1e-3


class Problem(Protocol[Point]):
    """What the solver sees. A point may be anything, such as a vector and some rotations."""

    @property
    def tolerance(self) -> float:
        """A decrease too small to be worth a step."""

    @property
    def kinked(self) -> bool:
        """Whether the cost has kinks or jumps, so that a minimum need not be flat."""

    def expand(self, point: Point) -> Quadratic:
        """A model of the cost about a point. The cost itself may be redefined here, and only here."""

    def region(self, point: Point) -> Region:
        """The steps allowed from a point."""

    def cost(self, point: Point) -> float:
        """The cost, as the last expansion defined it."""

    def move(self, point: Point, step: Floats) -> Point:
        """The point after a step."""

    def distrust(self) -> bool:
        """The curvature misleads: resolve to find it afresh and return True, or return False."""

    def advance(self, point: Point) -> bool:
        """Given a minimum, begin another stage and return True, or return False."""


class Stop(Enum):
    """Why a solver stopped."""

    CONVERGED = "converged: no step would lower the cost by more than the tolerance"
    FINISHED = "converged: every dimension has had its descent steps"
    AT_KINK = "converged: the minimum is at a kink in the cost"
    STALLED = "stalled: the cost does not fall where its gradient says that it should"
    NOT_FINITE = "the cost or its gradient is not finite"
    OUT_OF_ITERATIONS = "max_iterations was reached"

    @property
    def converged(self) -> bool:
        return self in (Stop.CONVERGED, Stop.FINISHED, Stop.AT_KINK)


class Solution(NamedTuple, Generic[Point]):
    """Where a solver ended, why, and after how many steps."""

    point: Point
    stop: Stop
    iterations: int


class _Local(NamedTuple):
    """The model about one point, and its minimum."""

    quadratic: Quadratic
    region: Region
    best: Step

    @property
    def promise(self) -> float:
        return -self.quadratic.change(self.best.step)


def minimise(problem: Problem[Point], point: Point, max_iterations: int) -> Solution[Point]:
    """Descend from a point, which need not lie in the region. A quadratic cost takes one step."""
    boldness, iterations = 1.0, 0
    while True:
        quadratic, region = problem.expand(point), problem.region(point)
        if not math.isfinite(quadratic.cost + quadratic.gradient.sum() + quadratic.curvature.trace()):
            return Solution(point, Stop.NOT_FINITE, iterations)
        local = _Local(quadratic, region, best_step(quadratic.gradient, quadratic.curvature, region))
        promising = local.promise > problem.tolerance

        if not region.holds_start:
            better: Point | None = problem.move(point, local.best.step)
        else:
            better, boldness = _search(problem, point, local, boldness) if promising else (None, 1.0)
            if boldness < _TIMID and problem.distrust():
                boldness = 1.0
                if better is None:
                    continue
            if better is None and problem.advance(point):
                boldness = 1.0
                continue
            if better is None:
                better = _across_the_sphere(problem, point, local)

        if better is None:
            return Solution(point, _verdict(problem, local), iterations)
        if iterations == max_iterations:
            return Solution(point, Stop.OUT_OF_ITERATIONS, iterations)
        point, iterations = better, iterations + 1


def _verdict(problem: Problem[Point], local: _Local) -> Stop:
    """What it means that no step helps."""
    if local.promise <= _STALL_TOLERANCES * problem.tolerance + _STALL_SHARE * abs(local.quadratic.cost):
        return Stop.CONVERGED
    return Stop.AT_KINK if problem.kinked else Stop.STALLED


def _search(
    problem: Problem[Point], point: Point, local: _Local, boldness: float
) -> tuple[Point | None, float]:
    """A better point, or None if no step worth taking lowers the cost; and the boldness to try next.

    Damping divides the curvature by the boldness. Off the constraints that shortens the step in
    proportion; on the sphere it gives a nearer point of the sphere.
    """
    quadratic, region, best = local
    while boldness > 1e-12:
        if boldness < 1:
            best = best_step(boldness * quadratic.gradient, quadratic.curvature, region)
        promise = -quadratic.change(best.step)
        if not promise > 0:
            break
        trial = problem.move(point, best.step)
        share = (quadratic.cost - problem.cost(trial)) / promise
        if share > _SUFFICIENT:
            return trial, min(1.0, boldness * (4 if share > 0.6 else 1 if share > 0.25 else 0.5))
        if not promise > problem.tolerance:
            break
        # The minimum of the parabola through what is now known along the step.
        boldness *= max(0.1, 1 / (2 - share)) if math.isfinite(share) else 0.1
    return None, boldness


def _across_the_sphere(problem: Problem[Point], point: Point, local: _Local) -> Point | None:
    """The point's mirror image along the flattest direction, if that is better.

    A sphere that pulls outwards can have a second minimum there, and a local model may misjudge it.
    """
    quadratic, region, best = local
    if not best.multiplier < 0:
        return None
    n = len(region.position)
    compliance = inverse(quadratic.curvature, best.free)[:, :n]
    values, directions = np.linalg.eigh(compliance[:n])
    flattest = directions[:, -1]
    step = compliance @ flattest * (-2 * (region.position @ flattest) / values[-1])
    trial = problem.move(point, step)
    return trial if problem.cost(trial) < quadratic.cost - problem.tolerance else None
