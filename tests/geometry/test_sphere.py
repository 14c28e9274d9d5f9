import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from facefold import sphere

seeds = st.integers(0, 2**32 - 1)
sizes = st.integers(2, 40)


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def random_points(seed, *shape):
    return unit(np.random.default_rng(seed).normal(size=shape))


def at_angle(angle, size=99):
    a, other = random_points(1, 2, size)
    towards = unit(other - (other @ a) * a)
    return a, np.cos(angle) * a + np.sin(angle) * towards, towards


def printed_log(b, x):
    """Patel and Smith's equations 3 and 4, less the base point."""
    chord = np.linalg.norm(b + x)
    cosine = (4 + chord**2 - np.linalg.norm(x - b) ** 2) / (4 * chord)
    projected = 2 * (b + x) / (chord * cosine) - b
    return np.arccos(b @ x) * unit(projected - b)


def residual(mean, points, weights=None):
    cosines = points @ mean
    logs = unit(points - np.outer(cosines, mean)) * np.arccos(cosines)[:, None]
    return np.linalg.norm(np.average(logs, axis=0, weights=weights))


@pytest.mark.parametrize("angle", [1e-9, 1e-6, 1e-3, 1, np.pi / 2, 3, np.pi - 1e-6])
def test_distance_and_log_are_accurate_at_every_angle(angle):
    a, b, towards = at_angle(angle)
    assert sphere.distance(a, b) == pytest.approx(angle, rel=1e-6, abs=0)
    assert np.linalg.norm(sphere.log(a, b) - angle * towards) < 1e-6 * angle


def test_a_length_slightly_off_does_not_read_as_an_angle():
    a, b, towards = at_angle(1e-6)
    assert sphere.distance(a, b * 1.00001) == pytest.approx(1e-6, rel=1e-6, abs=0)
    assert_allclose(sphere.log(a, b * 1.00001), 1e-6 * towards, atol=1e-13)


@given(seeds, sizes)
def test_log_is_the_papers_and_exp_undoes_it(seed, size):
    a, b = random_points(seed, 2, size)
    tangent = sphere.log(a, b)
    assert_allclose(tangent, printed_log(a, b), atol=1e-8)
    assert_allclose(sphere.exp(a, tangent), b, atol=1e-13)
    assert np.linalg.norm(tangent) == pytest.approx(sphere.distance(a, b))


def test_a_point_is_at_no_distance_from_itself():
    a = random_points(0, 7)
    assert sphere.distance(a, a) == 0
    assert sphere.distance(a, -a) == np.pi
    assert not sphere.log(a, a).any()
    assert_allclose(sphere.exp(a, np.zeros(7)), a, atol=1e-15)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_batches_broadcast_and_keep_their_type(dtype):
    a, b = random_points(0, 3, 1, 8).astype(dtype), random_points(1, 8, 8).astype(dtype)[::2]
    angles, tangents = sphere.distance(a, b), sphere.log(a, b)
    assert (angles.shape, tangents.shape) == ((3, 4), (3, 4, 8))
    assert angles.dtype == tangents.dtype == sphere.mean(b).dtype == dtype
    assert sphere.geodesic(a, b, [0.2, 0.4], via=b[0, ::-1]).dtype == dtype
    assert_allclose(angles, np.arccos(a[:, 0] @ b.T), rtol=1e-5)
    assert_array_equal(tangents[2, 1], sphere.log(a[2, 0], b[1]))
    assert sphere.log(a[:0], b).shape == (0, 4, 8)


def test_results_go_into_out():
    a, b = random_points(0, 2, 5, 8)
    out = np.empty((5, 8))
    assert sphere.log(a, b, out=out) is out
    assert_array_equal(out, sphere.log(a, b))
    with pytest.raises(ValueError, match="overlap"):
        sphere.log(a, b, out=a)


def test_results_do_not_depend_on_the_thread_count(set_threads):
    a, b = random_points(0, 2, 9000, 99)
    results = []
    for count in (1, 3):
        set_threads(count)
        results.append(np.vstack([sphere.log(a, b), sphere.mean(a)]))
    assert_array_equal(*results)
    a[8000] *= 2
    with pytest.raises(ValueError, match=r"base\[8000\] has length 2"):
        sphere.log(a, b)


