import numpy as np
import pytest
from numpy.testing import assert_allclose

import facefold as ff


def rms(offsets):
    return np.sqrt(np.mean(np.sum(offsets**2, axis=-1), axis=-1))


def test_the_measures_match_their_definitions(rng):
    shapes = rng.normal(size=(9, 25, 2)) * np.linspace(0.1, 2, 25)[:, None]
    report = ff.evaluation.evaluate(shapes, rng, align=False)
    whole = ff.ShapeModel.train(shapes, None, align=False)
    assert_allclose(report.compactness, np.cumsum(np.diag(whole.gram)) / np.trace(whole.gram))

    models = [ff.ShapeModel.train(np.delete(shapes, i, axis=0), None, 3, align=False) for i in range(9)]
    errors = [
        rms(model.decode(model.encode(shape)) - shape) for model, shape in zip(models, shapes, strict=True)
    ]
    assert report.generalisation[2] == pytest.approx(np.mean(errors))

    random = whole.truncate(3).decode(whole.truncate(3).sample(3000, rng))
    assert report.specificity[2] == pytest.approx(rms(random[:, None] - shapes).min(axis=1).mean(), rel=0.03)
    assert [row["components"] for row in report.rows()] == list(range(1, 9))


def test_the_chi_square_check_tells_gaussian_shapes_from_heavy_tailed_ones(rng):
    shapes = rng.normal(size=(240, 6, 2)) * np.linspace(1, 3, 12).reshape(6, 2)
    gaussian = ff.evaluation.evaluate(shapes, rng, align=False)
    assert_allclose(gaussian.length_mean, np.arange(1, 13), rtol=0.2)
    assert gaussian.supported == 12
    heavy_tailed = shapes * rng.lognormal(size=(240, 1, 1))
    assert ff.evaluation.evaluate(heavy_tailed, rng, align=False, check=False).supported == 0


def test_too_few_shapes_are_refused(rng):
    with pytest.raises(ValueError, match="at least 4 shapes"):
        ff.evaluation.evaluate(rng.normal(size=(3, 5, 2)), rng)


def test_a_large_set_left_out_in_folds_measures_as_one_left_out_singly(rng, monkeypatch):
    shapes = rng.normal(size=(8, 2)) * 20 + rng.normal(size=(100, 8, 2)) * np.linspace(0.2, 2, 8)[:, None]
    singly = ff.evaluation.evaluate(shapes, 0, splits=2).generalisation
    monkeypatch.setattr("facefold.evaluation._MOST_SINGLY", 99)
    in_folds = ff.evaluation.evaluate(shapes, 0, splits=2).generalisation
    assert_allclose(in_folds[:10], singly[:10], rtol=0.05)
    assert not np.array_equal(in_folds[:10], singly[:10])


def test_a_shape_that_came_twice_is_refused(rng):
    shapes = rng.normal(size=(8, 2)) * 20 + rng.normal(size=(10, 8, 2))
    with pytest.raises(ValueError, match=r"shapes\[2\] and shapes\[10\] are one shape"):
        ff.evaluation.evaluate([*shapes, shapes[2].round(4) + 7], rng)


def test_close_shapes_of_few_dimensions_are_not_taken_for_copies(rng):
    for _ in range(5):
        triangles = 100 * np.eye(3, 2) + rng.normal(size=(300, 3, 2))
        assert len(ff.evaluation.evaluate(triangles, rng, remove_size=True, splits=2).generalisation)
