"""Stimuli with their hair and scene, transforms, symmetry, crops and templates."""

import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter1d, gaussian_gradient_magnitude, maximum_filter, minimum_filter

import facefold as ff
from facefold import stimuli
from facefold.cli import main
from facefold.geometry.alignment import fit_similarity, reflected, symmetric_partners
from facefold.stimuli import Presentation
from facefold.stimuli.presentation import mean_luminance

WHOLE = Presentation(region="picture")


@pytest.fixture(scope="module")
def front(data):
    return data / "london/neutral_front"


@pytest.fixture(scope="module")
def people(london):
    return {face.name[:3]: face for face in london[1] + london[2]}


def read(front, name):
    return ff.read_image(front / f"{name}_03.jpg"), ff.read_landmarks(front / f"{name}_03.tem")


def color_at(view, point):
    x, y = np.rint(point).astype(int)
    return view.image[y - 5 : y + 5, x - 5 : x + 5].mean(axis=(0, 1))


def test_a_whole_picture_of_one_person_is_their_photograph(people, front):
    for name in ("001", "061", "092"):
        (view,) = stimuli.show([people[name]], WHOLE)
        assert np.abs(view.image.astype(int) - read(front, name)[0]).max() <= 1


@pytest.mark.parametrize("keep", ["first", "last"])
def test_a_kept_scene_stays_and_its_neck_follows_the_faces_tone(people, front, keep):
    ends = [people["129"], people["010"]][:: 1 if keep == "first" else -1]
    views = stimuli.show(stimuli.morph(*ends, 3, keep=keep), WHOLE)[:: 1 if keep == "first" else -1]
    image, points = read(front, "129")
    for view in views:
        assert np.abs(view.image[:, :30].astype(int) - image[:, :30]).max() <= 1
        assert color_at(view, points[146] - (20, 0)).max() < 70  # her black hair
    necks = [color_at(view, points[129] + (0, 70)).mean() for view in views]
    faces = [view.image[view.mask].mean() for view in views]
    assert faces[2] > faces[0] + 25
    assert_allclose(np.diff(necks), np.diff(faces), rtol=0.4)


def test_an_averages_hair_has_a_sharper_outline_than_a_blend_on_the_eyes(people):
    group = list(people.values())[:10]
    aligned = Presentation(region="picture", align="eyes", size=340)
    (average,) = stimuli.show([stimuli.average(group)], aligned)
    plain = np.mean([view.image for view in stimuli.show(group, aligned)], axis=0)
    crown = np.s_[: int(average.landmarks[:, 1].min()), 150:190, 1]
    edges = [
        gaussian_gradient_magnitude(image[crown] * 1.0, 2).max(axis=0) for image in (average.image, plain)
    ]
    assert edges[0].mean() > 1.5 * edges[1].mean()


def test_broad_and_narrow_shoulders_morph_to_one_outline(people):
    first, middle, last = stimuli.show(stimuli.morph(people["038"], people["001"], 3), WHOLE)

    def sharpness(view):
        x, y = view.landmarks.mean(axis=0).astype(int)
        shoulders = view.image[y + 100 :, np.r_[x - 220 : x - 160, x + 160 : x + 220], 2]
        return np.median(gaussian_filter1d(shoulders * 1.0, 3, axis=0, order=1).max(axis=0))

    # Two outlines would each have half the contrast.
    assert sharpness(middle) > 0.7 * (sharpness(first) + sharpness(last)) / 2


@pytest.mark.parametrize("light", [np.full((3, 3), 1 / 3), np.diag([1, 0.86, 0.74])], ids=["grey", "warm"])
def test_a_backdrop_that_could_be_skin_draws_out_no_head(london, people, front, light):
    image, points = read(front, "001")
    odd = london[0].face((image @ light).astype(np.uint8), points)
    first, middle, last = stimuli.show(stimuli.morph(odd, people["004"], 3), WHOLE)
    x, y = middle.landmarks.mean(axis=0).astype(int)
    beside = np.s_[y - 60 : y + 20, np.r_[x - 200 : x - 170, x + 170 : x + 200]]
    assert np.abs(middle.image[beside] - (first.image[beside] / 2 + last.image[beside] / 2)).mean() < 4


