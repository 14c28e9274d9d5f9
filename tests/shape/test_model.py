import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

import facefold as ff
from facefold.geometry.alignment import fit_similarity, size_of

TRIANGLES = [[0, 1, 2], [2, 1, 3], [3, 4, 5]]


@pytest.fixture
def model(rng):
    mean, modes = (
        rng.normal(size=(20, 3)),
        rng.normal(size=(5, 20, 3)) * np.logspace(-1, -5, 5)[:, None, None],
    )
    extras = {"expression_names": ["smile", "frown"], "colors": rng.random((20, 3)), "units": "mm"}
    return ff.ShapeModel(mean, modes, TRIANGLES, [1, 4, 19], rng.normal(size=(2, 20, 3)), **extras)


def population(rng, count=12, dimensions=3):
    return rng.normal(size=(30, dimensions)) + 0.05 * rng.normal(size=(count, 30, dimensions))


def gap(a, b, scale=False):
    return np.abs(fit_similarity(a, b, scale=scale)(a) - b).max()


def test_encode_is_least_squares_for_modes_that_are_not_orthogonal(model, rng):
    shapes = rng.normal(size=(2, 3, 20, 3))
    expected = np.linalg.lstsq(model.modes.reshape(5, -1).T, (shapes - model.mean).reshape(6, -1).T)[0]
    assert_allclose(model.encode(shapes), expected.T.reshape(2, 3, 5), rtol=1e-8)


def test_encode_undoes_decode_on_a_cropped_real_model(ict):
    face = ict.crop(slice(6706))
    coefficients = face.sample(3, 0)
    shapes = face.decode(coefficients)
    assert shapes.dtype == np.float32
    assert_allclose(shapes, ict.decode(coefficients)[:, :6706], atol=1e-5)
    assert_allclose(face.encode(shapes), coefficients, atol=2e-3)


def test_expressions_add_to_identity(model):
    assert_allclose(
        model.decode(np.eye(5)[0], [0, 0.5]), model.mean + model.modes[0] + model.expressions[1] / 2
    )


def test_samples_are_gaussian_or_on_the_sphere(model):
    assert_allclose(np.cov(model.sample(20000, 0).T), np.eye(5), atol=0.04)
    assert_allclose(ff.identity.distinctiveness(model.sample(4, np.random.default_rng(0), 0.7)), 0.7)
    assert_array_equal(model.sample(2, 7), model.sample(2, np.random.default_rng(7)))


def test_truncation_by_count_or_share(model):
    assert_array_equal(model.truncate(2).modes, model.modes[:2])
    assert [model.truncate(share).n_components for share in (0.5, 0.999, 1.0)] == [1, 2, 5]


def test_a_crop_renumbers_triangles_and_landmarks(model):
    cropped = model.crop([3, 2, 1, 0, 19])
    assert_array_equal(cropped.mean[cropped.triangles], model.mean[TRIANGLES[:2]])
    assert_array_equal(cropped.mean[cropped.landmarks], model.mean[[1, 19]])
    assert_array_equal(model.crop(np.arange(20) < 4).expressions, model.expressions[:, :4])


def test_landmarks_may_lie_on_triangles(model):
    points = ff.SurfacePoints.on_triangles(model.triangles, [2, 0], [[0.5, 0.5, 0], [0, 0, 1]])
    marked = pickle.loads(pickle.dumps(model.replace(landmarks=points)))
    assert_allclose(marked.landmark_points.locate(model.mean), [model.mean[3:5].mean(axis=0), model.mean[2]])
    assert len(marked.crop(slice(4)).landmarks) == 1


def test_a_model_is_immutable_and_apart_from_its_inputs(rng):
    mean, modes = rng.normal(size=(4, 3)), rng.normal(size=(2, 4, 3))
    model = ff.ShapeModel(mean, modes, None)
    before = model.decode([1, 1])
    mean[:], modes[:] = 0, 0
    assert_array_equal(model.decode([1, 1]), before)
    with pytest.raises(ValueError, match="read-only"):
        model.modes[0] = 0
    with pytest.raises(AttributeError, match="immutable"):
        model.mean = mean


