import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from facefold import identity

STEPS = np.linspace(0, 1, 11)


def test_a_morph_ends_exactly_and_moves_in_equal_steps(rng):
    a, b = rng.normal(size=(2, 50)) * [[1], [0.5]]
    faces = identity.morph(a, b, STEPS)
    assert_array_equal(faces[[0, -1]], [a, b])
    assert_allclose(identity.angle(faces[1:], faces[:-1]), identity.angle(a, b) / 10)
    assert_allclose(identity.distinctiveness(faces), np.linspace(*identity.distinctiveness([a, b]), 11))


def test_the_way_to_the_antiface_keeps_its_distinctiveness(rng):
    face, via = rng.normal(size=(2, 50))
    faces = identity.morph(face, identity.antiface(face), STEPS, via)
    assert_allclose(identity.distinctiveness(faces), identity.distinctiveness(face), rtol=1e-12)
    assert_allclose(identity.angle(face, faces), 180 * STEPS, atol=1e-9)
    with pytest.raises(ValueError, match="via"):
        identity.morph(face, -face, 0.5)


def test_a_morph_from_the_mean_face_is_a_caricature(rng):
    face = rng.normal(size=9)
    assert_allclose(identity.morph(0 * face, face, STEPS), identity.caricature(face, STEPS), atol=1e-14)
    assert not identity.morph(0 * face, 0 * face, STEPS).any()


def test_batches_and_float32(rng):
    a, b = rng.normal(size=(2, 4, 9)).astype(np.float32)
    faces = identity.morph(a, b[0], [0.25, 0.5])
    assert (faces.shape, faces.dtype) == ((2, 4, 9), np.float32)
    assert_allclose(faces[1, 2], identity.morph(a[2], b[0], 0.5))
    assert identity.average(a).dtype == identity.distinctiveness(a).dtype == np.float32


def test_an_average_is_as_distinctive_as_its_faces(rng):
    faces, weights = rng.normal(size=(8, 50)), rng.random(8)
    expected = np.average(identity.distinctiveness(faces), weights=weights)
    assert identity.distinctiveness(identity.average(faces, weights)) == pytest.approx(expected)
    assert_allclose(identity.average(faces[:2], [3, 1]), identity.morph(*faces[:2], 0.25), atol=1e-10)


def test_the_mean_face_shortens_an_average_without_turning_it(rng):
    face = rng.normal(size=9)
    assert_allclose(identity.average([face, 0 * face]), face / 2)
    assert not identity.average(np.zeros((2, 9))).any()


def test_distinctiveness_is_one_on_the_papers_sphere():
    assert identity.distinctiveness([1, -1, 1, 1]) == 1
    assert identity.distinctiveness(identity.caricature([1, -1, 1, 1], 1.5)) == 1.5