def test_a_door_of_the_skins_colour_draws_out_no_head(london, people, front):
    image, points = read(front, "002")
    is_backdrop = (np.ptp(image, axis=2) < 18) & (image.min(axis=2) > 150)
    door = np.where(abs(np.arange(675)[:, None] - 230) < 140, (200, 150, 115), (90, 120, 160))
    odd = london[0].face(np.where(is_backdrop[..., None], door, image).astype(np.uint8), points)
    (middle,) = stimuli.show(stimuli.morph(odd, people["004"], 3)[1:2], WHOLE)
    x, y = middle.landmarks.mean(axis=0).astype(int)
    assert middle.image[y - 100 : y + 20, x - 205 : x - 170, 2].std() < 4


def test_a_close_crop_of_a_head_keeps_its_hair(people):
    (whole,), (head,) = (
        stimuli.show([people["001"]], Presentation(region=region, margin=0.1, align="eyes"))
        for region in ("picture", "head")
    )
    is_hair = whole.image[:40].max(axis=2) < 70
    assert (head.image[:40].max(axis=2)[is_hair] < 90).mean() > 0.9


def exposed(london, front, gain):
    image, points = read(front, "011")
    return london[0].face((gain * image).clip(0, 255).astype(np.uint8), points, check=False)


def test_darkening_a_clipped_face_leaves_no_speckle(london, front):
    (view,) = stimuli.show([exposed(london, front, 1.6)], Presentation(luminance=0.25))
    assert mean_luminance(view.image, view.mask) == pytest.approx(0.25, abs=0.01)
    assert view.image[view.mask].max() < 200


def test_a_dark_photographs_caricature_is_not_blotched(london, front):
    face = exposed(london, front, 0.25)
    own, made = stimuli.show([face, *stimuli.caricatures(face, [1.6])])
    assert made.image[made.mask].std() < 1.15 * own.image[own.mask].std()


@pytest.mark.parametrize("lack", ["cropped", "transparent"])
def test_what_a_photograph_lacks_of_the_scene_is_neither_black_nor_streaked(london, front, lack):
    image, points = read(front, "002")
    image = np.dstack([image, np.full(image.shape[:2], 255, np.uint8)])
    image[::4, 120, :3], image[:, :120] = 0, 0
    face = (
        london[0].face(image[:, 120:], points - (120, 0))
        if lack == "cropped"
        else london[0].face(image, points)
    )
    (view,) = stimuli.show([face], Presentation(region="picture", align="eyes"))
    assert view.image[:, :60].min() > 120
    assert np.abs(np.diff(view.image[:, :60].astype(int), axis=0)).max() < 6


def test_hair_that_touches_the_top_of_a_photograph_leaves_no_streak(front):
    pairs = [(front / f"{name}_03.jpg", front / f"{name}_03.pts") for name in ("001", "002")]
    space = stimuli.PhotoSpace.train(pairs)
    _, middle, _ = stimuli.show(stimuli.morph(*(space.face(*pair) for pair in pairs), 3), WHOLE)
    assert np.abs(np.diff(middle.image[:10].astype(int), axis=1)).max() < 8


def test_where_one_photograph_of_a_morph_ends_the_other_keeps_to_its_share(people):
    views = stimuli.show(stimuli.morph(people["001"], people["042"], 5), WHOLE)
    chests = np.array([color_at(view, (340, len(view.image) - 30)).mean() for view in views[:2]])
    assert abs(chests[1] - chests[0]) < 255 / 8
    for view in views:  # The backdrop has no specks where its fill begins.
        assert np.abs(np.diff(view.image[:400, :60].astype(int), axis=0)).max() < 8


@pytest.mark.parametrize("part", ["both", "shape", "texture"])
def test_a_transform_by_the_whole_difference_from_oneself_gives_the_other(people, part):
    a, b = people["002"], people["092"]
    same, moved = stimuli.show(stimuli.transform(a, a, b, [0, 100], part=part))
    own, expected = stimuli.show([a, stimuli.morph(a, b, 2, part=part)[1]])
    assert_array_equal(same.image, own.image)
    assert_allclose(moved.landmarks, expected.landmarks, atol=0.5)
    assert np.abs(moved.image.astype(int) - expected.image)[expected.mask].mean() < 6