def test_saving_and_pickling_keep_everything(model, tmp_path):
    model.save(tmp_path / "model.ffm")
    for copy in (ff.load_model(tmp_path / "model.ffm"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_equal(copy.to_record(), model.to_record())


def test_training_without_alignment_is_the_svd(rng):
    shapes = population(rng)
    model = ff.ShapeModel.train(iter(shapes), None, align=False)
    singular = np.linalg.svd((shapes - shapes.mean(axis=0)).reshape(12, -1), compute_uv=False)[:11]
    assert_allclose(np.sqrt(np.diag(model.gram)), singular / np.sqrt(11))
    assert_allclose(model.decode(model.encode(shapes)), shapes, atol=1e-12)
    assert_allclose(np.cov(model.encode(shapes).T), np.eye(11), atol=1e-10)


def test_training_ignores_pose_and_keeps_size(rng):
    shapes = population(rng) * np.linspace(1, 2, 12)[:, None, None]
    moved = [Rotation.random(random_state=i).apply(shape) + 50 * i for i, shape in enumerate(shapes)]
    still, model = ff.ShapeModel.train(shapes, None), ff.ShapeModel.train(moved, None)
    assert_allclose(np.diag(model.gram), np.diag(still.gram), rtol=1e-6)
    aligned = fit_similarity(moved[0], model.mean, scale=False)(moved[0])
    assert_allclose(model.decode(model.encode(aligned)), aligned, atol=1e-6)
    sized = ff.ShapeModel.train(moved, None, remove_size=True)
    assert sized.gram[0, 0] < 0.05 * model.gram[0, 0]
    assert size_of(sized.mean) == pytest.approx(np.mean([size_of(shape) for shape in shapes]), rel=0.01)


def test_without_size_a_slightly_larger_shape_has_nearly_the_same_coefficients(head):
    shapes = head.truncate(8).decode(head.truncate(8).sample(30, 0))
    model = ff.ShapeModel.train(shapes, None, remove_size=True)
    shape, centre = model.decode(model.sample(1, 0)[0]), model.mean.mean(axis=0)
    larger = model.encode(centre + 1.02 * (shape - centre), check=False)
    assert_allclose(larger, 1.02 * model.encode(shape), atol=0.05)


def test_without_size_an_unlike_shape_is_not_magnified(rng):
    model = ff.ShapeModel.train(rng.normal(size=(30, 4, 2)), None, remove_size=True, check=False)
    assert np.sqrt(model.gram[0, 0] / 4) < size_of(model.mean)


def test_training_never_mirrors(rng):
    shape = rng.normal(size=(30, 2))
    model = ff.ShapeModel.train([shape, shape * [-1, 1]], None, check=False)
    ends = model.decode([[0.5**0.5], [-(0.5**0.5)]])
    assert sorted(gap(end, shape) < 1e-6 for end in ends) == [False, True]


def test_rounding_error_is_not_a_component(rng):
    truth = ff.ShapeModel(100 + rng.normal(size=(500, 3)), rng.normal(size=(3, 500, 3)).astype("f4"), None)
    model = ff.ShapeModel.train(truth.decode(truth.sample(20, rng)), None, align=False)
    assert (model.n_components, model.modes.dtype) == (3, np.float32)


def test_a_stream_may_reuse_its_buffer(rng):
    shapes, buffer = population(rng), np.empty((30, 3))

    def stream():
        for buffer[:] in shapes:
            yield buffer

    streamed, whole = ff.ShapeModel.train(stream(), None), ff.ShapeModel.train(shapes, None)
    assert_allclose(streamed.mean, whole.mean, atol=1e-8)
    assert_allclose(streamed.modes, whole.modes, atol=1e-8)


def test_training_holds_no_second_copy_of_the_data(rng):
    shapes = rng.standard_normal((30000, 3), "f4") + rng.standard_normal((100, 30000, 3), "f4") / 100
    tracemalloc.start()
    ff.ShapeModel.train(shapes, None, 10)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < shapes.nbytes


def test_hand_outlines_train_from_their_files(data):
    files = sorted((data / "hands").glob("*.vtk"))
    model = ff.ShapeModel.train(iter(files))
    assert (model.n_components, model.triangles) == (16, None)
    hand = ff.read_mesh(files[3]).vertices.astype(float)
    aligned = fit_similarity(hand, model.mean, scale=False)(hand)
    assert_allclose(model.decode(model.encode(aligned)), aligned, atol=0.01)


def test_the_first_mesh_that_does_not_correspond_is_named(rng, tmp_path):
    files = [tmp_path / f"{name}.obj" for name in "abc"]
    for vertices, triangles, cause in [(7, TRIANGLES, "7 vertices"), (6, [[0, 1, 5]] * 3, "other triangles")]:
        for file in files:
            odd = file.stem == "b"
            ff.write_mesh(file, rng.normal(size=(vertices if odd else 6, 3)), triangles if odd else TRIANGLES)
        with pytest.raises(ValueError, match=rf"b\.obj has {cause}"):
            ff.ShapeModel.train(files)


def test_an_empty_set_of_expressions_or_colour_modes_adds_nothing(model):
    none = np.empty((0, 20, 3))
    plain = model.replace(expressions=none, expression_names=None, color_modes=none)
    assert_array_equal(plain.decode(np.zeros(5), []), model.mean)
    assert_array_equal(plain.decode_colors([]), model.colors)


def test_a_templates_landmarks_may_be_named(model):
    for landmarks in ([1, 4], model.mean[[1, 4]]):
        named = ff.ShapeModel.from_mesh(model.mean, TRIANGLES, landmarks, landmark_names=["nose", "chin"])
        assert named.landmark_names == ("nose", "chin")
        assert_allclose(named.landmark_points.locate(named.mean), model.mean[[1, 4]], atol=1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: ff.ShapeModel(m.mean, m.modes[:, :5], None), r"modes must have shape \(modes, 20, 3\)"),
        (lambda m: ff.ShapeModel(m.mean, m.modes[:0], None), "at least one mode"),
        (lambda m: ff.ShapeModel(m.mean, m.modes, [[1, 2, 20]]), "1-based"),
        (lambda m: ff.ShapeModel(m.mean * np.nan, m.modes, None), r"mean\[0, 0\] is nan"),
        (lambda m: m.decode([1, 2]), r"coefficients must have shape \(..., 5\)"),
        (lambda m: m.truncate(6), "from 1 to 5"),
        (lambda m: m.crop([1, 1]), "none twice"),
        (lambda m: m.sample(1, None), "rng must be"),
        (lambda m: ff.ShapeModel.train(["unread.obj"], align=False, remove_size=True), "needs align"),
        (lambda m: ff.ShapeModel.train([m.mean], None), "at least 2 shapes"),
        (lambda m: ff.ShapeModel.train([m.mean, m.mean + 1], None), "all alike"),
    ],
)
def test_bad_input_is_named(model, call, message):
    with pytest.raises(ValueError, match=message):
        call(model)


