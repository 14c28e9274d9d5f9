import pickle

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import facefold as ff
from facefold.geometry.alignment import fit_similarity, size_of
from facefold.targets import Scan
from tests.scans import Made, sheet

pytestmark = pytest.mark.core

# Place, height and width.
BUMPS = [
    (0.3, 0.3, 30, 0.1),
    (0.7, 0.4, 18, 0.07),
    (0.5, 0.72, -16, 0.08),
    (0.2, 0.7, 12, 0.06),
    (0.8, 0.8, 14, 0.07),
]


def relief(u, v):
    """A plaque 160 across with five unlike bumps, and nothing of a face."""
    z = sum(high * np.exp(-((u - x) ** 2 + (v - y) ** 2) / (2 * wide**2)) for x, y, high, wide in BUMPS)
    return 160 * u, 160 * v, z - 60 * ((u - 0.5) ** 2 + (v - 0.5) ** 2)


def bent(points):
    return points + 4 * np.sin(points[:, [1, 0, 0]] / 45 + [0, 1, 2])


def errors(result, made):
    return np.linalg.norm(result.vertices - made.truth, axis=1)


def area_vectors(vertices, triangles):
    a, b, c = vertices[triangles.T]
    return np.cross(b - a, c - a)


@pytest.fixture(scope="module")
def plaque():
    return ff.ShapeModel.from_mesh(*sheet(45, relief))


@pytest.fixture(scope="module")
def other(plaque):
    """Another plaque, with other triangles."""
    vertices, triangles = sheet(113, relief)
    return Made(bent(vertices), triangles, bent(plaque.mean))


@pytest.fixture(scope="module")
def face(head):
    return Made.of(head.decode(head.sample(1, 3)[0]), head.triangles)


def test_a_templates_modes_have_the_stated_covariance():
    vertices, triangles = sheet(12, relief)
    model = ff.ShapeModel.from_mesh(vertices, triangles, n_components=500, extent=0.5, deviation=0.1)
    distances = np.sqrt(3) * cdist(vertices, vertices) / (0.5 * size_of(vertices))
    centring = np.eye(len(vertices)) - 1 / len(vertices)
    kernel = (0.1 * size_of(vertices)) ** 2 * centring @ ((1 + distances) * np.exp(-distances)) @ centring
    rows = model.modes.reshape(model.n_components, -1)
    assert np.allclose(rows.T @ rows, np.kron(kernel, np.eye(3)), atol=1e-4)


def test_landmarks_marked_on_a_template_lie_where_they_were_marked(plaque):
    points = plaque.mean[plaque.triangles[[5, 900]]].transpose(0, 2, 1) @ [0.2, 0.3, 0.5]
    model = ff.ShapeModel.from_mesh(plaque.mean, plaque.triangles, points)
    assert np.allclose(model.landmark_points.locate(model.mean), points, atol=1e-3)
    with pytest.raises(ValueError, match=r"landmark \d is .* from the mesh"):
        ff.ShapeModel.from_mesh(plaque.mean, plaque.triangles, points + 100)


@pytest.mark.parametrize("kind", ["mesh", "inside out", "cloud", "noisy", "metres"])
def test_one_template_lands_on_the_right_places(plaque, other, kind, rng):
    scale = 1e-3 if kind == "metres" else 1
    scan = {
        "inside out": other.inside_out(),
        "cloud": other.as_cloud(rng, 30_000, strays=300),
        "noisy": other.with_noise(rng, 0.1),
    }.get(kind, other)
    aligned = np.linalg.norm(fit_similarity(plaque.mean, scan.truth)(plaque.mean) - scan.truth, axis=1).mean()
    found = []
    for made in (scan.moved(rng, scale) for _ in range(8)):
        result = ff.register(plaque, Scan(made.vertices, made.triangles))
        assert result.converged
        assert result.matched.mean() > 0.85
        assert result.distances[result.matched].mean() < 0.05 * scale
        found.append(errors(result, made) / scale)
    assert np.mean(found, axis=1).max() < 0.7 * aligned
    # Only the relief tells where a point belongs, so that is where it must be right. One vertex's error
    # varies with the scan's pose, so several poses are averaged.
    summits = cdist(160 * np.array(BUMPS)[:, :2], plaque.mean[:, :2]).argmin(axis=1)
    assert np.array(found)[:, summits].mean() < 0.4 * aligned


def test_a_swelling_is_recovered_though_the_model_cannot_make_it(head, face):
    normals = head.topology.vertex_normals(face.truth)
    cheek = face.truth[head.landmarks[[2, 31, 41]]].mean(axis=0)
    peak = np.linalg.norm(face.truth - cheek, axis=1).argmin()
    rise = 8 * np.exp(-np.square(face.truth - face.truth[peak]).sum(axis=1) / (2 * 12**2))
    made = Made.of(face.truth + rise[:, None] * normals[peak], head.triangles)
    result = ff.register(head, Scan(made.vertices, made.triangles))
    assert result.fit.distances[peak] > 4
    assert errors(result, made)[peak] < 0.5
    assert result.distances.mean() < 0.05


def test_holes_and_borders_do_not_pull(head, face, rng):
    made = face.with_holes(rng, 4, 15)
    made = made.keeping(made.vertices[:, 0] < 30)
    result = ff.register(head, Scan(made.vertices, made.triangles))
    gaps = made.truth[:, 0] > 35
    assert not result.matched[gaps].any()
    assert result.matched[made.truth[:, 0] < 25].mean() > 0.7
    assert np.linalg.norm(result.vertices - result.fit.vertices, axis=1)[gaps].max() < 0.5


