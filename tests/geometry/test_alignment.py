import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

import facefold as ff
from facefold.geometry.alignment import fit_similarity
from facefold.geometry.camera import fit_orthographic, view_angles, view_rotation


@given(st.integers(0, 2**32 - 1), st.floats(1e-3, 1e3))
def test_a_similarity_is_recovered_and_undone(seed, scale):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(6, 3))
    motion = ff.Similarity(scale, Rotation.random(random_state=rng).as_matrix(), rng.normal(size=3))
    moved = motion(points)
    moved[0] += 9
    found = fit_similarity(points, moved, np.array([0.0, 1, 2, 1, 1, 3]))
    assert_allclose((found.inverse() @ motion)(points), points, atol=1e-9)


def test_a_mirror_image_is_fitted_by_a_rotation(rng):
    points = rng.normal(size=(9, 3))
    assert np.linalg.det(fit_similarity(points, points * [-1, 1, 1]).rotation) == pytest.approx(1)


@given(st.floats(-179, 179), st.floats(-80, 80), st.floats(-179, 179))
def test_head_angles_come_back(yaw, pitch, roll):
    assert_allclose(view_angles(view_rotation(yaw, pitch, roll)), [yaw, pitch, roll], atol=1e-9)


def test_the_signs_of_head_angles():
    nose, crown = np.array([0, 0, 1]), np.array([0, 1, 0])
    assert_allclose(view_rotation(yaw=-90) @ nose, [-1, 0, 0], atol=1e-15)
    assert_allclose(view_rotation(pitch=90) @ nose, [0, -1, 0], atol=1e-15)
    assert_allclose(view_rotation(roll=90) @ crown, [1, 0, 0], atol=1e-15)
    assert_allclose(ff.Camera(100, (5, 6)).project([1, 2, 10]), [15, 26])


def test_an_orthographic_pose_does_not_depend_on_where_its_weights_lie_in_memory(rng):
    points, pixels, weights, room = (
        rng.normal(size=(68, 3)),
        rng.normal(size=(68, 2)),
        rng.random(68),
        np.empty(76),
    )
    poses = set()
    for start in range(8):
        room[start : start + 68] = weights
        pose = fit_orthographic(points, pixels, room[start : start + 68], np.zeros(3))
        poses.add((pose.scale, *pose.rotation.ravel(), *pose.translation))
    assert len(poses) == 1
