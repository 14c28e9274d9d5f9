"""`fit` and its result, mostly on registered vertices, where the answer is known in closed form."""

import _thread
import copy
import pickle
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest
from scipy import optimize, stats
from threadpoolctl import threadpool_limits

import facefold as ff
from facefold.fitting import Objective
from facefold.fitting.problem import Options, Problem, plausible_length
from facefold.targets import Combined, Landmarks, NormalMap, Normals, Scan, Vertices
from tests.fitting.models import POSE, dome, normals_of


@pytest.fixture(scope="module")
def model():
    return dome()


@pytest.fixture
def face(model, rng):
    return model.sample(1, rng)[0]


def with_holes(vertices, kept):
    partial = np.full(vertices.shape, np.nan)
    partial[kept] = vertices[kept]
    return partial


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_shape_comes_back_in_any_pose_and_units(dtype, face):
    model = dome(dtype=dtype)
    target = POSE(model.decode(face))
    result = ff.fit(model, Vertices(target))
    assert result.converged
    assert not result.capped
    np.testing.assert_allclose(result.coefficients, face, atol=1e-3)
    np.testing.assert_allclose(result.vertices, target, rtol=0, atol=1e-6)
    np.testing.assert_allclose(
        result.pose(model.decode(result.coefficients)), result.vertices, rtol=0, atol=1e-7
    )
    assert result.history[-1] == pytest.approx(result.cost)


def test_float32_stays_float32_and_inputs_are_unchanged(face):
    model = dome(dtype=np.float32)
    vertices = model.decode(face)
    before, target = vertices.copy(), Vertices(vertices)
    result = ff.fit(model, target)
    assert result.vertices.dtype == result.coefficients.dtype == result.uncertainty.dtype == np.float32
    np.testing.assert_array_equal(vertices, before)
    vertices[:] = 0
    np.testing.assert_array_equal(ff.fit(model, target).vertices, result.vertices)


def test_an_outline_in_the_plane_without_triangles(model, face):
    flat = ff.ShapeModel(model.mean[:, :2], model.modes[..., :2], None)
    target = 30 * flat.decode(face) @ np.array([[-0.6, 0.8], [-0.8, -0.6]]) + 500
    result = ff.fit(flat, Vertices(target))
    np.testing.assert_allclose(result.coefficients, face, atol=1e-4)
    assert result.pose.scale == pytest.approx(30)
    assert result.uncertainty.shape == (flat.n_vertices,)


def test_size_is_kept_if_asked(model, face):
    assert ff.fit(model, Vertices(1.01 * model.decode(face), scale=False)).pose.scale == 1


@pytest.mark.parametrize("distinctiveness", [0.3, 1, 2.5])
@pytest.mark.parametrize("hard", [False, True])
def test_a_linear_target_gives_the_global_optimum_on_the_sphere(model, face, distinctiveness, hard):
    values, directions = np.linalg.eigh(model.gram)
    if hard:
        face = 0.1 * (face - directions[:, 0] * (face @ directions[:, 0]))
    result = ff.fit(model, Vertices(model.decode(face)), distinctiveness, solve_pose=False)
    found = result.coefficients
    gradient = model.gram @ (found - face)
    multiplier = -(gradient @ found) / (found @ found)
    assert result.distinctiveness == pytest.approx(distinctiveness)
    assert result.iterations == 1
    np.testing.assert_allclose(gradient, -multiplier * found, atol=1e-9)
    assert values[0] + multiplier >= -1e-9
    assert not hard or multiplier == pytest.approx(-values[0])


def test_distinctiveness_zero_is_the_posed_mean(model, face):
    result = ff.fit(model, Vertices(POSE(model.decode(face))), 0)
    assert not result.coefficients.any()
    np.testing.assert_allclose(result.vertices, result.pose(model.mean))


@pytest.mark.parametrize("n", [1, 2, 7, 100, 3000])
def test_the_plausible_length_is_chi_squares(n):
    assert plausible_length(n) ** 2 == pytest.approx(stats.chi2.ppf(0.999, n), rel=1e-8)