def test_specimens_in_files_of_their_own_keep_their_scales(rng, tmp_path):
    shapes, zooms = population(rng, dimensions=2), rng.uniform(50, 150, 12)
    for number, (shape, zoom) in enumerate(zip(shapes, zooms, strict=True)):
        rows = "\n".join(f"{x} {y}" for x, y in zoom * shape)
        (tmp_path / f"{number}.tps").write_text(f"LM=30\n{rows}\nSCALE={1 / zoom}\n")
    found, expected = (ff.ShapeModel.train(each) for each in (sorted(tmp_path.iterdir()), shapes))
    assert_allclose(found.gram.diagonal(), expected.gram.diagonal(), rtol=1e-4)

    (tmp_path / "11.tps").write_text(f"LM=30\n{rows}\n")
    with pytest.raises(ValueError, match=r"0\.tps has a SCALE and .*11\.tps lacks one"):
        ff.ShapeModel.train(sorted(tmp_path.iterdir()))
    assert ff.ShapeModel.train(sorted(tmp_path.iterdir()), remove_size=True).size_removed


def test_saving_does_not_replace_a_statismo_file(model, tmp_path):
    (tmp_path / "basel.h5").write_bytes(b"the original")
    with pytest.raises(ValueError, match="use export_statismo"):
        model.save(tmp_path / "basel.h5")
    assert (tmp_path / "basel.h5").read_bytes() == b"the original"


def test_a_templates_uvs_stay_with_their_triangles(model, rng):
    template = model.replace(uv=rng.random((3, 3, 2)))
    meshes = [ff.Mesh(shape, np.array(TRIANGLES[::-1])) for shape in model.decode(model.sample(6, rng))]
    trained = ff.ShapeModel.train(meshes, template=template)
    assert_array_equal(trained.triangles, template.triangles)
    assert_array_equal(trained.uv, template.uv)


def test_encode_undoes_decode_on_a_crop_whose_modes_are_nearly_dependent(ict, rng):
    eyeballs = ict.crop(slice(21451, 24591))
    coefficients = eyeballs.sample(3, rng)
    assert_allclose(eyeballs.encode(eyeballs.decode(coefficients)), coefficients, atol=0.05)
