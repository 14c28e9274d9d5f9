"""Photographs and meshes as people have them."""

import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

import facefold as ff
from facefold import stimuli
from facefold.cli import main
from facefold.geometry.alignment import size_of
from facefold.io.folders import find_photographs

IN_PLACE = stimuli.Presentation(align="none")


@pytest.fixture(scope="module")
def pairs(data):
    return find_photographs(data / "london/neutral_front")


def read(pair):
    return ff.read_image(pair[0]), ff.read_landmarks(pair[1])


@pytest.mark.parametrize("count", [2, 3, 7])
def test_a_few_photographs_are_enough_for_a_morph(pairs, count):
    space = stimuli.PhotoSpace.train(pairs[:count])
    views = stimuli.show(stimuli.morph(space.face(*pairs[0]), space.face(*pairs[1]), 3))
    first, middle, last = (view.image[view.mask].mean(axis=0) for view in views)
    assert_allclose(middle, (first + last) / 2, atol=2)


def test_the_command_morphs_two_photographs_with_no_model(data, tmp_path):
    two = [str(data / "london" / name) for name in ("neutral_front/001_03.jpg", "smiling_front/001_08.jpg")]
    assert main(["stimuli", "morph", *two, "--steps", "3", "--size", "64", "--out", str(tmp_path)]) == 0
    assert len(list(tmp_path.glob("morph*.png"))) == 3


def test_one_of_a_morphs_two_photographs_may_be_bare(data, tmp_path):
    pytest.importorskip("ai_edge_litert")
    front = data / "london/neutral_front"
    for name in ("001_03.jpg", "001_03.pts", "002_03.jpg"):
        shutil.copy(front / name, tmp_path)
    two = [str(file) for file in sorted(tmp_path.glob("*.jpg"))]
    assert main(["stimuli", "morph", *two, "--steps", "3", "--size", "64", "--out", str(tmp_path / "o")]) == 0
    assert len(list(tmp_path.glob("o/morph*.png"))) == 3


def test_a_bare_photograph_is_detected_once_unless_it_changes(sample_files, tmp_path, monkeypatch):
    marked, calls = dict(find_photographs(sample_files / "photos")[:4]), []
    by_picture = {ff.read_image(image).tobytes(): ff.read_landmarks(file) for image, file in marked.items()}

    def detect(name, image, *_):
        calls.append(name)
        return by_picture[ff.read_image(name).tobytes()]

    for module in ("appearance.sources", "stimuli.photo_space"):
        monkeypatch.setattr(f"facefold.{module}.detected_landmarks", detect)
    monkeypatch.chdir(tmp_path)
    first, second, *_ = [shutil.copy(image, ".") for image in marked]
    assert main(["stimuli", "average", str(tmp_path), "--model", ".", "--size", "32"]) == 0
    assert len(calls) == len(marked)
    space = stimuli.PhotoSpace.train(".")
    shutil.copy(second, first)
    assert_allclose(space.face(first).coefficients, space.face(second).coefficients)


def test_copies_count_once_even_when_shrunk_and_saved_again(pairs, tmp_path, rng):
    copies = []
    for index, (image, points) in enumerate(map(read, pairs[:12])):
        Image.fromarray(image).resize((450, 450)).save(tmp_path / f"{index}.jpg", quality=70)
        copies.append(
            (tmp_path / f"{index}.jpg", (points + 0.5) / 1.5 - 0.5 + rng.normal(0, 0.3, points.shape))
        )
    plain, doubled = (
        stimuli.PhotoSpace.train(each) for each in (pairs[:12], pairs[:12] + copies + pairs[:3])
    )
    assert_allclose(doubled.appearance.training_coefficients, plain.appearance.training_coefficients)
    assert stimuli.PhotoSpace.train([pairs[0], copies[0]]).n_components == 2
    with pytest.raises(ValueError, match="all alike"):
        stimuli.PhotoSpace.train([pairs[0], pairs[0]])


def test_different_people_on_the_same_landmarks_are_no_copies(pairs):
    _, common = read(pairs[0])
    warped = [
        (ff.warp(image, points, common, image.shape[:2]), common) for image, points in map(read, pairs[:5])
    ]
    space = stimuli.PhotoSpace.train(warped)
    assert len(space.appearance.training_coefficients) == 5
    first, middle, _ = stimuli.show(stimuli.morph(space.face(*warped[0]), space.face(*warped[1]), 3))
    assert_allclose(middle.landmarks, first.landmarks)


def test_grey_photographs_make_grey_stimuli(pairs):
    grey = [(image[..., 1], points) for image, points in map(read, pairs[:6])]
    space = stimuli.PhotoSpace.train(grey)
    faces = [space.face(*pair) for pair in grey]
    average, opposite = stimuli.show([stimuli.average(faces), stimuli.antiface(faces[0])])
    assert average.image.shape == opposite.image.shape == (675, 675)
    levels = [view.image[view.mask].mean() for view in stimuli.show(faces)]
    assert average.image[average.mask].mean() == pytest.approx(np.mean(levels), abs=2)