def test_auto_caps_a_caricature_and_free_does_not(model, face):
    target = Vertices(model.decode(4 * face))
    capped, free = ff.fit(model, target), ff.fit(model, target, "free")
    assert capped.capped
    assert np.linalg.norm(capped.coefficients) == pytest.approx(plausible_length(12))
    assert not free.capped
    np.testing.assert_allclose(free.coefficients, 4 * face, atol=1e-4)


def test_a_direction_that_the_data_leave_open_is_reported(model, face):
    face *= np.sqrt(12) / np.linalg.norm(face)
    vertices = model.decode(face)
    sparse = Vertices(with_holes(vertices, [5]), noise=0.01)
    assert ff.fit(model, sparse, 1, solve_pose=False).undetermined
    assert "undetermined" in repr(ff.fit(model, Vertices(model.mean), 1))
    assert not ff.fit(model, sparse, solve_pose=False).undetermined
    assert not ff.fit(model, Vertices(vertices), 1).undetermined


def test_completion_is_the_gaussian_posterior(model, face, rng):
    kept, noise, weights = [3, 77, 200, 391], 0.004, rng.uniform(0.5, 2, model.n_vertices)
    vertices = model.decode(face)
    result = ff.fit(
        model, Vertices(with_holes(vertices, kept), weights=weights, noise=noise), solve_pose=False
    )

    roots = np.sqrt(weights[kept, None]) / noise
    rows = (model.modes[:, kept] * roots).reshape(12, -1)
    covariance = np.linalg.inv(rows @ rows.T + np.eye(12))
    mean = covariance @ rows @ ((vertices - model.mean)[kept] * roots).ravel()
    np.testing.assert_allclose(result.coefficients, mean, atol=1e-9)
    np.testing.assert_allclose(result.covariance, covariance, atol=1e-9)
    variances = np.einsum("ivd,ij,jvd->v", model.modes, covariance, model.modes)
    np.testing.assert_allclose(result.uncertainty, np.sqrt(variances))
    np.testing.assert_allclose(np.cov(result.sample(20000, rng).T), covariance, atol=0.04)
    assert np.flatnonzero(~np.isnan(result.distances)).tolist() == kept


def test_uncertainty_is_the_spread_of_posed_samples_and_least_where_there_are_data(model, face, rng):
    kept = np.arange(30)
    result = ff.fit(model, Vertices(with_holes(POSE(model.decode(face)), kept), noise=5e-5))
    spread = np.sqrt(np.square(result.sample_vertices(1000, rng) - result.vertices).sum(axis=2).mean(axis=0))
    np.testing.assert_allclose(spread, result.uncertainty, rtol=0.12)
    assert result.uncertainty[kept].max() < result.uncertainty[-100:].min() / 3


def test_the_noise_is_estimated_in_the_target_s_units(model, face, rng):
    result = ff.fit(model, Vertices(1000 * model.decode(face) + rng.normal(0, 3, model.mean.shape)))
    assert result.noise == pytest.approx(3, rel=0.08)
    assert result.residual == pytest.approx(3 * np.sqrt(3), rel=0.08)


def test_what_the_model_cannot_make_does_not_pass_for_evidence(head):
    model, errors = head.truncate(40), []
    for face in head.sample(3, 0):
        for target in (Vertices(head.decode(face)), Normals(normals_of(head, face))):
            result = ff.fit(model, target)
            errors.append((result.coefficients - face[:40]) / np.sqrt(result.covariance.diagonal()))
    assert 0.4 < np.std(errors) < 2.5


