import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from facefold.geometry.pca import combine

pytestmark = pytest.mark.core


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(0, 5, 3), (1, 1, 2), (9, 11, 3), (40, 9001, 3), (3, 0, 2)])
def test_one_sum_of_modes_is_the_matrix_product(rng, shape, dtype):
    modes = rng.normal(size=shape).astype(dtype)[:, ::-1]
    weights = rng.normal(size=len(modes)) * (np.arange(len(modes)) % 3 != 1)
    found = combine("weights", weights, modes)
    assert found.dtype == dtype
    tolerance = 100 * np.finfo(dtype).eps
    assert_allclose(found, np.tensordot(weights, modes, 1), atol=tolerance)
    assert_allclose(found, combine("weights", [weights], modes)[0], atol=tolerance)


def test_one_sum_of_modes_is_the_same_on_any_number_of_threads(rng, set_threads):
    modes, weights = rng.normal(size=(40, 30001)).astype(np.float32), rng.normal(size=40)
    set_threads(1)
    alone = combine("weights", weights, modes)
    set_threads(3)
    assert_array_equal(combine("weights", weights, modes), alone)