def test_opposite_transforms_are_equally_far_from_the_face(people):
    start, end = (stimuli.average(list(people.values())[part]) for part in (np.s_[:3], np.s_[30:33]))
    made = stimuli.transform(people["066"], start, end, [-30, 0, 30])
    less, same, more = (view.landmarks for view in stimuli.show(made, Presentation(align="points")))
    assert np.abs(more - same).max() > 2
    assert np.abs((less + more) / 2 - same).mean() < 0.1
    in_own_shape = stimuli.show(stimuli.transform(people["066"], start, end, [-30, 0, 30], part="texture"))
    less, same, more = (view.image[view.mask].astype(int) for view in in_own_shape)
    assert np.abs((less + more) / 2 - same).mean() < 0.5 < 2 < np.abs(more - same).mean()


def test_a_mesh_is_transformed_too(meshes, head):
    shapes = head.decode(head.sample(3, 1))
    faces = [meshes.face(shape) for shape in shapes]
    own, start, end = map(meshes.vertices, faces)
    assert_allclose(meshes.vertices(stimuli.transform(*faces, 40)[0]), own + 0.4 * (end - start), atol=1e-3)


def test_a_symmetric_face_is_its_own_mirror_image(london, people):
    partners, _ = symmetric_partners(london[0].template)

    def asymmetry(view):
        mirror = reflected(view.landmarks)[partners]
        mirror = fit_similarity(mirror, view.landmarks)(mirror)
        flipped = ff.warp(view.image, view.landmarks[partners], view.landmarks, view.mask.shape)
        colors = np.abs(flipped.astype(int) - view.image)[view.mask]
        return np.linalg.norm(mirror - view.landmarks, axis=1).mean(), np.median(colors)

    own, half, none = map(asymmetry, stimuli.show(stimuli.symmetrize(people["140"], [0, 50, 100])))
    assert half[0] == pytest.approx(own[0] / 2, rel=0.1)
    assert none[0] < 0.05 * own[0]
    assert none[1] < 0.3 * own[1]


@pytest.mark.parametrize("region", ["face", "picture"])
def test_a_crop_has_its_margin_and_one_size(london, people, region):
    mean = stimuli.average(london[1][:6], linear=True)
    views = stimuli.show([mean, people["038"]], Presentation(region=region, margin=0.25, size=150))
    assert views[0].image.shape == views[1].image.shape
    low, high = views[0].landmarks.min(axis=0), views[0].landmarks.max(axis=0)
    assert_allclose([*low, *(views[0].mask.shape[::-1] - high)], 25, atol=4)


def test_whole_pictures_are_matched_in_luminance_and_may_be_grey(people, front):
    views = stimuli.show([people["002"], people["066"]], Presentation(region="picture", luminance=0.25))
    assert_allclose([mean_luminance(view.image, view.mask) for view in views], 0.25, rtol=0.03)
    grey = [(image[..., 1], points) for image, points in (read(front, name) for name in ("001", "004"))]
    space = stimuli.PhotoSpace.train(grey)
    first, middle, _ = stimuli.show(
        stimuli.morph(*(space.face(*pair) for pair in grey), 3, keep="first"), WHOLE
    )
    assert np.abs(first.image.astype(int) - grey[0][0]).max() <= 1
    assert middle.image.shape == (675, 675)


def test_a_stimulus_of_templates_has_a_template_with_all_points_and_curves(people, front, tmp_path):
    stimuli.write(stimuli.morph(people["001"], people["004"], 3), tmp_path, Presentation(align="none"))
    assert_allclose(ff.read_landmarks(tmp_path / "morph_01.tem"), read(front, "001")[1], atol=1e-6)
    middle = (read(front, "001")[1] + read(front, "004")[1]) / 2
    assert np.abs(ff.read_landmarks(tmp_path / "morph_02.tem") - middle).mean() < 3
    written, given = (
        file.read_text().splitlines() for file in (tmp_path / "morph_02.tem", front / "001_03.tem")
    )
    assert written[190:] == given[190:]