def test_expression_is_apart_from_identity_and_within_bounds(face):
    model = dome(n_expressions=4)
    result = ff.fit(model, Vertices(POSE(model.decode(face, [0, 0.4, 1, 0]))))
    np.testing.assert_allclose(result.coefficients, face, atol=1e-3)
    np.testing.assert_allclose(result.expression, [0, 0.4, 1, 0], atol=1e-4)

    beyond = Vertices(model.decode(face, [-0.5, 1.5, 0, 0]))
    np.testing.assert_allclose(ff.fit(model, beyond).expression[:2], [0, 1], atol=1e-12)
    np.testing.assert_allclose(
        ff.fit(model.replace(blendshapes=False), beyond).expression, [-0.5, 1.5, 0, 0], atol=1e-4
    )
    assert not ff.fit(model, beyond, expression="neutral").expression.any()


def test_targets_share_an_identity_but_not_a_pose_or_expression(face):
    model = dome(n_expressions=2)
    first, second = model.decode(face, [0.5, 0]), POSE(model.decode(face, [0, 0.7]))
    targets = [Vertices(with_holes(first, np.arange(200))), Vertices(with_holes(second, np.arange(200, 400)))]
    result = ff.fit(model, targets)
    np.testing.assert_allclose(result.coefficients, face, atol=1e-2)
    np.testing.assert_allclose([part.expression for part in result.parts], [[0.5, 0], [0, 0.7]], atol=1e-3)
    assert result.parts[1].pose.scale == pytest.approx(POSE.scale, rel=1e-3)
    one, other = ff.fit(model, targets, expression="shared").parts
    np.testing.assert_array_equal(one.expression, other.expression)


def test_weights_balance_targets(model, face):
    one, other = (Vertices(model.decode(way * face), noise=1e-4) for way in (1, -1))
    result = ff.fit(model, np.float64(3) * one + other, solve_pose=False)
    np.testing.assert_allclose(result.coefficients, face / 2, atol=1e-4)
    assert result.cost == pytest.approx(3 * result.parts[0].cost + result.parts[1].cost)
    np.testing.assert_allclose(ff.fit(model, Combined([one, other], [0, 1])).coefficients, -face, atol=1e-4)


def test_a_start_saves_steps_and_can_hold_the_pose(model, face):
    first, target = (
        ff.fit(model, Vertices(POSE(model.decode(face)))),
        Vertices(POSE(model.decode(face + 0.01))),
    )
    normals = Normals(normals_of(model, face + 0.01), noise=0.1)
    assert ff.fit(model, normals, start=first).iterations < ff.fit(model, normals).iterations
    held = ff.fit(model, target, solve_pose=False, start=first)
    assert held.pose is first.pose
    np.testing.assert_allclose(held.coefficients, face + 0.01, atol=1e-3)


