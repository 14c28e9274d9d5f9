import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import map_coordinates
from scipy.spatial import Delaunay

import facefold as ff
from facefold.warping import remap, triangulate
from facefold.warping.sampling import as_sampling

pytestmark = pytest.mark.core

TOLERANCES = {"uint8": 0.51, "uint16": 0.52, "float32": 1e-6, "float64": 1e-11}
INTERPOLATIONS = ("nearest", "bilinear", "bicubic")
SQUARE = np.array([[0.0, 0], [9, 0], [9, 9], [0, 9]])
seeds = st.integers(0, 2**32 - 1)


def noise(rng, shape, dtype="float64"):
    return (rng.random(shape) * (1 if dtype.startswith("f") else np.iinfo(dtype).max)).astype(dtype)


def pixel_centres(shape):
    return np.indices(shape)[::-1].transpose(1, 2, 0).astype(float)


def lattice(count, step):
    return pixel_centres((count, count)).reshape(-1, 2) * step


def by_scikit_image(image, source, target, shape):
    transform = pytest.importorskip("skimage.transform")
    inverse = transform.PiecewiseAffineTransform.from_estimate(target, source)
    return transform.warp(image.astype(float), inverse, output_shape=shape, order=1, clip=False)


def owners(points, triangles, shape):
    """The last closed triangle over each pixel, in exact arithmetic if the points are multiples of 1/4."""
    labels = np.full(shape, -1)
    for index, corners in enumerate(points[triangles]):
        a = corners - pixel_centres(shape)[:, :, None]
        b = np.roll(a, 1, axis=2)
        areas = a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
        labels[((areas >= 0).all(axis=2) | (areas <= 0).all(axis=2)) & (areas.sum(axis=2) != 0)] = index
    return labels


@pytest.mark.parametrize("channels", [(), (1,), (2,), (3,), (4,)])
@pytest.mark.parametrize("dtype", TOLERANCES)
def test_warp_matches_scikit_image_even_past_the_images_edges(rng, dtype, channels):
    image, target = noise(rng, (40, 44, *channels), dtype), rng.uniform(-5, 50, (20, 2))
    source = target + rng.normal(0, 2, target.shape)
    warped = ff.warp(image, source, target, (46, 41))
    assert warped.dtype == dtype
    assert_allclose(warped, by_scikit_image(image, source, target, (46, 41)), rtol=0, atol=TOLERANCES[dtype])


def test_a_regular_grid_is_split_as_scikit_image_splits_it(rng):
    image, target = noise(rng, (40, 40)), lattice(5, 9)
    source = target + rng.normal(0, 2, target.shape)
    assert_allclose(
        ff.warp(image, source, target, (40, 40)), by_scikit_image(image, source, target, (40, 40)), atol=1e-11
    )


def test_a_real_face_matches_scikit_image(data):
    paths = sorted((data / "london" / "neutral_front").glob("*.tem"))[:2]
    source, target = map(ff.read_landmarks, paths)
    image, target = ff.read_image(paths[0].with_suffix(".jpg")), target / 4.1
    expected = by_scikit_image(image, source, target, (165, 165))
    assert_allclose(ff.warp(image, source, target, (165, 165)), expected, rtol=0, atol=0.52)


@given(seeds, st.sampled_from(list(TOLERANCES)), st.sampled_from(INTERPOLATIONS), st.integers(1, 4))
def test_a_warp_onto_itself_is_exactly_the_identity(seed, dtype, interpolation, channels):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(1, (20, 600)))
    image = noise(rng, (*shape, channels), dtype)
    points = np.vstack([SQUARE / 9, rng.random((9, 2))]) * np.maximum(np.subtract(shape[::-1], 1), 1)
    warped, mask = ff.warp(image, points, points, shape, interpolation=interpolation, return_mask=True)
    assert_array_equal(warped, image)
    assert mask.all()


@given(seeds, st.sampled_from([1, 2, 4]))
def test_each_pixel_belongs_to_the_last_closed_triangle_over_it(seed, fineness):
    rng = np.random.default_rng(seed)
    points = rng.integers(-4 * fineness, 28 * fineness, (12, 2)) / fineness
    triangles = rng.integers(0, 12, (rng.integers(1, 20), 3))
    assert_array_equal(
        ff.PiecewiseAffine(points, (21, 25), triangles).triangle_index, owners(points, triangles, (21, 25))
    )


@given(seeds)
def test_rounded_corners_leave_no_crack_and_no_dark_rim(seed):
    rng = np.random.default_rng(seed)
    exact = lattice(6, 60)
    target = exact + rng.normal(0, 1e-13, exact.shape)
    warped = ff.warp(np.full((20, 20), 200, np.uint8), exact * 19 / 300, target, (303, 303))
    assert (warped[:301, :301] == 200).all()
    assert np.count_nonzero(warped) == 301**2


@given(seeds, st.integers(3, 300))
def test_default_triangles_are_delaunays(seed, count):
    points = np.random.default_rng(seed).normal(size=(count, 2))
    assert set(map(frozenset, triangulate(points).tolist())) == set(
        map(frozenset, Delaunay(points).simplices.tolist())
    )


