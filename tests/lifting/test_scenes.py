"""Heads in real scenes and in company."""

import numpy as np
import pytest
import skimage
from scipy import ndimage

import facefold as ff
from facefold.cli import main
from facefold.detection import people, to_ibug
from facefold.detection.weights import in_wheel
from facefold.geometry.alignment import fit_similarity
from facefold.io.manifest import read_manifest
from facefold.synthesis.lifting import matting
from facefold.warping.filters import read_maps
from facefold.warping.regions import pixel_grid


@pytest.fixture(scope="module")
def portraits(data):
    fronts = [each for each in read_manifest(data / "london" / "test.csv") if each.yaw == 0]
    return [(ff.read_image(each.image), ff.read_landmarks(each.landmarks)) for each in fronts[:4]]


def pasted(image, scene):
    """The person in a studio portrait, in front of another picture."""
    is_pale = (np.ptp(image, axis=2) < 14) & (image.min(axis=2) > 135)
    is_person = ndimage.binary_erosion(ndimage.binary_fill_holes(~is_pale), iterations=2)
    return np.where(is_person[..., None], image, scene)


def outline_error(image, points, scene):
    """The share of the head that is lost or gained by putting it in a scene."""
    scene = skimage.img_as_ubyte(skimage.transform.resize(scene, image.shape))
    true, found = (ff.turn(each, points, 0, region="head")[0].mask for each in (image, pasted(image, scene)))
    return (true ^ found).sum() / true.sum()


@pytest.mark.skipif(not in_wheel(), reason="only MediaPipe's wheel has the segmenter")
def test_the_segmenter_tells_a_head_from_a_busy_scene(portraits, monkeypatch):
    garage = skimage.data.stereo_motorcycle()[0]
    with_it = np.mean([outline_error(*each, garage) for each in portraits])
    monkeypatch.setattr(people, "in_wheel", lambda: False)
    without = np.mean([outline_error(*each, garage) for each in portraits])
    assert with_it < 0.8 * without


def test_colour_alone_tells_a_head_from_a_scene_when_the_segmenter_cannot_start(portraits, monkeypatch):
    def lacks_opengl(*_):
        raise ImportError("libGL.so.1")

    monkeypatch.setattr(people, "infer", lacks_opengl)
    assert outline_error(*portraits[0], skimage.data.rocket()) < 0.15


def test_neither_a_plain_backdrop_nor_a_whole_picture_needs_the_segmenter(portraits, monkeypatch):
    monkeypatch.delattr(people, "infer")
    image, points = portraits[0]
    assert ff.turn(image, points, 20, region="head")[0].mask.any()
    assert ff.turn(pasted(image, image[::-1]), points, 20)[0].mask.any()


@pytest.fixture(scope="module")
def pair(portraits):
    """Two people cheek to cheek, their landmarks, and the window of the second's near eye."""
    (first, points), (second, others) = portraits[:2]
    shift = int(points[:, 0].max() - others[:, 0].min()) + 5
    picture, others = np.pad(second, [(0, 0), (shift, 0), (0, 0)], "edge"), others + np.array([shift, 0])
    edge = int(points[:, 0].max())
    picture[:, :edge] = first[:, :edge]
    (left, top), (right, bottom) = np.quantile(to_ibug(others)[36:42], [0, 1], axis=0).astype(int)
    return picture, points, others, np.s_[top - 20 : bottom + 20, left - 5 : right]


def test_a_neighbour_keeps_still(pair):
    picture, points, others, eye = pair
    for options in {"landmarks": points, "others": [points, others]}, {"face": 0}:
        (view,) = ff.turn(picture, to=25, **options)
        assert (view.image[eye] == picture[eye]).all()
    assert (ff.turn(picture, points, 25)[0].image[eye] != picture[eye]).any()


