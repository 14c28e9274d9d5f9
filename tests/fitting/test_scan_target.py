import pickle
from dataclasses import replace

import numpy as np
import pytest

import facefold as ff
from facefold.geometry.alignment import size_of
from facefold.shape.skin import skin_of
from facefold.targets import Landmarks, Scan
from tests.scans import Made, ellipsoid, sheet

FIVE = [36, 45, 30, 48, 54]


@pytest.fixture
def person(head, rng):
    return Made.of(head.decode(head.sample(1, rng)[0]), head.triangles)


def miss(model, result, made):
    """The landmarks' mean error, in the model's units."""
    found, true = (model.landmark_points.locate(shape) for shape in (result.vertices, made.truth))
    return np.linalg.norm(found - true, axis=1).mean() / result.pose.scale


def marks(model, made, given=True):
    """A scan's landmarks and indices arguments."""
    return (model.landmark_points.locate(made.truth)[FIVE], FIVE) if given else (None, None)


def with_everything(made, rng):
    brow, bottom = made.vertices[:, 1].max() - 60, made.vertices[:, 1].min()
    shoulders = ellipsoid([220, 120, 110], [0, bottom - 90, made.vertices[:, 2].mean()])
    return made.with_holes(rng, 6, 12).with_hair(rng, brow, 15).with_part(*shoulders).with_noise(rng, 0.1)


