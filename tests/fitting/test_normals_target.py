"""Fitting to a mesh's normals, by either solver, and to normal maps."""

import numpy as np
import pytest

import facefold as ff
from facefold.geometry.alignment import fit_similarity, size_of
from facefold.geometry.camera import view_angles
from facefold.targets import Landmarks, NormalMap, Normals, Vertices, check_gradient
from tests.fitting.models import POSE, dome, normals_of


def mean_angle(first, second):
    return np.degrees(np.linalg.norm(first - second, axis=1).mean())


@pytest.mark.core
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("weighting", ["uniform", "area", "angle"])
def test_turned_normals_of_any_length_give_back_the_face(dtype, weighting, rng):
    model = dome(n_expressions=2, dtype=dtype, side=21)
    face, lengths = model.sample(1, rng)[0], rng.uniform(0.1, 50, (model.n_vertices, 1))
    normals = (
        model.topology.vertex_normals(model.decode(face, [0.6, 0]), weighting) @ POSE.rotation.T * lengths
    )
    normals[::7], normals[1::7] = np.nan, 0
    result = ff.fit(model, Normals(normals, weighting=weighting))
    assert result.converged
    assert result.residual < 1e-3
    np.testing.assert_allclose(result.coefficients, face, atol=1e-2)
    np.testing.assert_allclose(result.pose.rotation, POSE.rotation, atol=1e-4)
    assert np.isnan(result.distances[::7]).all()


@pytest.mark.core
@pytest.mark.parametrize("method", ["auto", "coarse-to-fine"])
def test_the_cost_is_the_paper_s_and_the_residual_its_mean_angle(method, rng):
    model = dome()
    normals, weights = normals_of(model, model.sample(1, rng)[0]), rng.uniform(0, 2, 400)
    result = ff.fit(model.truncate(5), Normals(normals, weights=weights), 1, method)
    angles = np.arccos((model.topology.vertex_normals(result.vertices) * normals).sum(axis=1))
    assert result.cost == pytest.approx(weights @ angles**2)
    assert result.residual == pytest.approx(np.degrees(np.average(angles, weights=weights)))
    np.testing.assert_allclose(result.distances, np.degrees(angles), atol=1e-6)


@pytest.mark.parametrize("solve_pose", [True, False])
def test_equal_weights_change_no_step(solve_pose, rng):
    model = dome()
    normals = model.topology.vertex_normals(model.decode(model.sample(1, rng)[0]))
    plain, weighted = (
        ff.fit(model, Normals(normals, weights=weights), solve_pose=solve_pose, max_iterations=1)
        for weights in (None, np.ones(len(normals)))
    )
    np.testing.assert_allclose(plain.coefficients, weighted.coefficients, atol=1e-6)


@pytest.mark.parametrize("kind", [Normals, Vertices])
def test_the_published_solver_is_on_the_sphere_with_either_gradient(kind, rng):
    model = dome()
    vertices = POSE(model.decode(model.sample(1, rng, 1)[0]))
    target = kind(vertices if kind is Vertices else model.topology.vertex_normals(vertices))
    model = model.truncate(6)
    analytic, differenced = (
        ff.fit(model, target, method="coarse-to-fine", gradient=way)
        for way in ("analytic", "finite-difference")
    )
    assert analytic.converged
    assert analytic.distinctiveness == pytest.approx(1)
    np.testing.assert_allclose(analytic.coefficients, differenced.coefficients, atol=0.02)
    assert 0.9 * analytic.cost < ff.fit(model, target, 1).cost <= analytic.cost
    assert check_gradient(model, target) < 1e-6


def test_a_fit_cut_short_still_gives_the_cost_of_every_vertex(rng):
    model = dome()
    normals = normals_of(model, model.sample(1, rng)[0])
    result = ff.fit(model, Normals(normals), max_iterations=1)
    assert not result.converged
    assert result.cost == pytest.approx(model.topology.normal_error(result.vertices, normals))