def test_the_command_keeps_a_neighbour_still(pair, tmp_path):
    picture, *_, eye = pair
    ff.write_image(path := tmp_path / "pair.png", picture)
    assert main(["turn", str(path), "--face", "all", "--to", "25", "--out", str(tmp_path)]) == 0
    (first,) = tmp_path.glob("pair_face0*.png")
    assert (ff.read_image(first)[eye] == picture[eye]).all()


def test_others_are_checked(pair):
    picture, points, others, _ = pair
    with pytest.raises(ValueError, match=r"others\[0\] has 5 points"):
        ff.turn(picture, points, others=[others[:5]])
    with pytest.raises(ValueError, match="others must be a list"):
        ff.turn(picture, points, others="pair.pts")


@pytest.mark.skipif(not in_wheel(), reason="only MediaPipe's wheel has the segmenter")
def test_big_dark_hair_in_a_dark_scene_is_not_reconstructed_as_bald(data):
    path = data / "london/neutral_front/123_03.jpg"
    image = ff.read_image(path)
    scene = skimage.img_as_ubyte(skimage.transform.resize(skimage.data.coffee(), image.shape))
    mesh = ff.reconstruct(pasted(image, scene), path.with_suffix(".pts"), size=128).mesh
    look = {"texture": mesh.texture, "uv": mesh.uv, "uv_triangles": mesh.uv_triangles, "light": None}
    front = ff.render(mesh.vertices, mesh.triangles, (64, 64), dtype=np.uint8, **look)
    assert front.image[front.mask][:100].mean() < 80


def test_a_frontalised_head_has_nearly_the_outline_of_the_true_one(data):
    samples = {(each.subject, each.yaw): each for each in read_manifest(data / "london" / "test.csv")}
    errors = []
    for subject in sorted({subject for subject, _ in samples}):
        true, found = (
            ff.turn(each.image, each.landmarks, 0, region="head")[0]
            for each in (samples[subject, 0], samples[subject, 45])
        )
        above_mouth = pixel_grid((true.landmarks[57, 1], true.mask.shape[1]))
        places = fit_similarity(true.landmarks[17:], found.landmarks[17:])(above_mouth.reshape(-1, 2))
        inside = true.mask[: len(above_mouth)].ravel()
        errors.append((inside ^ (read_maps(found.mask, places) > 0.5)).sum() / inside.sum())
    assert np.median(errors) < 0.13


def test_others_who_cannot_be_placed_are_passed_over(pair):
    picture, points, others, _ = pair
    (view,) = ff.turn(picture, points, 20, others=[np.full((68, 2), np.nan), others / 100])
    assert (view.image == ff.turn(picture, points, 20)[0].image).all()


def test_a_segmenter_that_misses_the_face_is_not_heard(portraits, monkeypatch):
    image, points = portraits[0]
    masks = []
    for answer in None, np.zeros:
        monkeypatch.setattr(
            matting, "find_people", lambda colors, make=answer: make and make(colors.shape[:2])
        )
        masks.append(ff.turn(pasted(image, image[::-1]), points, 0, region="head")[0].mask)
    assert (masks[0] == masks[1]).all()


def test_a_highlight_of_the_backdrops_colour_is_no_hole():
    radii = np.linalg.norm(pixel_grid((80, 80)) - 40, axis=2)
    colors = np.dstack([np.where((radii > 4) & (radii < 25), 0.2, 0.9)] * 3).astype(np.float32)
    chance = matting.segment(colors, np.minimum((25 - radii) / 3, 3), None)
    assert chance[radii < 23].min() > 0.9
    assert chance[radii > 28].max() < 0.1


def test_a_backdrop_that_is_brightest_by_the_head_is_not_taken_for_it():
    radii = np.linalg.norm(pixel_grid((80, 80)) - 40, axis=2)
    colors = np.dstack([np.select([radii < 15, radii < 22], [0.2, 1], 0.9)] * 3).astype(np.float32)
    chance = matting.segment(colors, (20 - radii) / 8, None)
    assert chance[radii < 13].min() > 0.9
    assert chance[radii > 17].max() < 0.5
