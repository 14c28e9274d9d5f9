"""Real photographs of people whom the model never saw."""

import numpy as np
import pytest
from scipy import ndimage

import facefold as ff
from facefold.io.manifest import read_manifest

from .measures import Gallery, turned

THREE_QUARTER = [(0, -45), (0, 45), (45, 0)]


@pytest.fixture(scope="module")
def london(data):
    def read(part):
        rows = read_manifest(data / "london" / f"{part}.csv")
        return [
            row._replace(image=ff.read_image(row.image), landmarks=ff.read_landmarks(row.landmarks))
            for row in rows
        ]

    return read("train"), read("test")


@pytest.fixture(scope="module")
def galleries(london):
    return {yaw: Gallery(*([s for s in part if s.yaw == yaw] for part in london)) for yaw in (-45, 0, 45, 90)}


@pytest.fixture(scope="module")
def model(london):
    return ff.PoseModel.train(london[0])


def mean_figures(model, london, galleries, pairs, method="auto"):
    found = [
        galleries[to].figures({s.subject: turned(model, s, to, method) for s in london[1] if s.yaw == yaw})
        for yaw, to in pairs
    ]
    return {name: np.mean([figures[name] for figures in found]) for name in found[0]}


def test_the_default_keeps_the_person(model, london, galleries):
    figures = mean_figures(model, london, galleries, THREE_QUARTER)
    assert figures["identity"] >= 0.9
    assert figures["detail"] >= 0.52
    assert figures["sharpness"] >= 0.85
    assert figures["shape"] <= 0.75
    assert figures["texture"] <= 0.53


# Of 16 people, one is 6 points of identity and chance is 1 in 80. Detail is the steadier figure.
@pytest.mark.parametrize(("pair", "identity", "detail"), [((0, 90), 0.12, 0.17), ((-90, 0), 0.55, 0.33)])
def test_detail_reaches_and_leaves_a_profile(model, london, galleries, pair, identity, detail):
    figures = mean_figures(model, london, galleries, [pair])
    assert figures["identity"] >= identity
    assert figures["detail"] >= detail


@pytest.mark.parametrize("method", ["affine", "pursuit"])
def test_the_published_weights_are_a_plain_implementations(london, method):
    known = sorted((s for s in london[0] if s.yaw in (0, 45)), key=lambda sample: sample.subject)
    model, unseen = ff.PoseModel.train(known, 9, size=32), next(s for s in london[1] if s.yaw == 0)
    frame = model.appearances[0].frame
    shapes = np.array([frame.aligned(s.landmarks).ravel() for s in [*known, unseen] if s.yaw == 0])
    shapes -= shapes[:-1].mean(axis=0)
    *atoms, point = shapes @ np.linalg.svd(shapes[:-1], full_matrices=False).Vh[:9].T
    atoms, weights = np.array(atoms), np.zeros(len(atoms))
    if method == "affine":
        gram = (atoms - point) @ (atoms - point).T
        weights = np.linalg.inv(gram + 0.001 * gram.trace() * np.eye(len(gram))).sum(axis=1)
        weights /= weights.sum()
    else:
        lengths = np.linalg.norm(atoms, axis=1)
        for _ in range(20):
            products = atoms @ (point - weights @ atoms) / lengths
            best = np.abs(products).argmax()
            weights[best] += products[best] / lengths[best]
    found = model.estimate_curve(unseen.image, unseen.landmarks, 0, method).weights
    np.testing.assert_allclose(found, weights, atol=0.01 * np.abs(weights).max())


def test_the_published_methods_keep_their_accuracy(london, galleries):
    model = ff.PoseModel.train([sample for sample in london[0] if abs(sample.yaw) <= 45], 9)
    for method, shape, texture in [("affine", 0.73, 0.56), ("pursuit", 0.90, 0.61)]:
        figures = mean_figures(model, london, galleries, THREE_QUARTER, method)
        assert figures["shape"] <= 1.05 * shape
        assert figures["texture"] <= 1.05 * texture


def test_both_sides_give_a_better_front_than_one(model, london, galleries):
    by_view = {(sample.subject, sample.yaw): sample for sample in london[1]}
    views = {}
    for name in {sample.subject for sample in london[1]}:
        _, yaws, images, landmarks = zip(by_view[name, 45], by_view[name, -45], strict=True)
        (views[name],) = model.synthesize(images, landmarks, yaws, [0])
    both, one = galleries[0].figures(views), mean_figures(model, london, galleries, [(45, 0)])
    assert both["detail"] > one["detail"]
    assert both["texture"] < one["texture"]
    assert both["shape"] < one["shape"]


