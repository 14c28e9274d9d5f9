import io

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

import facefold as ff


def pixels(figure):
    return np.asarray(Image.open(io.BytesIO(figure._repr_png_())).convert("RGB"))


@pytest.fixture(scope="module")
def result(head):
    target = head.decode(head.sample(1, 0)[0])
    return ff.fit(head.truncate(20), ff.targets.Normals(head.topology.vertex_normals(target)))


def test_modes_of_a_surface_an_outline_and_photographs(head, sample_files, rng):
    outline = ff.ShapeModel.train(rng.normal(size=(3, 9, 2)))
    photos = ff.stimuli.PhotoSpace.train(sample_files / "photos", 3).appearance
    plus, minus = ff.plot.modes(head, 1).axes
    assert (plus.images[0].get_array() != minus.images[0].get_array()).any()
    assert_allclose(ff.plot.modes(outline).axes[0].collections[1].get_offsets(), outline.decode([3, 0]))
    assert [ax.get_title() for ax in ff.plot.modes(photos, 1).axes[:2]] == [
        "Shape 1, +3 sd",
        "Texture 1, +3 sd",
    ]


def test_a_fit_shows_its_errors_and_its_history(result):
    figure = ff.plot.error_map(result, limit=2)
    assert figure.axes[1].get_ylabel() == "Error (degrees)"
    assert np.ptp(pixels(figure), axis=2).max() > 100
    assert_allclose(ff.plot.convergence({"ours": result}).axes[0].lines[0].get_ydata(), result.history)


def test_distinctiveness_along_a_morph():
    steps = np.linspace(0, 1, 5)
    paths = {"sphere": ff.identity.morph([1, 1], [1, -1], steps), "line": np.outer(1 - 2 * steps, [1, 1])}
    lines = ff.plot.distinctiveness(paths).axes[0].lines
    assert_allclose([line.get_ydata() for line in lines], [[1] * 5, [1, 0.5, 0, 0.5, 1]])


def test_manifolds_have_a_curve_for_each_person(sample_files):
    poses = ff.PoseModel.train(sample_files / "manifest.csv", 3, size=32)
    lines = ff.plot.manifolds(poses, people=4).axes[0].lines
    assert_allclose([line.get_xydata() for line in lines], poses.curves()[:4, :, :2])


def test_landmarks_lie_on_their_pixels():
    ax = ff.plot.landmarks(np.zeros((4, 6), np.uint16), [[5, 3], [np.nan, np.nan]], numbers=True).axes[0]
    assert ax.images[0].get_extent() == [-0.5, 5.5, 3.5, -0.5]
    assert_allclose(ax.collections[0].get_offsets()[0], [5, 3])


def test_an_evaluation_is_saved(rng, tmp_path):
    figure = ff.plot.evaluation(ff.evaluation.evaluate(rng.normal(size=(12, 9, 2)), rng))
    ff.plot.save(figure, tmp_path / "measures.svg")
    assert "Generalisation" in (tmp_path / "measures.svg").read_text()