@given(seeds)
def test_the_sweep_fills_the_hull_of_repeated_and_collinear_points(seed):
    rng = np.random.default_rng(seed)
    points = np.vstack([SQUARE, rng.integers(0, 10, (rng.integers(60), 2))])
    a, b, c = points[ff._core.warp.delaunay(points)[0]].transpose(1, 2, 0)
    areas = (b - a)[0] * (c - a)[1] - (b - a)[1] * (c - a)[0]
    assert areas.min() > 0
    assert areas.sum() == 2 * 81


@pytest.mark.parametrize(
    ("target", "covered"),
    [
        (SQUARE + 100, 0),
        (SQUARE * 1e14 - 4e14, 100),
        (np.vstack([SQUARE, [1e12, 4]]), 100),
        (np.vstack([SQUARE, SQUARE]), 100),
        (np.vstack([SQUARE, [[0.1, 0.1], [0.3, 0.3], [0.7, 0.7]]]), 100),
        (np.arange(5)[:, None] * [0.3, 0.7], 0),
        (np.ones((4, 2)), 0),
    ],
)
def test_odd_landmarks_give_a_result_with_a_mask(rng, target, covered):
    warped, mask = ff.warp(
        np.ones((10, 10)), rng.uniform(1, 8, target.shape), target, (10, 10), return_mask=True
    )
    assert mask.sum() == covered
    assert_allclose(warped, mask)


@pytest.mark.parametrize("interpolation", INTERPOLATIONS)
@pytest.mark.parametrize("dtype", TOLERANCES)
def test_the_mask_leaves_out_what_came_from_outside_the_image(dtype, interpolation):
    prepared, image = ff.PiecewiseAffine(SQUARE, (10, 10)), np.ones((10, 10), dtype)
    warped, mask = prepared(image, SQUARE + np.array([3, -2]), interpolation=interpolation, return_mask=True)
    assert_array_equal(mask, np.pad(np.ones((8, 7)), ((2, 0), (0, 3))))
    assert_array_equal(warped, mask)
    assert_allclose(prepared(image, SQUARE * 1e14 - 3e14, interpolation=interpolation, border="edge"), 1)


@given(seeds, st.sampled_from([("zero", "grid-constant"), ("edge", "nearest")]), st.integers(0, 1))
def test_remap_matches_scipy(seed, borders, order):
    rng = np.random.default_rng(seed)
    image, positions = noise(rng, rng.integers(1, 12, 2)), rng.uniform(-3, 14, (rng.integers(600), 2))
    found = remap(image, positions, interpolation=INTERPOLATIONS[order], border=borders[0])
    assert_allclose(
        found, map_coordinates(image, positions.T[::-1], order=order, mode=borders[1]), atol=1e-12
    )


def test_bicubic_reproduces_a_quadratic_and_clips_integers(rng):
    def quadratic(points):
        return (points[..., 0] - 3) ** 2 + points[..., 0] * points[..., 1] - 2 * points[..., 1] ** 2

    positions = rng.uniform(1, 10, (200, 2))
    assert_allclose(
        remap(quadratic(pixel_centres((12, 12))), positions, interpolation="bicubic"), quadratic(positions)
    )
    for dtype, channels in [("uint8", 1), ("uint8", 3), ("uint16", 3)]:
        white = np.iinfo(dtype).max
        image = rng.integers(0, 2, (12, 12, channels)) * float(white)
        exact = remap(image, positions, interpolation="bicubic")
        assert exact.min() < -1
        assert_allclose(
            remap(image.astype(dtype), positions, interpolation="bicubic"), exact.clip(0, white), atol=0.52
        )


def test_interpolating_the_source_gives_the_warps_own_map(rng):
    image, (source, target) = noise(rng, (30, 30, 3)), rng.uniform(0, 29, (2, 15, 2))
    prepared = ff.PiecewiseAffine(target, (30, 30))
    assert_allclose(
        remap(image, prepared.interpolate(source)) * prepared.mask[..., None],
        prepared(image, source),
        atol=1e-9,
    )
    assert_allclose(prepared.interpolate(np.ones(15, np.float32)), prepared.mask, atol=1e-6)


@pytest.mark.parametrize("channels", [(), (3,)])
def test_a_batch_is_its_items_and_fills_out(rng, channels):
    images, sources = noise(rng, (3, 12, 12, *channels), "uint8"), SQUARE + rng.normal(0, 1, (3, 4, 2))
    prepared, out = ff.PiecewiseAffine(SQUARE, (11, 13)), np.ones((3, 11, 13, *channels), np.uint8)
    warped, masks = prepared(images, sources, out=out, return_mask=True)
    assert warped is out
    for item, (image, source) in enumerate(zip(images, sources, strict=True)):
        alone, mask = prepared(np.asfortranarray(image), source.tolist(), return_mask=True)
        assert_array_equal(warped[item], alone)
        assert_array_equal(masks[item], mask)