def test_yaw_is_estimated_in_either_scheme(model, london):
    errors = [abs(model.estimate_yaw(sample.landmarks) - sample.yaw) for sample in london[1]]
    assert np.mean(errors) < 4
    assert max(errors) < 20


def test_a_profile_mask_leaves_out_the_hollow_over_the_nose(model, london):
    view = turned(model, next(sample for sample in london[1] if sample.yaw == 0), 90)
    brow, bridge, tip = view.landmarks[[0, 2, 6]]
    on_hull = brow + (tip - brow) * (bridge[1] - brow[1]) / (tip[1] - brow[1])
    x, y = np.rint((bridge + on_hull) / 2).astype(int)
    assert not view.mask[y, x]
    assert view.mask[y, x - 25]


def test_a_profile_is_in_one_piece(model, london):
    for sample in (sample for sample in london[0] + london[1] if sample.yaw == 0):
        for yaw in (-90, 90):
            assert ndimage.label(turned(model, sample, yaw).mask, np.ones((3, 3)))[1] == 1


def test_a_profile_has_no_dark_wedge_at_the_temple(model, london):
    darkest = []
    for sample in (sample for sample in london[1] if sample.yaw == 0):
        view = turned(model, sample, 90)
        (x, y), levels = np.rint(view.landmarks[24]).astype(int), view.image.mean(axis=2)
        temple = np.s_[y - 40 : y + 10, x : x + 50]
        darkest.append(np.quantile(levels[temple][view.mask[temple]], 0.05) / np.median(levels[view.mask]))
    assert np.median(darkest) > 0.75


@pytest.mark.parametrize(("source", "to"), [(0, 45), (45, 0)])
def test_a_smile_keeps_its_teeth(model, data, source, to):
    def teeth(image, landmarks):
        """The brightest of the open mouth, in blue, where teeth differ most from lips."""
        left, top, right, bottom = np.rint(
            [*landmarks[[81, 13], [0, 1]], *landmarks[[311, 14], [0, 1]]]
        ).astype(int)
        return np.quantile(image[top:bottom, left:right, 2], 0.8)

    rows = [row for row in read_manifest(data / "london" / "smiling.csv") if row.yaw == source]
    kept = []
    for row in rows:
        points = ff.read_landmarks(row.landmarks)
        if points[14, 1] - points[13, 1] > 12:
            view = turned(model, row, to)
            kept.append(teeth(view.image, view.landmarks) / teeth(ff.read_image(row.image), points))
    assert len(kept) > 3
    assert 0.8 < min(kept) < max(kept) < 1.25


def test_a_set_face_keeps_its_far_cheek(model, london):
    for sample in [sample for sample in london[1] if sample.yaw == 0][:4]:
        face, picture = (turned(model, sample, 45, region=region) for region in ("face", "picture"))
        # Between the far eye and the mouth, just inside the outline.
        rows = [int(view.landmarks[[374, 291], 1].mean()) for view in (face, picture)]
        inset = np.flatnonzero(face.mask[rows[0]])[-6] - face.landmarks[1, 0]
        made, set_in = (
            view.image[y, round(view.landmarks[1, 0] + inset)]
            for view, y in zip((face, picture), rows, strict=True)
        )
        assert np.abs(made.astype(int) - set_in).max() < 20


def test_another_photographs_landmarks_are_refused(model, london):
    sample = next(sample for sample in london[1] if sample.yaw == 0)
    with pytest.raises(ValueError, match="do not lie on a face"):
        turned(model, sample._replace(landmarks=sample.landmarks + 20), 45)


def test_landmarks_are_found(model, london):
    pytest.importorskip("mediapipe")
    sample = next(sample for sample in london[1] if sample.yaw == 0)
    (found,) = model.synthesize(sample.image, to=[45])
    assert np.abs(found.landmarks - turned(model, sample, 45).landmarks).mean() < 3


@pytest.mark.parametrize(
    ("yaws", "cause"), [((-45, 45), "each hide what the other shows"), ((0, 90), "add a view between them")]
)
def test_views_that_one_mesh_cannot_cover_are_refused(data, yaws, cause):
    samples = [each for each in read_manifest(data / "london/test.csv") if each.yaw in yaws]
    with pytest.raises(ValueError, match=cause):
        ff.PoseModel.train(samples)


def test_a_photograph_that_faces_the_other_way_is_refused(data):
    samples = read_manifest(data / "london/test.csv")
    model = ff.PoseModel.train([each for each in samples if each.yaw in (0, 45)], size=48)
    other = next(each for each in samples if each.yaw == -45)
    with pytest.raises(ValueError, match="in no pose that the model knows, from 0 to 45"):
        model.synthesize(other.image, other.landmarks, to=0)