def test_a_failed_fit_never_reads_as_converged(model, face, rng):
    vertices = model.decode(face)
    for result, cause in [
        (ff.fit(model, Vertices(vertices * [1, 1, -1])), "mirrored"),
        (ff.fit(model, Vertices(rng.permutation(vertices))), "order"),
        (ff.fit(model, Vertices(POSE(vertices)), solve_pose=False), "frame"),
        (ff.fit(model, Vertices(POSE(vertices)), max_iterations=1), "max_iterations"),
        (
            ff.fit(model, [Vertices(vertices), Normals(-normals_of(model, face))], solve_pose=False),
            "target 1",
        ),
    ]:
        assert not result.converged
        assert cause in result.reason
        assert "NOT converged" in repr(result)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: Vertices(np.zeros((0, 3))), "vertices is empty"),
        (lambda m: Vertices(m.mean * np.nan), "every row is missing"),
        (lambda m: Vertices(m.mean + np.inf), "finite"),
        (lambda m: Vertices(m.mean, weights=-np.ones(400)), "negative"),
        (lambda m: Vertices(m.mean, weights=np.zeros(400)), "weights are zero"),
        (lambda m: Vertices(m.mean, noise=0), "noise"),
        (lambda m: -1 * Vertices(m.mean), "weight"),
        (lambda m: ff.fit(m, Vertices(m.mean[1:])), r"\(399, 3\).*Scan"),
        (lambda m: ff.fit(m, Vertices(with_holes(m.mean, [0, 9]))), "one line"),
        (lambda m: ff.fit(m, Vertices(np.zeros((400, 3)))), "cannot fix a pose"),
        (lambda m: ff.fit(m, m.mean), "facefold.targets"),
        (lambda m: Combined(Vertices(m.mean)), "iterable of targets"),
        (lambda m: ff.fit(m, []), "target is empty"),
        (lambda m: ff.fit(m.mean, Vertices(m.mean)), "ShapeModel"),
        (lambda m: ff.fit(m, Vertices(m.mean), -1), "distinctiveness"),
        (lambda m: ff.fit(m, Vertices(m.mean), "fixed"), "distinctiveness"),
        (lambda m: ff.fit(m, Vertices(m.mean), method="bfgs"), "method"),
        (lambda m: ff.fit(m, Vertices(m.mean), "free", "coarse-to-fine"), "sphere"),
        (lambda m: ff.fit(m, Vertices(m.mean), solve_pose="no"), "solve_pose"),
        (lambda m: ff.fit(m, Vertices(m.mean), start=np.zeros(3)), "start"),
        (lambda m: ff.fit(m.truncate(3), Vertices(m.mean), start=ff.fit(m, Vertices(m.mean))), "start has"),
        (lambda m: ff.fit(m, [Vertices(m.mean)] * 1000), "limit"),
        (lambda m: ff.fit_many(m, [Vertices(m.mean)], method="bfgs"), "method"),
    ],
)
def test_bad_input_names_its_cause(model, call, message):
    with pytest.raises(ValueError, match=message):
        call(model)


@pytest.mark.parametrize("copied", [copy.copy, copy.deepcopy])
def test_a_copied_result_keeps_its_model(head, copied):
    result = ff.fit(head, Vertices(head.decode(head.sample(1, 0)[0])))
    np.testing.assert_array_equal(copied(result).uncertainty, result.uncertainty)


def test_an_objective_survives_pickling(head):
    target = Vertices(head.decode(head.sample(1, 0)[0]) + 5)
    objective = Objective(head, target, start=ff.fit(head, target), radius=2)
    point = head.sample(1, 1)[0]
    assert pickle.loads(pickle.dumps(objective)).cost(point) == pytest.approx(objective.cost(point))


def test_a_pickled_result_leaves_its_model_behind(head):
    result = ff.fit(head, Normals(normals_of(head, head.sample(1, 0)[0])))
    pickled = pickle.dumps(result)
    assert len(pickled) < head.modes.nbytes / 10
    restored = pickle.loads(pickled)
    np.testing.assert_array_equal(restored.sample(2, 0), result.sample(2, 0))
    with pytest.raises(ValueError, match="with_model"):
        _ = restored.uncertainty
    np.testing.assert_array_equal(restored.with_model(head).uncertainty, result.uncertainty)


def test_fit_many_names_a_misspelt_option_and_the_right_ones(model):
    with pytest.raises(TypeError, match=r"fit_many\(\) has no option 'solve_poses'.*solve_pose, .*start"):
        ff.fit_many(model, [Vertices(model.mean)], solve_poses=False)


@pytest.mark.parametrize(
    "pool", [None, ThreadPoolExecutor, lambda: ProcessPoolExecutor(1, get_context("spawn"))]
)
def test_fit_many_keeps_the_order_and_survives_a_bad_item(model, pool):
    faces = model.sample(3, 0)
    targets = [Vertices(model.decode(face)) for face in faces]
    executor = pool and pool()
    results = ff.fit_many(model, [Vertices(model.mean[1:]), *targets], executor, solve_pose=False)
    if executor:
        executor.shutdown()
    assert [result.converged for result in results] == [False, True, True, True]
    assert isinstance(results[0].error, ValueError)
    assert "399" in repr(results[0])
    np.testing.assert_allclose([result.coefficients for result in results[1:]], faces, atol=1e-5)
    assert results[1].model is model