def test_the_history_of_a_fit_on_the_sphere_falls_to_its_cost(head):
    result = ff.fit(
        head.truncate(12), Normals(normals_of(head, head.sample(1, 0)[0])), 1, expression="neutral"
    )
    assert (np.diff(result.history[1:]) <= 0).all()
    assert result.history[-1] == pytest.approx(result.cost)
    assert result.history_stages[[0, -1]].tolist() == [0, 1]
    assert result.history_gradients[-1] == result.gradients


def test_a_vertex_in_no_triangle_adds_nothing(rng):
    model = dome()
    model, face = model.replace(triangles=model.triangles[:300]), model.sample(1, rng)[0]
    normals = normals_of(model, face)
    normals[~normals.any(axis=1)] = 1
    assert ff.fit(model, Normals(normals)).residual < 1e-3


def test_normals_that_cannot_be_fitted():
    model = dome()
    with pytest.raises(ValueError, match="every row is missing"):
        Normals(np.zeros((400, 3)))
    with pytest.raises(ValueError, match="no surface"):
        ff.fit(model.replace(triangles=None), Normals(model.mean))
    for signs in (-1, [-1, 1, 1]):
        result = ff.fit(model, Normals(normals_of(model, np.ones(12)) * signs))
        assert not result.converged
        assert "mirrored, or point inwards" in result.reason


@pytest.mark.parametrize("factor", [1e-30, 1e9])
def test_neither_the_normals_length_nor_the_weights_scale_matters(factor, rng):
    model = dome(dtype=np.float32)
    face = model.sample(1, rng)[0]
    target = Normals(factor * normals_of(model, face).astype(float), weights=np.full(400, factor**0.3))
    result = ff.fit(model, target)
    assert 0 < result.residual < 1e-3
    np.testing.assert_allclose(result.coefficients, face, atol=1e-2)


@pytest.mark.parametrize("expressions", [False, True])
@pytest.mark.parametrize("vertices", [9409, None])
def test_ict_faces_come_back_with_default_settings_bland_ones_too(ict, expressions, vertices):
    model = (ict if expressions else ict.replace(expressions=None)).crop(slice(vertices))
    for seed, distinctiveness in enumerate([None, None, 0.3, 0]):
        normals = normals_of(model, model.sample(1, seed, distinctiveness)[0])
        result = ff.fit(model, Normals(normals))
        assert result.converged
        assert mean_angle(model.topology.vertex_normals(result.vertices), normals) < 0.01


@pytest.mark.parametrize(("modes", "expressions"), [(10, True), (20, False)])
def test_outside_the_model_the_default_solver_is_no_worse_than_the_published(ict, modes, expressions):
    whole = (ict if expressions else ict.replace(expressions=None)).crop(slice(6706))
    arguments = whole.truncate(modes), Normals(normals_of(whole, whole.sample(1, modes)[0])), 1
    result = ff.fit(*arguments)
    assert result.converged
    assert result.cost <= ff.fit(*arguments, "coarse-to-fine").cost


def test_a_folded_sliver_holds_the_default_solver_within_a_hundredth_of_the_published(ict):
    # A local minimum keeps descent 0.1% above the published solver for this face.
    whole = ict.replace(expressions=None)
    model, normals = whole.truncate(10), normals_of(whole, whole.sample(40, 1)[20])
    result = ff.fit(model, Normals(normals), 1, solve_pose=False)
    assert result.converged
    assert result.cost == pytest.approx(model.topology.normal_error(result.vertices, normals), rel=1e-5)
    assert result.cost <= 1.01 * ff.fit(model, Normals(normals), 1, "coarse-to-fine", solve_pose=False).cost


@pytest.fixture(scope="module")
def picture(head):
    vertices = head.decode(head.sample(1, 3)[0])
    return vertices, ff.render(
        vertices, head.triangles, (200, 180), 35, pitch=-10, roll=12, landmarks=head.landmarks
    )


