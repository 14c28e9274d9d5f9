"""The compiled passes over a basis, against NumPy."""

import numpy as np
import pytest

import facefold as ff
from facefold import _core
from facefold.targets.protocol import Basis, Motion, posed
from tests.fitting.models import POSE

pytestmark = pytest.mark.core


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(1, 2), (37, 3), (6001, 3)])
def test_passes_over_a_basis(dtype, shape, rng):
    mean, field, *modes = rng.standard_normal((13, *shape)).astype(dtype)
    basis = Basis(ff.ShapeModel(mean, modes[:6], None, expressions=modes[6:]))
    weights, rows = rng.standard_normal(11) * (np.arange(11) % 4 > 0), rng.integers(0, shape[0], 600)
    close = {"atol": 10000 * np.finfo(dtype).eps, "rtol": 0}
    np.testing.assert_allclose(basis.decode(weights), mean + np.tensordot(weights, modes, 1), **close)
    np.testing.assert_allclose(basis.pull_back(field), np.tensordot(modes, field.astype(float)), **close)
    np.testing.assert_array_equal(basis.at(rows).modes, np.moveaxis(np.array(modes)[:, rows], 0, -1))

    plane = np.linalg.qr(rng.standard_normal((11, 2)))[0].T
    basis.expect(weights, plane)
    for moved in (weights + np.array([2, -1]) @ plane, weights + 1):
        np.testing.assert_allclose(basis.decode(moved), mean + np.tensordot(moved, modes, 1), **close)
    with pytest.raises(ValueError, match="out of range"):
        basis.at(np.array([shape[0]]))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_posing_and_angles(dtype, rng):
    first, second = rng.standard_normal((2, 301, 3)).astype(dtype)
    np.testing.assert_allclose(posed(first, POSE, np.float64), POSE(first), rtol=1e-14)
    angles, turned = np.empty(301, dtype), first @ POSE.rotation.T
    second[:3] = turned[0], -turned[1], np.zeros(3)
    _core.fitting.angles_between(first, POSE.rotation, second, angles)
    expected = np.arctan2(np.linalg.norm(np.cross(turned, second), axis=1), (turned * second).sum(axis=1))
    np.testing.assert_allclose(angles, expected, atol=10 * np.finfo(dtype).eps)


@pytest.mark.parametrize("d", [2, 3])
def test_a_motion_s_jacobian_is_its_derivative(d, rng):
    motion, (points, field) = Motion(rng.standard_normal(d)), rng.standard_normal((2, 9, d))
    step = rng.standard_normal(motion.size)
    moved = motion.apply(ff.Similarity.identity(d), 1e-7 * step)(points)
    np.testing.assert_allclose((moved - points) / 1e-7, motion.jacobian(points) @ step, atol=1e-5)
    np.testing.assert_allclose(motion.pull_back(points, field), np.tensordot(field, motion.jacobian(points)))
