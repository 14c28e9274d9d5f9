import numpy as np
import pytest

import facefold as ff
from facefold import _core

pytestmark = pytest.mark.core


@pytest.mark.parametrize("width", [7, 300])
@pytest.mark.parametrize("channels", [1, 3])
def test_the_kernel_is_a_weighted_sum_of_warps(rng, width, channels):
    shape, points = (20, width), rng.uniform(-0.1, 1.1, (30, 2)) * (width, 20)
    warp = ff.PiecewiseAffine(points, shape)
    coverage = _core.warp.Coverage(points, warp.triangles, *shape)
    photograph, model = rng.uniform(0.3, 1, (2, 9, 11, channels))
    edge = rng.uniform(-1, 3, (9, 11, 1))
    sources, weights = rng.uniform(-1, 12, (30, 2)), rng.random(30) * (rng.random(30) < 0.5)
    layers = [
        (coverage, photograph, sources, weights, [2] * 3, False),
        (coverage, model, sources, 1 - weights, [0.5] * 3, True),
    ]
    outline = (coverage, edge, sources, np.ones(30), [1] * 3, True)
    out, mask = np.zeros((22, width + 1, channels)), np.zeros((22, width + 1), bool)
    _core.layers.draw(layers, outline, (2, 1, *shape), [0.25] * 3, out, mask)

    first, second, opacity = (warp(image, sources, border="edge") for image in (photograph, model, edge))
    weight, opacity = warp.interpolate(weights)[..., None], opacity.clip(0, 1)
    total = (2 * weight * np.sqrt(first) + 0.5 * (1 - weight) * second) ** 2
    np.testing.assert_allclose(out[2:, 1:], opacity * total + 0.25 * (1 - opacity), atol=1e-3)
    assert (mask[2:, 1:] != (opacity[..., 0] == 1)).mean() < 0.01
    assert not out[:2].any()
    with pytest.raises(ValueError, match="outside its picture"):
        _core.layers.draw(layers, outline, (3, 1, *shape), [0] * 3, out, mask)