@pytest.mark.parametrize("help_given", ["none", "landmarks", "pose"])
def test_a_normal_map_gives_the_shape_and_pose(head, picture, help_given):
    vertices, seen = picture
    if help_given == "landmarks":
        encoded = np.round((seen.normals * [1, -1, 1] + 1) * 127.5).astype(np.uint8)
        target = NormalMap(encoded, None, seen.landmarks, axes="directx")
    else:
        target = NormalMap(seen.normals, seen.mask, pose=seen.pose if help_given == "pose" else None)
    result = ff.fit(head, target, solve_pose=help_given != "pose")
    assert result.converged
    assert result.residual < 1.5

    def error(shape):
        return size_of(fit_similarity(shape, vertices)(shape) - vertices)

    assert error(result.vertices) < 0.45 * error(head.mean)
    visible = ~np.isnan(result.distances)
    assert np.median(np.abs(result.vertices - seen.pose(vertices))[visible, :2]) < 1


def test_a_normal_map_keeps_its_pose_beside_a_far_more_precise_target(head):
    vertices = head.decode(head.sample(1, 5)[0])
    seen = ff.render(vertices, head.triangles, (256, 256), 10)
    result = ff.fit(head, NormalMap(seen.normals) + Landmarks(head.landmark_points.locate(vertices)))
    assert result.converged
    np.testing.assert_allclose(result.pose.rotation, seen.pose.rotation, atol=0.01)


@pytest.mark.parametrize("radii", [(1, 1, 1), (0.7, 1, 0.9), (0.8, 9, 0.8)], ids=["ball", "egg", "cylinder"])
@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_normal_map_of_something_round_fails(head, rng, radii, noise):
    y, x = np.mgrid[1:-1:200j, -1:1:200j] / np.reshape(radii[1::-1], (2, 1, 1))
    normals = np.dstack([x, y, np.sqrt(np.clip(1 - x * x - y * y, 0, 1))]) / radii
    result = ff.fit(head, NormalMap(rng.normal(normals, noise), x * x + y * y < 0.9))
    assert not result.converged
    assert "normal map" in result.reason


@pytest.mark.parametrize(("name", "yaw", "side"), [("james", 0, 256), ("james", 35, 64), ("lee", -25, 400)])
def test_a_noisy_normal_map_of_a_real_face_is_fitted(data, head, rng, name, yaw, side):
    scan = ff.read_mesh(data / "scan" / f"{name}.obj", texture=False)
    seen = ff.render(scan.vertices, scan.triangles, (side, side), yaw)
    result = ff.fit(head, NormalMap(rng.normal(seen.normals, 0.08), seen.mask))
    assert result.converged
    assert view_angles(result.pose.rotation)[0] == pytest.approx(yaw, abs=10)


def test_a_normal_map_of_something_else_fails(head, rng):
    normals = rng.standard_normal((90, 90, 3))
    normals[..., 2] = np.abs(normals[..., 2])
    result = ff.fit(head, NormalMap(normals))
    assert not result.converged
    assert "normal map" in result.reason


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda normals: normals * [1, -1, 1], "reversed"),
        (lambda normals: normals * [1, -1, -1], "away from the viewer"),
        (lambda normals: normals / 2 + 0.5, "encoded from 0 to 1"),
        (lambda normals: normals * np.nan, "0 pixels"),
        (lambda normals: normals + np.inf, "finite"),
        (lambda normals: normals[..., :2], "shape"),
    ],
)
def test_a_misread_normal_map_names_the_slip(picture, spoil, message):
    with pytest.raises(ValueError, match=message):
        NormalMap(spoil(picture[1].normals))


def test_noise_in_a_map_does_not_pass_for_certainty(head, rng):
    ratios = []
    for coefficients in head.sample(4, rng):
        truth = head.decode(coefficients)
        picture = ff.render(truth, head.triangles, (300, 300))
        noisy = picture.normals + np.radians(5) * rng.normal(size=picture.normals.shape)
        result = ff.fit(head, NormalMap(np.dstack([noisy, picture.mask])))
        seen = ~np.isnan(result.distances)
        errors = (result.vertices - picture.pose(truth))[seen]
        errors[:, 2] -= errors[:, 2].mean()
        ratios.append(np.linalg.norm(errors) / np.linalg.norm(result.uncertainty[seen]))
    assert np.median(ratios) < 2.7