def test_what_is_transparent_is_not_drawn_black(london, pairs):
    image, points = read(pairs[0])
    cut_out = np.dstack([image, np.full(image.shape[:2], 255, np.uint8)])
    hidden = np.s_[:, : int(points[:, 0].min()) + 50]
    cut_out[hidden] = 0
    (view,) = stimuli.show([london[0].face(cut_out, points)], IN_PLACE)
    assert view.mask[hidden].sum() > 500
    assert view.image[hidden][view.mask[hidden]].max(axis=1).min() > 50
    space = stimuli.PhotoSpace.train([(cut_out, points), pairs[1]])
    (mean,) = stimuli.show([space.from_coefficients([0, 0])])
    assert np.quantile(mean.image[mean.mask].max(axis=1), 0.05) > 110


def test_what_is_outside_the_photograph_is_not_drawn_as_streaks(london, pairs):
    image, points = read(pairs[0])
    bottom = int(points[129, 1]) - 35
    cropped = image[:bottom].copy()
    cropped[-1, ::4] = 0
    (view,) = stimuli.show([london[0].face(cropped, points)])
    x, y = view.landmarks[119].astype(int)
    assert np.abs(np.diff(view.image[y - 18, x - 15 : x + 15].astype(int), axis=0)).max() < 6


def test_a_face_that_is_largely_missing_is_refused(london, pairs):
    image, points = read(pairs[0])
    with pytest.raises(ValueError, match="outside the picture"):
        london[0].face(image[: int(points[55, 1])], points)


def test_a_stimulus_read_back_is_the_same_face_on_any_background(london):
    space, (face, *_), _ = london
    for background in ("black", "white"):
        (view,) = stimuli.show([face], stimuli.Presentation(background))
        assert stimuli.distances([face, space.face(view.image, view.landmarks)])[0, 1] < 25


@pytest.mark.parametrize("unit", [1, 0.001, 0.1, 1 / 25.4], ids=["mm", "m", "cm", "inches"])
def test_meshes_keep_their_true_sizes(meshes, head, unit):
    shapes = head.decode(head.sample(2, 1)) * np.array([0.7, 1.25])[:, None, None]
    continuum = stimuli.morph(*(meshes.face(unit * shape) for shape in shapes), 3)
    small, middle, large = (size_of(meshes.vertices(face)) for face in continuum)
    assert_allclose([small, large], [size_of(shape) for shape in shapes], rtol=1e-4)
    assert middle == pytest.approx((small + large) / 2, rel=0.02)
    (view,) = stimuli.show(continuum[2:], stimuli.Presentation(size=64))
    assert not view.mask[[0, -1]].any()


def test_a_mesh_out_of_correspondence_is_refused_and_a_rough_one_is_not(meshes, head, rng):
    shape = head.decode(head.sample(1, 2)[0])
    for wrong in (rng.permutation(shape), shape * [-1, 1, 1]):
        with pytest.raises(ValueError, match="not in correspondence"):
            meshes.face(wrong)
    assert meshes.face(shape + rng.normal(0, 1, shape.shape)).distinctiveness < 1.5


@pytest.mark.parametrize("mistake", ["a smaller copy", "turned", "hidden points", "one row out"])
def test_landmarks_that_are_a_mistake_are_refused_unless_the_user_insists(london, pairs, mistake):
    image, points = read(pairs[0])
    image, points = {
        "a smaller copy": (image, points / 2),
        "turned": (np.rot90(image), points),
        "hidden points": (image, points * (np.arange(len(points)) != 109)[:, None]),
        "one row out": (image, np.roll(points, 1, axis=0)),
    }[mistake]
    with pytest.raises(ValueError, match="check=False"):
        london[0].face(image, points)
    assert np.isfinite(london[0].face(image, points, check=False).distinctiveness)


def test_far_fetched_stimuli_are_no_mistakes(london):
    space, seen, _ = london
    made = [*map(stimuli.antiface, seen[:4]), *stimuli.caricatures(seen[0], [0, 2])]
    for view in stimuli.show(made):
        assert space.face(view.image, view.landmarks).distinctiveness < 2.5


def test_a_face_that_was_corrected_in_another_format_is_read_if_its_scheme_is_the_same(tmp_path, rng):
    for name in "abcde":
        (tmp_path / f"{name}.jpg").touch()
    for name, count in {
        "a.pts": 9,
        "b.pts": 9,
        "c.pts": 9,
        "d.pts": 9,
        "b.tem": 9,
        "c.tem": 7,
        "e.tem": 9,
    }.items():
        ff.write_landmarks(tmp_path / name, rng.uniform(0, 99, (count, 2)))
    assert [file.name for _, file in find_photographs(tmp_path)] == [
        "a.pts",
        "b.tem",
        "c.pts",
        "d.pts",
        "e.tem",
    ]
    assert find_photographs(tmp_path, ".pts")[1][1].name == "b.pts"


def test_a_sets_previews_are_not_read_as_faces(photos, faces, tmp_path):
    stimuli.write(stimuli.morph(*faces[:2], 2), tmp_path / "set")
    assert [face.name for face in photos.faces(tmp_path / "set", check=False)] == ["morph_01", "morph_02"]
