import numpy as np
import pytest
from scipy.ndimage import gaussian_filter, map_coordinates

from facefold import _core
from facefold.io.pixels import with_channels
from facefold.warping.filters import blur, blur_on_zeros, downsample, inpaint, read_maps, upsample

pytestmark = pytest.mark.core


@pytest.mark.parametrize("channels", [(), (1,), (2,), (4,), (19,)])
def test_a_blur_is_scipys(rng, channels):
    maps = rng.random((40, 33, *channels))
    expected = gaussian_filter(maps, 2, mode="constant", truncate=2.5, axes=(0, 1))
    np.testing.assert_allclose(blur_on_zeros(maps, 2), expected, atol=1e-5)
    np.testing.assert_allclose(blur(maps, 2)[5:-5, 5:-5], expected[5:-5, 5:-5], atol=1e-5)
    np.testing.assert_allclose(blur(np.ones_like(maps), 30), 1, atol=1e-5)


def test_a_weighted_blur_takes_nothing_from_outside_its_mask(rng):
    mask = rng.random((20, 30)) < 0.5
    np.testing.assert_allclose(blur(np.where(mask, 2.0, 99.0), 1.5, mask), 2, rtol=1e-5)


@pytest.mark.parametrize("channels", [1, 19])
def test_maps_are_read_as_scipy_reads_them(rng, channels):
    maps, positions = rng.random((7, 9, channels)), rng.uniform(-2, 11, (50, 2))
    expected = [
        map_coordinates(each.T, positions.T, order=1, mode="nearest") for each in maps.transpose(2, 0, 1)
    ]
    np.testing.assert_allclose(read_maps(maps, positions).T, expected, atol=1e-5)


def test_downsampling_keeps_a_slope_and_drops_stripes():
    columns = np.tile(np.arange(41.0), (9, 1))
    np.testing.assert_allclose(downsample(columns, 4)[:, 2:-2], columns[::4, 8:-8:4], atol=0.05)
    np.testing.assert_allclose(downsample(columns % 2, 4)[:, 2:-2], 0.5, atol=0.02)


@pytest.mark.parametrize("shape", [(1, 1), (7, 9), (5, 40, 3), (4, 3, 19)])
@pytest.mark.parametrize("step", [1, 2, 7.3])
def test_upsampling_is_bilinear(rng, shape, step):
    maps, places = rng.random(shape), np.dstack(np.indices((61, 83))[::-1]) / step
    np.testing.assert_allclose(upsample(maps, step, (61, 83)), read_maps(maps, places), atol=1e-5)


@pytest.mark.parametrize("white", [1, 1.6])
@pytest.mark.parametrize("channels", [1, 3])
def test_a_tint_multiplies_the_odds_of_each_level(rng, channels, white):
    pixels, shares = rng.random((9, 31, channels), np.float32), rng.random((9, 31), np.float32)
    changes, tinted = rng.uniform(-0.9, 3, pixels.shape).astype(np.float32), pixels.copy()
    _core.layers.tint(tinted, changes, shares, 0.6, white)
    grey = with_channels(changes, 1)
    odds = pixels / (white - pixels) * (1 + grey + np.minimum(pixels[..., :1] / 0.6, 1) * (changes - grey))
    np.testing.assert_allclose(
        tinted, pixels + shares[..., None] * (white * odds / (1 + odds) - pixels), atol=1e-5
    )


def test_inpainting_keeps_what_is_known_and_fills_from_nearby():
    maps, known = np.full((30, 90, 1), 50.0), np.zeros((30, 90), bool)
    maps[:, :10], maps[:, -10:], known[:, :10], known[:, -10:] = 0, 1, True, True
    filled = inpaint(maps, known)[..., 0]
    np.testing.assert_array_equal(filled[known], maps[known, 0])
    assert (np.diff(filled, axis=1) > -1e-6).all()
    assert np.diff(filled, axis=1).max() < 0.1