def test_hair_does_not_pull(head, face, rng):
    is_hair = (face.truth[:, 1] > np.quantile(face.truth[:, 1], 0.9)) & (face.truth[:, 2] > 0)
    depths = is_hair * rng.uniform(6, 10, len(is_hair))
    made = Made(
        face.truth + depths[:, None] * head.topology.vertex_normals(face.truth), head.triangles, face.truth
    )
    result = ff.register(head, Scan(made.vertices, made.triangles))
    assert result.matched[is_hair].mean() < 0.1
    assert errors(result, made)[is_hair].mean() < 2


def test_triangles_do_not_fold_on_a_rough_scan(head, face, rng):
    made = face.with_noise(rng, 0.4)
    result = ff.register(head.truncate(5), Scan(made.vertices, made.triangles))
    before, after = (area_vectors(each, head.triangles) for each in (result.fit.vertices, result.vertices))
    assert result.converged
    assert (np.vecdot(before, after) > 0)[before.any(axis=1)].all()


def test_a_templates_seams_stay_shut_and_its_loose_vertices_do_no_harm(plaque, other):
    corners = np.vstack([plaque.mean[plaque.triangles.ravel()], [[80, 80, 30]]])
    soup = ff.ShapeModel.from_mesh(corners, np.arange(len(corners) - 1).reshape(-1, 3))
    result = ff.register(soup, Scan(other.vertices, other.triangles))
    welded = np.empty_like(plaque.mean)
    welded[plaque.triangles.ravel()] = result.vertices[:-1]
    assert np.array_equal(welded[plaque.triangles.ravel()], result.vertices[:-1])
    assert result.matched.mean() > 0.85
    assert not result.matched[-1]


def test_the_result_is_the_same_on_any_number_of_threads(plaque, other, set_threads):
    found = []
    for count in (1, 2):
        set_threads(count)
        found.append(pickle.loads(pickle.dumps(ff.register(plaque, Scan(other.vertices, other.triangles)))))
    assert np.array_equal(found[0].vertices, found[1].vertices)


def test_a_scan_of_something_else_fails(head, rng):
    result = ff.register(head, Scan(rng.normal(size=(3000, 3))))
    assert not result.converged
    assert not result.matched.any()
    assert "not found" in repr(result)


def test_bad_input_is_named(head, face):
    with pytest.raises(ValueError, match=r"must be a facefold.targets.Scan"):
        ff.register(head, face.vertices)
    with pytest.raises(ValueError, match="no triangles"):
        ff.register(head.replace(triangles=None), Scan(face.vertices))
    with pytest.raises(ValueError, match="coincide"):
        ff.ShapeModel.from_mesh(np.ones((3, 3)), [[0, 1, 2]])


def test_a_real_scans_landmarks_improve_on_the_fits(ict, data):
    scan = ff.read_mesh(data / "scan/james.obj", texture=False)
    marks = ff.read_landmarks(data / "scan/james_ibug68.txt")
    result = ff.register(ict.crop(slice(9409)), Scan(scan.vertices, scan.triangles))
    misses = np.linalg.norm(result.vertices[ict.landmarks] - marks, axis=1)
    assert misses[17:].mean() < 3.4


@pytest.mark.parametrize("is_cloud", [False, True])
def test_a_lining_stays_under_the_skin(plaque, is_cloud):
    """As the lips' does. The scan shows only the skin, which is within reach of it."""
    lining = (np.abs(plaque.mean[plaque.triangles, :2] - 80) < 30).all(axis=(1, 2))
    used, corners = np.unique(plaque.triangles[lining], return_inverse=True)
    vertices = np.vstack([plaque.mean, plaque.mean[used] - [0, 0, 1.2]])
    model = ff.ShapeModel.from_mesh(vertices, np.vstack([plaque.triangles, corners + plaque.n_vertices]))
    scan, triangles = sheet(113, relief)
    result = ff.register(model, Scan(scan, None if is_cloud else triangles))
    assert result.matched[: plaque.n_vertices].mean() > 0.85
    assert result.matched[plaque.n_vertices :].mean() < 0.05
    assert np.median(result.distances[plaque.n_vertices :]) > 0.7


def test_a_deep_bowl_is_matched_to_a_cloud_though_its_normals_meet_its_wall():
    def bowl(u, v):
        x, y, z = relief(u, v)
        return x, y, z + 900 * ((u - 0.5) ** 2 + (v - 0.5) ** 2)

    vertices, triangles = sheet(45, bowl)
    for winding in 1, -1:
        model = ff.ShapeModel.from_mesh(vertices, triangles[:, ::winding])
        assert ff.register(model, Scan(sheet(200, bowl)[0]), solve_pose=False).matched.mean() > 0.85


def test_a_whole_heads_teeth_stay_behind_a_real_scans_lips(ict, data):
    scan = ff.read_mesh(data / "scan" / "james.obj", texture=False)
    result = ff.register(ict, Scan(scan.vertices, scan.triangles))
    mouth = np.r_[11248:13294, 14062:21451]  # its lining, the gums, the tongue and the teeth
    assert result.matched[mouth].mean() < 0.01