@given(seeds, sizes)
def test_a_geodesic_has_constant_speed(seed, size):
    a, b = random_points(seed, 2, size)
    path = sphere.geodesic(a, b, np.linspace(0, 1, 6))
    assert_allclose(path[[0, -1]], [a, b], atol=1e-13)
    assert_allclose(sphere.distance(path[1:], path[:-1]), sphere.distance(a, b) / 5)


def test_a_path_to_the_antipode_needs_via_and_passes_through_it():
    a, via, _ = at_angle(np.pi / 4)
    with pytest.raises(ValueError, match=r"antipode.*via"):
        sphere.geodesic(a, -a, 0.5)
    path = sphere.geodesic(a, -a, np.linspace(0, 1, 9), via)
    assert_allclose(path[[0, 2, 8]], [a, via, -a], atol=1e-13)
    assert_allclose(sphere.distance(path[1:], path[:-1]), np.pi / 8)


def test_via_bends_any_path_and_an_end_as_via_changes_nothing():
    x, y, z = np.eye(3)
    assert_allclose(sphere.geodesic(x, y, [0.5, 0.75], via=z), [z, unit(y + z)], atol=1e-15)
    t = [-0.2, 0, 0.3, 1, 1.2]
    for end in (x, y):
        assert_allclose(sphere.geodesic(x, y, t, via=end), sphere.geodesic(x, y, t), atol=1e-15)


@pytest.mark.parametrize(("count", "size"), [(2, 99), (10, 99), (5000, 99), (30000, 20), (200, 3)])
def test_the_mean_of_random_points_leaves_no_residual(count, size):
    points = random_points(0, count, size)
    assert residual(sphere.mean(points), points) < 1e-9


@given(seeds, sizes, st.floats(0.01, 0.99))
def test_the_weighted_mean_of_two_lies_on_their_geodesic(seed, size, t):
    a, b = random_points(seed, 2, size)
    assert_allclose(sphere.mean([a, b], [3 * (1 - t), 3 * t]), sphere.geodesic(a, b, t), atol=1e-8)


def test_means_come_in_batches(rng):
    points, weights = random_points(0, 4, 6, 9), rng.random((4, 6))
    for mean, group, shares in zip(sphere.mean(points, weights), points, weights, strict=True):
        assert residual(mean, group, shares) < 1e-9
    assert sphere.mean(points[0], weights).shape == (4, 9)
    assert_allclose(sphere.mean([points[0, 0], -points[0, 0]], [1, 0]), points[0, 0])


@pytest.mark.parametrize(
    ("degrees", "weights"),
    [([0, 180], None), ([0, 180], [2, 1]), ([0, 120, 240], None), ([0, 115, 235], None)],
)
def test_a_mean_that_is_not_unique_is_refused(degrees, weights):
    angles = np.radians(degrees)
    with pytest.raises(ValueError, match="no unique mean"):
        sphere.mean(np.column_stack([np.cos(angles), np.sin(angles), 0 * angles]), weights)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sphere.distance([1, 0], [0, 2]), "b has length 2"),
        (lambda: sphere.distance([1, 0], [0, 0, 1]), r"b must have shape \(..., 2\)"),
        (lambda: sphere.distance([np.nan, 0], [0, 1]), r"a\[0\] is nan"),
        (lambda: sphere.distance([], []), "at least one dimension"),
        (lambda: sphere.distance(np.eye(3), np.eye(3)[:2]), "do not broadcast"),
        (lambda: sphere.distance("north", [1, 0]), "real numbers"),
        (lambda: sphere.log([1, 0], [-1, 0]), "antipode"),
        (lambda: sphere.exp([1, 0], [1, 1]), "perpendicular"),
        (lambda: sphere.exp([1, 0], [0, np.inf]), "finite"),
        (lambda: sphere.geodesic([1, 0], [0, 1], np.nan), "t is nan"),
        (lambda: sphere.mean([[1, 0], [0, 3]]), r"points\[1\] has length 3"),
        (lambda: sphere.mean(np.eye(2), [1, -1]), "negative"),
        (lambda: sphere.mean([np.eye(2)] * 3, np.ones((2, 2))), "weights has shape"),
        (lambda: sphere.mean(np.empty((0, 3))), "at least one point"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