@pytest.mark.parametrize("kind", ["normals", "vertices", "landmarks", "scan", "normal map"])
def test_results_depend_on_no_thread_count(head, set_threads, rng, kind):
    shape, found = rng.normal(head.decode(head.sample(1, rng)[0]), 0.05), []
    target = {
        "normals": lambda: Normals(head.topology.vertex_normals(shape)),
        "vertices": lambda: Vertices(shape, weights=np.linspace(1, 2, len(shape))),
        "landmarks": lambda: Landmarks(shape[head.landmarks, :2] * [1, -1]),
        "scan": lambda: Scan(shape, head.triangles),
        "normal map": lambda: NormalMap(ff.render(shape, head.triangles, (128, 128)).normals),
    }[kind]
    for count in (1, 3):
        set_threads(count)
        with threadpool_limits(count):
            # A copy of the model prepares everything afresh.
            result = ff.fit(head.replace(), target())
            found.append([result.vertices, result.covariance, result.distances])
    for one, other in zip(*found, strict=True):
        np.testing.assert_array_equal(one, other)


@pytest.mark.usefixtures("interruptible")
def test_ctrl_c_stops_a_long_fit(model, rng):
    # Hundreds of views make each step slow, and no Python runs between steps.
    marked = model.replace(landmarks=np.arange(0, 400, 9))
    views = rng.normal(marked.mean[marked.landmarks], 0.01, (400, 45, 3))
    fit = Problem(marked, Landmarks(views), Options(marked), None).compiled
    with pytest.raises(KeyboardInterrupt):  # noqa: PT012
        threading.Timer(0.02, _thread.interrupt_main).start()
        fit.run(300)
    with pytest.raises(ValueError, match="do not agree"):
        fit.summary()  # It would have one, had it run to its end.


@pytest.mark.parametrize("kind", ["normals", "vertices"])
def test_a_fit_needs_less_extra_memory_than_the_model_holds(ict, kind):
    model, face = ict.replace(modes=ict.modes[:99], expressions=None), ict.sample(1, 0)[0]
    target = Normals(normals_of(ict, face)) if kind == "normals" else Vertices(ict.decode(face))
    tracemalloc.start()
    assert ff.fit(model, target).uncertainty.max() > 0
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < model.modes.nbytes / 2


def test_the_default_fit_loads_neither_numba_nor_scipy():
    code = (
        "import sys, numpy as np, facefold as ff;"
        "m = ff.ShapeModel(np.eye(3), np.eye(3)[None] / 9, [[0, 1, 2]]);"
        "ff.fit(m, [ff.targets.Vertices(m.mean), ff.targets.Normals(np.ones((3, 3)))], 1);"
        "assert not {'numba', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_an_objective_plugs_into_scipy(model, face):
    objective = Objective(model, Normals(normals_of(model, face)))
    np.testing.assert_allclose(optimize.minimize(objective, np.zeros(12), jac=True).x, face, atol=1e-3)


def test_an_objective_holds_a_result_s_pose_and_gives_its_cost(model, face):
    truncated, target = model.truncate(5), 2 * Vertices(POSE(model.decode(face)))
    result = ff.fit(truncated, target)
    assert Objective(truncated, target, start=result).cost(result.coefficients) == pytest.approx(result.cost)


def test_an_objective_plugs_into_pymanopt(model, face):
    pymanopt = pytest.importorskip("pymanopt")
    target, sphere = Normals(normals_of(model, face)), pymanopt.manifolds.Sphere(12)
    objective, wrap = Objective(model, target, radius=np.sqrt(12)), pymanopt.function.numpy(sphere)
    problem = pymanopt.Problem(sphere, wrap(objective.cost), euclidean_gradient=wrap(objective.gradient))
    found = pymanopt.optimizers.ConjugateGradient(verbosity=0).run(
        problem, initial_point=face / np.linalg.norm(face)
    )
    assert found.cost == pytest.approx(ff.fit(model, target, 1, solve_pose=False).cost, rel=1e-4)
