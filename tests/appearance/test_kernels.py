import numpy as np
import pytest
from scipy import ndimage

from facefold import _core
from facefold.io.pixels import from_working, to_working
from facefold.warping import remap
from facefold.warping.filters import cropped, reduced

pytestmark = pytest.mark.core

TYPES = [np.uint8, np.uint16, np.float32, np.float64]


def corners(image):
    return np.array([(0, 0), image.shape[1::-1]], float)


def orientation_cells(picture):
    return _core.appearance.orientation_cells(picture.astype(np.float32))


def reference_cells(picture):
    x, y = picture[1:-1, 2:] - picture[1:-1, :-2], picture[2:, 1:-1] - picture[:-2, 1:-1]
    closeness = np.cos(np.arctan2(y, x)[..., None] - np.arange(8) * np.pi / 4) - np.sqrt(0.5)
    votes = np.hypot(x, y)[..., None] * closeness.clip(0)
    down, across = ((1 - np.abs(np.arange(n) - np.arange(1.5, n, 4)[:, None]) / 4).clip(0) for n in x.shape)
    cells = np.einsum("iy,jx,yxo->ijo", down, across, votes, optimize=True)
    energy, weights = cells.sum(axis=2), np.array([1, 3, 6, 7, 6, 3, 1]) / 27
    around = ndimage.convolve(energy, np.outer(weights, weights), mode="nearest")
    return np.sqrt(cells / (around + 0.1 * energy.mean())[..., None])


@pytest.mark.parametrize("dtype", TYPES)
def test_the_working_form_loses_nothing(rng, dtype):
    image = from_working(rng.random((9, 7, 3), np.float32), dtype)
    np.testing.assert_array_equal(from_working(to_working(image), dtype), image)


def test_integers_are_clipped_and_never_wrap():
    assert from_working(np.float32([-0.5, 0.5, 1.5]), np.uint8).tolist() == [0, 128, 255]


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("channels_in", [1, 2, 3, 4])
@pytest.mark.parametrize("channels_out", [1, 3])
def test_cropping_is_a_gaussian_blur_then_every_third_pixel(rng, dtype, channels_in, channels_out):
    image = from_working(rng.random((70, 61, channels_in), np.float32), dtype)
    blur = 0.5 * np.sqrt(3**2 - 1)
    expected = ndimage.gaussian_filter(to_working(image, channels_out), (blur, blur, 0))[6:61:3, 9:52:3]
    crop = cropped(image, np.array([(9.0, 6.0), (51.0, 60.0)]), 3, 3, channels_out)
    np.testing.assert_allclose(crop.pixels, expected, atol=0.006)


@pytest.mark.parametrize("shrink", [0.3, 1, 1.2, 1.45, 1.6, 2, 3.7, 11])
def test_reducing_moves_nothing(rng, shrink):
    ramps = np.indices((200, 200), float)[[1, 0, 0]].transpose(1, 2, 0).copy()
    points = rng.uniform(40, 160, (30, 2))
    pixels, moved = reduced(ramps, points, shrink, 3)
    np.testing.assert_allclose(remap(pixels, moved, border="edge")[:, :2], points, atol=0.02 * shrink)


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (37, 2), (33, 18)])
@pytest.mark.parametrize("shrink", [1, 1.3, 4, 1e9])
@pytest.mark.parametrize("offset", [0, -1e12, 1e12])
def test_any_box_on_any_image_keeps_its_level(shape, shrink, offset):
    image = np.full(shape, 51, np.uint8)
    np.testing.assert_allclose(reduced(image, corners(image) + offset, shrink, 1)[0], 0.2, rtol=1e-5)


def test_reducing_is_the_same_on_any_number_of_threads(rng, set_threads):
    image = rng.integers(0, 256, (900, 900, 3), np.uint8)
    results = []
    for count in (1, 3):
        set_threads(count)
        results.append(reduced(image, corners(image), 4, 3)[0])
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("cells", [(1, 1), (2, 9), (13, 4), (3, 16), (2, 33)])
def test_orientations_match_numpy(rng, cells):
    picture = rng.random(np.multiply(cells, 4) + 2)
    np.testing.assert_allclose(orientation_cells(picture) ** 2, reference_cells(picture) ** 2, atol=1e-5)


def test_orientations_ignore_exposure_and_a_flat_picture_has_none(rng):
    picture = rng.random((42, 34))
    np.testing.assert_allclose(orientation_cells(picture / 50 + 0.1), orientation_cells(picture), atol=1e-3)
    assert not orientation_cells(np.ones((42, 34))).any()


def test_the_core_refuses_arrays_that_do_not_fit():
    out = np.empty((3, 3, 1), np.float32)
    with pytest.raises(ValueError, match="wrong shape"):
        _core.appearance.orientation_cells(np.zeros((9, 9), np.float32))
    with pytest.raises(ValueError, match="empty"):
        _core.appearance.resample(np.zeros((0, 3, 1)), _core.appearance.Reduction(0, 0, 1, 0, 1), out)
    with pytest.raises(ValueError, match="impossible"):
        _core.appearance.resample(np.zeros((3, 3, 1)), _core.appearance.Reduction(np.nan, 0, 1, 0, 1), out)