def test_threads_pickling_and_later_edits_change_nothing(rng, set_threads):
    image, (source, target) = noise(rng, (300, 400, 3), "float32"), rng.uniform(0, 400, (2, 60, 2))
    set_threads(1)
    expected = ff.warp(image, source, target, (400, 300))
    set_threads(3)
    prepared = ff.PiecewiseAffine(target, (400, 300))
    target[:] = 0
    with ThreadPoolExecutor(3) as pool:
        for warped in pool.map(
            lambda warp: warp(image, source), [prepared, prepared, pickle.loads(pickle.dumps(prepared))]
        ):
            assert_array_equal(warped, expected)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"image": np.full((10, 10), np.nan)}, r"image\[0, 0\] is nan"),
        ({"image": np.ones((10, 10, 5))}, "1 to 4"),
        ({"image": np.ones((10, 10), int)}, "uint8, uint16"),
        ({"image": np.ones((0, 10))}, "image must be"),
        ({"source": SQUARE[:3]}, "source must have shape"),
        ({"source": SQUARE * np.nan}, "source.*finite"),
        ({"source": np.stack([SQUARE] * 2)}, "a batch needs"),
        ({"target": SQUARE[:2]}, "at least 3"),
        ({"shape": (10**5, 10**5)}, "limits"),
        ({"triangles": [[1, 2, 4]]}, "1-based"),
        ({"interpolation": "cubic"}, "bicubic"),
        ({"out": np.empty((10, 10), np.float32)}, "out must be"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(ValueError, match=message):
        ff.warp(
            **{"image": np.ones((10, 10)), "source": SQUARE, "target": SQUARE, "shape": (10, 10), **changes}
        )


def test_remap_refuses_a_position_that_is_not_finite():
    with pytest.raises(ValueError, match=r"positions\[1, 0\] is inf"):
        remap(np.ones((4, 4), np.uint8), [[1, 1], [np.inf, 1]])


@pytest.mark.parametrize("planes", [1, 3, 4, 6])
@pytest.mark.parametrize(
    ("scale", "roll", "jitter", "shape"),
    [
        ((1, 1), 0, 0.5, (70, 112)),
        ((0.3, 0.4), 8, 0.2, (40, 48)),
        ((1.9, 1.2), -15, 1, (120, 213)),
        ((3, 3), 40, 1, (150, 300)),
        ((-1, 1), 4, 0.5, (70, 96)),  # mirrored
        ((1, 1), 3, 12, (70, 105)),  # folded
        ((0.05, 1), 2, 0.2, (70, 9)),
    ],
)
def test_planes_of_floats_are_warped_as_scipy_does_and_backward_is_the_transpose(
    rng, planes, scale, roll, jitter, shape
):
    target = rng.uniform(0, (100, 60), (25, 2))
    prepared, sampling = ff.PiecewiseAffine(target, (60, 100)), as_sampling("bilinear", "zero")
    turned = ((target - (50, 30)) * scale) @ (1, 1j) * np.exp(1j * np.radians(roll))
    source = np.c_[turned.real + shape[1] / 2, turned.imag + shape[0] / 2] + rng.normal(0, jitter, (25, 2))
    image, cotangents = (rng.random((1, planes, *size, 1), np.float32) for size in (shape, (60, 100)))

    def both_passes(image, cotangents):
        warped, by_image, by_source = np.empty_like(cotangents), np.empty_like(image), np.empty((1, 25, 2))
        assert ff._core.warp.warp(prepared.coverage, image, source[None], sampling, warped, None)
        ff._core.warp.backward(
            prepared.coverage, image, source[None], sampling, cotangents, by_image, by_source
        )
        return warped, by_image, by_source

    warped, by_image, by_source = both_passes(image, cotangents)
    places = prepared.interpolate(source)[..., ::-1].transpose(2, 0, 1)
    for found, plane in zip(warped[0, ..., 0], image[0, ..., 0], strict=True):
        expected = map_coordinates(plane, places, order=1, mode="grid-constant") * prepared.mask
        assert_allclose(found, expected, atol=1e-6)
    # Doubles use no windows, and their gradients pass gradcheck in test_torch.py.
    exact, exact_by_image, exact_by_source = both_passes(np.float64(image), np.float64(cotangents))
    assert np.vdot(exact, cotangents) == pytest.approx(np.vdot(exact_by_image, image))
    assert_allclose(by_image, exact_by_image, rtol=1e-5, atol=1e-5)
    assert_allclose(by_source, exact_by_source, atol=1e-3)


def test_the_source_gradient_of_a_dense_mesh_is_the_rate_of_change(rng):
    target = rng.uniform(0, 120, (1500, 2))
    prepared, source = ff.PiecewiseAffine(target, (120, 120)), target + rng.normal(2, 0.2, target.shape)
    (image, cotangents), direction = rng.random((2, 1, 1, 120, 120, 1)), rng.normal(size=target.shape)
    by_source = np.empty((1, *target.shape))
    sampling = as_sampling("bilinear", "zero")
    ff._core.warp.backward(prepared.coverage, image, source[None], sampling, cotangents, None, by_source)
    ahead, behind = (prepared(image[0, 0], source + step * direction) for step in (1e-8, -1e-8))
    assert np.vdot(by_source, direction) == pytest.approx(
        np.vdot(ahead - behind, cotangents) / 2e-8, rel=1e-4
    )