def test_a_template_that_is_corrected_keeps_its_curves(front, tmp_path):
    file = shutil.copy(front / "001_03.tem", tmp_path / "a.tem")
    ff.write_landmarks(file, ff.read_landmarks(file) + 1)
    assert file.read_text().splitlines()[190:] == (front / "001_03.tem").read_text().splitlines()[190:]
    with pytest.raises(ValueError, match="curves are for 189 points, not 68"):
        ff.write_landmarks(tmp_path / "b.tem", np.ones((68, 2)), curves_from=file)


def test_written_averages_are_the_prototypes_of_a_transform(sample_files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(sample_files / "photos", "photos")
    shutil.copy(sample_files / "people.csv", ".")
    for words in (
        "train photos",
        "stimuli average --model model.ffm photos --table people.csv --by gender --region picture --out m",
        "stimuli transform --model model.ffm photos/ana.jpg --from m/female_01.png --to m/male_02.png "
        "--percent -50 50 --region picture --out out",
    ):
        assert main(words.split()) == 0
    less, more = (ff.read_landmarks(f"out/transform_0{number}.pts") for number in (1, 2))
    assert (
        np.abs((less + more) / 2 - ff.read_landmarks("photos/ana.pts")).mean()
        < 0.1
        < np.abs(more - less).mean()
    )


@pytest.mark.parametrize("name", ["129", "042"])
def test_a_head_has_its_hair_and_neck_and_none_of_its_backdrop(people, front, name):
    (view,) = stimuli.show([people[name]], Presentation("black", align="none", region="head"))
    image, points = read(front, name)
    for x, y in np.rint([points[139] - (0, 12), points[129] + (0, 20)]).astype(int):
        assert_allclose(view.image[y, x], image[y, x], atol=2)
    is_backdrop = minimum_filter(image.min(axis=2), 5) > 170
    assert np.quantile(view.image[:450][is_backdrop[:450]], 0.995) < 25


def test_a_photograph_turns_without_a_halo(faces):
    ahead, turned = (stimuli.show(faces[:1], Presentation("white", yaw=yaw))[0] for yaw in (0, 25))
    assert turned.landmarks[30, 0] > ahead.landmarks[30, 0] + 0.05 * np.ptp(ahead.landmarks[:, 0])
    # On black, anything lighter than the face round its edge would be a halo of the photograph's backdrop.
    (dark,) = stimuli.show(faces[:1], Presentation("black", yaw=25))
    assert dark.image[~dark.mask].max() <= dark.image[dark.mask].max()
    assert not dark.image[~maximum_filter(dark.mask, len(dark.mask) // 4)].any()
    assert turned.image[turned.mask].mean() == pytest.approx(dark.image[dark.mask].mean(), rel=0.05)


def test_a_face_is_never_drawn_from_another_photograph_at_its_path(london, front, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    image, points = read(front, "001")
    shutil.copy(front / "001_03.jpg", "upload.jpg")
    face = london[0].face("upload.jpg", points)
    monkeypatch.chdir(front)
    assert np.abs(stimuli.show([face], WHOLE)[0].image.astype(int) - image).max() <= 1
    shutil.copy(front / "002_03.jpg", tmp_path / "upload.jpg")
    with pytest.raises(ValueError, match="has changed since its face was made"):
        stimuli.show([face], WHOLE)


def test_a_highlight_on_a_kept_forehead_is_not_kept_as_a_fringe(people):
    last = stimuli.morph(people["042"], people["002"], 2, keep="first")[-1]
    (view,) = stimuli.show([last], WHOLE)
    left, right = view.landmarks[:2]  # the pupils
    x, y = np.rint((left + right) / 2 - (0, 0.6 * (right - left)[0])).astype(int)
    red, _, blue = np.moveaxis(
        gaussian_filter1d(view.image[y - 15 : y + 15, x - 20 : x + 30] * 1.0, 2, 1), 2, 0
    )
    assert (red - blue).min() > 0.6 * np.median(red - blue)
