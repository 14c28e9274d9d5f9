"""The solver and its step, on problems that have nothing to do with faces."""

import math
from itertools import product
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import lsq_linear, rosen, rosen_der

import facefold as ff
from facefold import _core
from facefold.targets import Custom

pytestmark = pytest.mark.core
NONE = np.zeros(0)
seeds = st.integers(0, 2**32 - 1)


class Region(NamedTuple):
    position: np.ndarray
    radius: float
    on_sphere: bool
    lower: np.ndarray = NONE
    upper: np.ndarray = NONE


def best_step(gradient, hessian, region):
    return _core.fitting.best_step(gradient, hessian, *region)


def least_squares(residuals, jacobian):
    return 2 * residuals @ jacobian, 2 * jacobian.T @ jacobian


def with_spectrum(rng, values):
    directions = np.linalg.qr(rng.standard_normal((len(values),) * 2))[0]
    return directions * values @ directions.T, directions


def assert_global(gradient, hessian, region):
    """The conditions of More and Sorensen, which are necessary and sufficient."""
    step, multiplier = best_step(gradient, hessian, region)
    end = region.position + step
    scale = np.linalg.norm(hessian, 2) + np.linalg.norm(gradient) / region.radius
    assert np.linalg.norm(gradient + hessian @ step + multiplier * end) <= 1e-8 * scale * region.radius
    assert np.linalg.eigvalsh(hessian)[0] + multiplier >= -1e-10 * scale
    if region.on_sphere or multiplier:
        assert np.linalg.norm(end) == pytest.approx(region.radius, rel=1e-12)
    if not region.on_sphere:
        assert multiplier >= -1e-10 * scale
        assert np.linalg.norm(end) <= region.radius * (1 + 1e-12)


@pytest.mark.parametrize("on_sphere", [False, True])
@pytest.mark.parametrize("lowest", [-3, 0, 0.1])
@given(seed=seeds, n=st.integers(1, 40), scale=st.sampled_from([1e-9, 1, 1e12]))
def test_the_step_is_the_global_optimum(on_sphere, lowest, seed, n, scale):
    rng = np.random.default_rng(seed)
    hessian, _ = with_spectrum(rng, lowest + np.r_[0, 10 ** rng.uniform(-3, 3, n - 1)])
    region = Region(rng.standard_normal(n), 10 ** rng.uniform(0, 2), on_sphere)
    assert_global(scale * rng.standard_normal(n), scale * hessian, region)


@pytest.mark.parametrize("repeats", [1, 3])
@pytest.mark.parametrize("nearly", [0, 1e-14, 1e-10, 1e-6])
@given(seed=seeds, lowest=st.sampled_from([-2.0, 0.0, 2.0]), turned=st.booleans())
def test_the_hard_case(repeats, nearly, seed, lowest, turned):
    rng = np.random.default_rng(seed)
    values = lowest + np.r_[np.zeros(repeats), rng.uniform(1, 9, 9)]
    hessian, directions = with_spectrum(rng, values) if turned else (np.diag(values), np.eye(len(values)))
    gradient = directions @ np.r_[np.full(repeats, nearly), rng.uniform(-1, 1, 9)]
    assert_global(gradient, hessian, Region(np.zeros(len(values)), 5.0, True))


def test_a_cost_that_is_flat_still_reaches_the_sphere():
    step = best_step(np.zeros(4), np.zeros((4, 4)), Region(np.zeros(4), 2.0, True))[0]
    assert np.linalg.norm(step) == pytest.approx(2)


@given(seed=seeds)
def test_bounds_agree_with_scipy(seed):
    rng = np.random.default_rng(seed)
    matrix, goal = rng.standard_normal((30, 20)) + 2 * rng.standard_normal((30, 1)), rng.standard_normal(30)
    lower, upper = np.r_[np.full(5, -np.inf), np.zeros(15)], np.r_[np.full(5, np.inf), np.full(15, 0.2)]
    region = Region(np.zeros(3), math.inf, False, lower[3:], upper[3:])
    step, _ = best_step(*least_squares(-goal, matrix), region)
    expected = lsq_linear(matrix, goal, (lower, upper), method="bvls", tol=1e-14)
    np.testing.assert_allclose(step, expected.x, atol=1e-8)


