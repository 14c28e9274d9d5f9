"""The core's passes over a basis, and each cost term on its own, against NumPy and finite differences."""

import numpy as np
import pytest

import facefold as ff
from facefold.fitting.problem import Options, Problem
from facefold.geometry.camera import view_rotation
from facefold.targets import Landmarks, NormalMap, Normals, Scan, Vertices, check_gradient
from facefold.targets.basis import Motion, basis_of, packed, posed
from facefold.targets.protocol import Setup
from tests.fitting.models import POSE, dome, normals_of

pytestmark = pytest.mark.core


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(1, 2), (37, 3), (6001, 3)])
def test_passes_over_a_basis(dtype, shape, rng):
    mean, field, *modes = rng.standard_normal((13, *shape)).astype(dtype)
    modes[7][: shape[0] // 2] = field[-(shape[0] // 2) :] = 0
    basis = basis_of(ff.ShapeModel(mean, modes[:6], None, expressions=modes[6:]))
    weights, rows = rng.standard_normal(11) * (np.arange(11) % 4 > 0), rng.integers(0, shape[0], 600)
    close = {"atol": 10000 * np.finfo(dtype).eps, "rtol": 0}
    np.testing.assert_allclose(basis.decode(weights), mean + np.tensordot(weights, modes, 1), **close)
    np.testing.assert_allclose(basis.pull_back(field), np.tensordot(modes, field.astype(float)), **close)
    np.testing.assert_array_equal(basis.at(rows).modes, np.moveaxis(np.array(modes)[:, rows], 0, -1))
    with pytest.raises(ValueError, match="out of range"):
        basis.at(np.array([shape[0]]))


@pytest.mark.parametrize("n_modes", [1, 8, 13])
def test_steps_on_the_packed_modes_end_where_exact_ones_do(n_modes, rng):
    # Only single precision is packed.
    single, double = (dome(n_modes, 3, dtype, side=37) for dtype in (np.float32, np.float64))
    shape = rng.normal(double.decode(double.sample(1, rng)[0], [0, 0.5, 0]), 1e-3)
    for target in Vertices(shape), Normals(double.topology.vertex_normals(shape)):
        rough, exact = (ff.fit(model, target) for model in (single, double))
        np.testing.assert_allclose(rough.coefficients, exact.coefficients, atol=2e-4)
        assert rough.cost == pytest.approx(exact.cost, rel=2e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_posing(dtype, rng):
    points = rng.standard_normal((301, 3)).astype(dtype)
    np.testing.assert_allclose(posed(points, POSE, np.float64), POSE(points), rtol=1e-14)


@pytest.mark.parametrize("d", [2, 3])
def test_a_motion_s_jacobian_is_its_derivative(d, rng):
    motion, (points, field) = Motion(rng.standard_normal(d)), rng.standard_normal((2, 9, d))
    step = rng.standard_normal(motion.size)
    moved = motion.apply(ff.Similarity.identity(d), 1e-7 * step)(points)
    np.testing.assert_allclose((moved - points) / 1e-7, motion.jacobian(points) @ step, atol=1e-5)
    np.testing.assert_allclose(motion.pull_back(points, field), np.tensordot(field, motion.jacobian(points)))


def made_from(kind, model, weights):
    """A target that these weights fit exactly."""
    shape = model.decode(weights[: model.n_components], weights[model.n_components :])
    marks, trust = shape[model.landmarks], np.linspace(0.5, 2, len(shape))
    camera, turned = ff.Camera(500, (3, 4)), marks @ view_rotation(20, 10).T
    return {
        "vertices": lambda: Vertices(POSE(shape)),
        "weighted vertices": lambda: Vertices(POSE(shape), weights=trust),
        "normals": lambda: Normals(model.topology.vertex_normals(shape), weights=trust),
        "points": lambda: Landmarks(POSE(marks)),
        "pixels": lambda: Landmarks(40 * turned[:, :2], slide=False),
        "perspective": lambda: Landmarks(
            camera.project(np.add(turned, [0, 0, 9])), slide=False, camera=camera
        ),
        "scan": lambda: Scan(POSE(shape), model.triangles, POSE(marks)),
    }[kind]()


KINDS = ["vertices", "weighted vertices", "normals", "points", "pixels", "perspective", "scan"]


@pytest.fixture(scope="module")
def model():
    return dome(n_expressions=2).replace(landmarks=np.arange(3, 400, 13))


@pytest.mark.parametrize("kind", KINDS)
def test_a_term_s_gradient_is_its_cost_s(model, kind):
    assert check_gradient(model, made_from(kind, model, np.linspace(-1, 0.5, 14))) < 2e-3


def test_a_normal_map_s_gradient_is_its_cost_s(model):
    seen = ff.render(model.decode(np.linspace(-1, 1, 12)), model.triangles, (90, 80), 10)
    assert check_gradient(model, NormalMap(seen.normals, pose=seen.pose)) < 0.02


@pytest.mark.parametrize("kind", KINDS)
def test_where_it_fits_exactly_a_term_s_hessian_is_its_gradient_s_derivative(model, kind, rng):
    # The normals' Hessian is the mean shape's.
    weights = np.linspace(-1, 0.5, 14) * (kind != "normals")
    target = made_from(kind, model, weights)
    pose = ff.fit(model, target, "free", start=weights[:12]).pose
    (term,) = target.terms(Setup(basis_of(model), solve_pose=True))
    compiled, columns = term.compile(weights, pose), term.motion.columns(14)
    compiled.update(weights, packed(pose), term.stages[-1])
    step = 1e-3 * rng.standard_normal(len(columns)) * np.where(columns < 14, 1, 0.01)
    if kind == "pixels":
        step[17:20] = 0  # An orthographic view's Hessian also pins its depth.
    ahead, behind = (
        compiled.gradient(weights + way * step[:14], packed(term.motion.apply(pose, way * step[14:])))[
            columns
        ]
        for way in (1, -1)
    )
    expected = compiled.hessian(weights, packed(pose))[np.ix_(columns, columns)] @ step
    for part in slice(14), slice(14, None):
        assert np.linalg.norm(((ahead - behind) / 2 - expected)[part]) < 0.02 * np.linalg.norm(expected[part])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_line_search_finds_the_least_cost_on_its_arc(dtype, rng):
    model = dome(dtype=dtype)
    start, towards = 3 * np.linalg.qr(rng.standard_normal((12, 2)))[0].T
    target = Normals(normals_of(model, np.cos(0.3) * start + np.sin(0.3) * towards))
    fit = Problem(model, target, Options(model, solve_pose=False), None).compiled
    fit.skip_to_end()
    arc, cost = fit.line_search(start, towards)
    assert arc == pytest.approx(0.3, abs=1e-3)
    fit.set_identity(np.cos(arc) * start + np.sin(arc) * towards)
    assert cost == pytest.approx(fit.data_cost(), rel=0.02)