FAULTS = {
    "none": lambda made, rng: made,
    "inside out": lambda made, rng: made.inside_out(),
    "partial": lambda made, rng: made.keeping(
        (made.vertices[:, 0] > -20) & (made.vertices[:, 2] > made.vertices[:, 2].mean())
    ),
    "holes, hair and shoulders": with_everything,
    "cloud with outliers": lambda made, rng: made.as_cloud(rng, 30_000, strays=3000).with_noise(rng, 0.2),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("with_landmarks", [True, False])
def test_a_faulty_scan_is_registered_in_any_pose_and_units(head, person, rng, fault, with_landmarks):
    made = FAULTS[fault](person, rng).moved(rng, scale=10 ** rng.uniform(-3, 3), away=1e4)
    result = ff.fit(head, Scan(made.vertices, made.triangles, *marks(head, made, with_landmarks)))
    assert result.converged
    assert miss(head, result, made) < (0.05 if fault in ("none", "inside out") else 1)


@pytest.mark.core
def test_distances_are_those_of_the_registered_mesh(head, person, rng):
    igl = pytest.importorskip("igl")
    made = person.with_holes(rng, 5, 15).with_noise(rng, 0.2)
    result = ff.fit(head, pickle.loads(pickle.dumps(Scan(made.vertices, made.triangles))))
    squared = igl.point_mesh_squared_distance(
        result.vertices, made.vertices, made.triangles.astype(np.int64)
    )[0]
    np.testing.assert_allclose(result.distances, np.sqrt(squared), atol=1e-3)
    np.testing.assert_allclose(
        result.vertices, result.pose(head.decode(result.coefficients, result.expression)), atol=1e-3
    )
    assert 0.05 < result.residual < 0.25


@pytest.mark.parametrize("has_triangles", [True, False])
def test_a_model_that_is_no_face_is_found_and_fitted(rng, has_triangles):
    ball, triangles = ellipsoid([1, 1, 1], side=60)
    knobs = np.exp(12 * (ball @ ball[rng.choice(len(ball), 14)].T - 1))
    bone = ball * [1, 0.7, 1.8] * (1 + knobs @ rng.uniform(-0.25, 0.5, (14, 1)))
    modes = 0.03 * np.sin(ball @ rng.normal(0, 2, (3, 8))).T[:, :, None] * bone
    model = ff.ShapeModel(bone, modes, triangles if has_triangles else None)
    coefficients = model.sample(1, rng)[0]
    made = Made.of(model.decode(coefficients), triangles).with_holes(rng, 3, 0.3).moved(rng, scale=40)
    result = ff.fit(model, Scan(made.vertices, made.triangles))
    assert result.converged
    np.testing.assert_allclose(result.coefficients, coefficients, atol=0.05)


def test_a_shape_that_fits_either_way_round_needs_landmarks(rng):
    ball, triangles = ellipsoid([1, 1, 1], side=60)
    tips = ball[rng.choice(len(ball), 7)]
    knobs = np.exp(12 * (ball @ np.vstack([tips, tips * [-1, 1, -1]]).T - 1))
    bone = ball * [1, 0.7, 1.8] * (1 + knobs @ np.tile(rng.uniform(0.2, 0.5, (7, 1)), (2, 1)))
    modes = 0.01 * np.sin(ball @ rng.normal(0, 2, (3, 8))).T[:, :, None] * bone
    model = ff.ShapeModel(bone, modes, triangles, np.arange(100, 3500, 410))
    made = Made.of(model.decode(model.sample(1, rng)[0]), triangles).moved(rng)
    assert "more than one pose" in ff.fit(model, Scan(made.vertices, triangles)).reason
    assert ff.fit(model, Scan(made.vertices, triangles, made.truth[model.landmarks])).converged


@pytest.mark.parametrize(
    "thing",
    [
        ellipsoid([80, 110, 90]),
        sheet(30, lambda u, v: (u, v, 0 * u)),
        (np.random.default_rng(0).random((5000, 3)), None),
    ],
    ids=["egg", "plane", "dust"],
)
def test_it_says_when_the_model_is_not_there(head, thing):
    result = ff.fit(head, Scan(*thing))
    assert not result.converged
    assert "pose was not found" in result.reason
    assert np.isfinite(result.vertices).all()


@pytest.mark.parametrize("thickness", [1, 3, 8])
@pytest.mark.parametrize("form", ["mesh", "unwound mesh", "cloud"])
def test_a_scan_with_a_wall_is_fitted_on_its_outside(head, person, rng, thickness, form):
    inner = person.vertices - thickness * ff.vertex_normals(person.vertices, person.triangles)
    made = person.with_part(inner, person.triangles[:, :: 1 if form == "unwound mesh" else -1])
    made = (made.as_cloud(rng, 300_000) if form == "cloud" else made).moved(rng)
    result = ff.fit(head, Scan(made.vertices, made.triangles))
    assert result.converged
    assert miss(head, result, made) < 0.5


@pytest.mark.parametrize("shift", [(0, 10, 0), (8, 0, 0), (0, -6, 10)])
def test_landmarks_that_are_a_little_off_do_not_drag_the_fit(head, james, shift):
    right, shifted = (
        ff.fit(head, Scan(james.vertices, james.triangles, james.truth + by)) for by in (0, shift)
    )
    assert shifted.converged
    assert np.linalg.norm((shifted.vertices - right.vertices)[head.landmarks], axis=1).mean() < 1


@pytest.mark.parametrize("form", ["mesh", "cloud"])
@pytest.mark.parametrize("millimetres", [0.1, 0.3])
@pytest.mark.parametrize("name", ["head", "ict"])
def test_intervals_cover_the_true_coefficients(request, rng, name, millimetres, form):
    model, errors = request.getfixturevalue(name), []
    noise = millimetres / (10 if name == "ict" else 1)
    for identity in model.sample(4, rng):
        made = Made.of(model.decode(identity), model.triangles)
        if name == "ict":
            made = made.keeping(np.arange(model.n_vertices) < 11248)
        made = made.as_cloud(rng, 40_000) if form == "cloud" else made
        made = made.with_noise(rng, noise).moved(rng)
        result = ff.fit(model, Scan(made.vertices, made.triangles, noise=noise if len(errors) % 2 else None))
        errors.append((result.coefficients - identity) / np.sqrt(result.covariance.diagonal()))
    assert np.mean(np.abs(errors) < 1.96) >= 0.85
    assert np.std(errors) > 0.3, "nor are they far too wide"


@pytest.mark.parametrize(
    "name", ["scan/lee.obj", *(f"registered/{n}.stl" for n in ("01", "06", "17", "22", "323"))]
)
def test_real_scans_are_found_without_landmarks(data, ict, rng, name):
    mesh = ff.read_mesh(data / name, texture=False)
    made = Made.of(mesh.vertices, mesh.triangles).moved(rng)
    result = ff.fit(ict, Scan(made.vertices, made.triangles))
    assert result.converged
    assert np.median(result.distances[ict.landmarks[17:]]) / result.pose.scale < 0.07  # cm


@pytest.mark.parametrize(("flips", "shift"), [((-1, -1, 1), 0), (1, (0, -60, 0))])
def test_landmarks_in_another_frame_fail_and_say_so(head, data, flips, shift):
    mesh, points = ff.read_mesh(data / "scan/james.obj"), np.loadtxt(data / "scan/james_ibug68.txt")
    result = ff.fit(head, Scan(mesh.vertices, mesh.triangles, points * flips + shift))
    assert not result.converged
    assert "another frame" in result.reason


def test_landmarks_that_are_not_on_the_scan_fail(head, person):
    points, indices = marks(head, person)
    result = ff.fit(head, Scan(person.vertices, person.triangles, points + np.array([0, 0, 500]), indices))
    assert not result.converged
    assert "landmarks" in result.reason


def test_a_fit_goes_on_from_an_earlier_one(head, person, monkeypatch):
    first = ff.fit(head, Scan(person.vertices, person.triangles))
    later = replace(person, vertices=person.vertices + 2, truth=person.truth + 2)
    # What it saves is the search. Either fit then takes about six steps.
    monkeypatch.setattr("facefold.targets.scan.target.locate", lambda *_: pytest.fail("it searched again"))
    second = ff.fit(head, Scan(later.vertices, later.triangles), start=first)
    assert second.converged
    assert second.iterations <= first.iterations
    assert miss(head, second, later) < 0.05


def test_in_the_models_units_size_is_part_of_the_identity(head, rng):
    identity = head.sample(1, rng)[0]
    made = Made.of(head.decode(identity), head.triangles).moved(rng)
    result = ff.fit(head, Scan(made.vertices, made.triangles, scale=False))
    assert result.pose.scale == 1
    assert size_of(head.decode(result.coefficients)) == pytest.approx(size_of(made.truth), rel=1e-3)


def test_an_earlier_pose_that_is_far_off_is_searched_for_anew(head, person, rng):
    made = person.moved(rng)
    result = ff.fit(
        head, Scan(made.vertices, made.triangles), start=ff.fit(head, ff.targets.Vertices(head.mean))
    )
    assert miss(head, result, made) < 0.05


def test_spikes_and_a_depth_cameras_missed_pixels_do_not_hide_the_model(head, person):
    spiked = person.vertices * np.where(np.arange(head.n_vertices) % 500, 1, 1e6)[:, None]
    padded = np.vstack([person.vertices, np.full((50_000, 3), -900.0)])
    for scan in Scan(spiked, person.triangles), Scan(padded):
        assert miss(head, ff.fit(head, scan), person) < 0.1


def test_a_fixed_pose_and_float32_are_kept(head, person):
    result = ff.fit(head, Scan(person.vertices.astype(np.float32), person.triangles), solve_pose=False)
    assert result.vertices.dtype == result.distances.dtype == np.float32
    np.testing.assert_array_equal(result.pose.rotation, np.eye(3))
    assert miss(head, result, person) < 0.05


def test_a_scan_and_a_photograph_combine(head, person, rng):
    pixels = rng.normal(head.landmark_points.locate(person.truth)[:, :2] * [2, -2], 1)
    made = person.with_noise(rng, 0.2).moved(rng)
    result = ff.fit(head, Scan(made.vertices, made.triangles) + Landmarks(pixels))
    assert result.converged
    assert miss(head, result, made) < 0.5
    assert 1 < result.parts[1].residual < 2


def test_bad_input_names_its_cause(head, person):
    mesh, (points, indices) = (person.vertices, person.triangles), marks(head, person)
    faults = {
        "empty": (np.zeros((0, 3)), None),
        "finite": (np.where(np.eye(len(person.vertices), 3), np.nan, person.vertices), None),
        "too few points": (np.eye(3), None),
        "no extent": (np.ones((100, 3)), None),
        "1-based": (person.vertices, person.triangles + 1),
        "too few landmarks": (*mesh, points[:4], indices[:4]),
        "mirrored": (*mesh, points[[1, 0, 2, 4, 3]], indices),
        r"swapped \(0 with 1\)": (*mesh, points[[1, 0, 2, 3, 4]], indices),
        "landmarks is None": (*mesh, None, indices),
    }
    for cause, arguments in faults.items():
        with pytest.raises(ValueError, match=cause):
            ff.fit(head, Scan(*arguments))


def test_a_flat_model_is_refused(head):
    flat = head.replace(mean=head.mean * [1, 1, 0])
    with pytest.raises(ValueError, match="the model is flat"):
        ff.fit(flat, Scan(flat.mean))


def test_only_what_a_scanner_sees_is_matched(ict):
    counts, _ = np.histogram(skin_of(ict).vertices, [0, 11248, 21451, 24591, ict.n_vertices])
    skin, mouth, eyeballs, lashes = counts
    assert skin > 9000
    assert mouth + eyeballs + lashes < 200


@pytest.fixture(scope="module")
def is_jaw(data):
    with np.load(data / "ict" / "ict_facekit.npz") as arrays:
        return arrays["expression_names"] == "jawOpen"


@pytest.mark.parametrize(("noise", "with_landmarks"), [(0, False), (0.01, True)])
def test_an_open_mouth_does_not_change_who_it_is(ict, is_jaw, rng, noise, with_landmarks):
    identity, results = ict.sample(1, rng)[0], []
    for opening in (0, 0.9):
        made = Made.of(ict.decode(identity, opening * is_jaw), ict.triangles)
        made = made.keeping(np.arange(ict.n_vertices) < 11248).with_noise(rng, noise).moved(rng)
        results.append(ff.fit(ict, Scan(made.vertices, made.triangles, *marks(ict, made, with_landmarks))))
        assert results[-1].expression[is_jaw] == pytest.approx(opening, abs=0.05)
    assert ff.identity.angle(results[0].coefficients, results[1].coefficients) < 10


def test_an_open_mouth_is_found_on_a_face_outside_the_model(ict, is_jaw):
    # Without moving its identity, this face fits the closed mouth as well as the open one.
    rng = np.random.default_rng(6)
    shape = ict.decode(ict.sample(1, rng)[0], 0.9 * is_jaw)
    ripples = np.sin(shape @ rng.normal(0, 0.5, (3, 12))) @ rng.normal(0, 0.04, (12, 3))
    made = Made.of(shape + ripples, ict.triangles).keeping(np.arange(ict.n_vertices) < 11248)
    assert miss(ict, ff.fit(ict, Scan(made.vertices, made.triangles)), made) < 0.2


@pytest.fixture(scope="module")
def james(data):
    mesh = ff.read_mesh(data / "scan" / "james.obj", texture=False)
    return Made(mesh.vertices, mesh.triangles, np.loadtxt(data / "scan" / "james_ibug68.txt"))


@pytest.mark.parametrize("expression", ["auto", "neutral"])
@pytest.mark.parametrize(("unit", "with_landmarks"), [(None, True), (1e-3, True), (1e-3, False)])
def test_a_real_scan(ict, james, rng, expression, unit, with_landmarks):
    made, unit = (james.moved(rng, unit), unit) if unit else (james, 1)
    given = (made.truth[FIVE], FIVE) if with_landmarks else ()
    result = ff.fit(ict, Scan(made.vertices, made.triangles, *given), expression=expression)
    assert result.converged
    assert not result.capped
    assert result.expression.sum() < 1.5, "his face is neutral"

    near = np.linalg.norm(result.vertices[:9409] - made.truth[30], axis=1) < 75 * unit
    assert np.median(result.distances[:9409][near]) <= 0.55 * unit
    misses = np.linalg.norm(result.vertices[ict.landmarks] - made.truth, axis=1) / unit
    # The scan's jaw is marked farther back than the model's is.
    assert np.delete(misses, [*range(17), *FIVE]).mean() < 4.5
    assert np.median(np.delete(misses, FIVE)) < 5