@given(seed=seeds)
def test_bounds_and_a_ball_together_give_the_best_of_all_active_sets(seed):
    rng = np.random.default_rng(seed)
    gradient, hessian = least_squares(3 * rng.standard_normal(9), rng.standard_normal((9, 6)))

    def solve(lower, upper):
        return best_step(gradient, hessian, Region(np.zeros(3), 0.5, False, lower, upper))[0]

    def change(step):
        return step @ (gradient + hessian @ step / 2)

    sides = product([(0, 0), (1, 1), (-np.inf, np.inf)], repeat=3)
    steps = [solve(*np.array(side, float).T) for side in sides]
    best = min(change(step) for step in steps if (np.abs(step[3:] - 0.5) <= 0.5).all())
    assert change(solve(np.zeros(3), np.ones(3))) == pytest.approx(best, abs=1e-9)


@given(seed=seeds, n=st.integers(1, 70))
def test_a_covariance_root_is_that_of_the_inverse(seed, n):
    rng = np.random.default_rng(seed)
    matrix = with_spectrum(rng, rng.uniform(0.1, 10, n))[0]
    root = _core.fitting.covariance_root(matrix)
    np.testing.assert_allclose(root @ root.T, np.linalg.inv(matrix), atol=1e-10)


@pytest.mark.parametrize(("radial", "others"), [(127, 6), (128, 1), (131, 140), (258, 3)])
def test_a_step_in_many_parameters_solves_the_normal_equations(radial, others):
    rng = np.random.default_rng(radial)
    gradient, hessian = least_squares(rng.standard_normal(400), rng.standard_normal((400, radial + others)))
    region = Region(np.zeros(radial), math.inf, False, np.full(others, -np.inf), np.full(others, np.inf))
    np.testing.assert_allclose(best_step(gradient, hessian, region)[0], -np.linalg.solve(hessian, gradient))


def test_an_indefinite_matrix_is_refused_where_no_radius_holds_it():
    with pytest.raises(ValueError, match="semi-definite"):
        best_step(np.ones(2), np.array([[1.0, 5], [5, 1]]), Region(np.zeros(2), math.inf, False))


def minimise(function, gradient, start, **options):
    """A function of a model's coefficients, whose shapes play no part."""
    model = ff.ShapeModel(np.eye(3), np.ones((len(start), 3, 3)), None)
    return ff.fit(model, Custom(function, gradient, of="coefficients"), start=start, **options)


@pytest.mark.parametrize(("distinctiveness", "expected"), [("free", [1, 1]), (0.5**0.5, [0.7864, 0.6177])])
def test_rosenbrock_s_valley(distinctiveness, expected):
    result = minimise(
        rosen,
        rosen_der,
        [-0.6, 0.5] if distinctiveness == "free" else [0.6, 0.1],
        distinctiveness=distinctiveness,
    )
    assert result.converged
    np.testing.assert_allclose(result.coefficients, expected, atol=1e-4)


def test_the_solver_says_why_it_did_not_converge():
    start = [-0.6, 0.5]
    short = minimise(rosen, rosen_der, start, max_iterations=3)
    assert (short.converged, short.iterations, short.reason) == (False, 3, "max_iterations was reached")
    walled = minimise(lambda x: rosen(x) if x[0] < -0.5 else np.inf, rosen_der, start)
    assert "stalled" in walled.reason
    spoilt = minimise(rosen, lambda x: rosen_der(x) * (1 if x[0] < 0 else np.nan), start)
    assert "not finite" in spoilt.reason


def test_the_published_solver_adds_one_dimension_at_a_time(rng):
    goal, seen = np.r_[-1, rng.standard_normal(7)], []

    def cost(point):
        seen.append(point)
        return -point @ goal

    result = minimise(cost, lambda point: -goal, np.zeros(8), method="coarse-to-fine")
    assert result.converged
    # The checks on the function at the start use every dimension, but lie on no sphere.
    counts = np.count_nonzero(seen, axis=1)
    on_spheres = np.isclose(np.square(seen).sum(axis=1), counts) & (counts > 0)
    assert (np.diff(counts[on_spheres]) >= 0).all()
    for count in range(1, 9):
        best = np.array(seen)[on_spheres & (counts == count), :count]
        best = best[(best @ goal[:count]).argmax()]
        np.testing.assert_allclose(best / count**0.5, goal[:count] / np.linalg.norm(goal[:count]), atol=1e-3)
