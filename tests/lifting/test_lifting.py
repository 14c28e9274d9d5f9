from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import ndimage

import facefold as ff
from facefold.detection import ibug, to_ibug
from facefold.geometry.alignment import fit_similarity
from facefold.geometry.camera import view_angles, view_rotation
from facefold.io.manifest import read_manifest
from facefold.rendering import Light, frame
from facefold.shape.outline import landmarks_in_view
from facefold.synthesis.lifting import lighting
from facefold.synthesis.lifting.head import fit_head
from facefold.synthesis.lifting.relief import Relief
from facefold.synthesis.lifting.sheet import _antialias

SHAPE = (240, 220)
GREEN = (0, 255, 0)


def photograph(head, yaw, seed=0, expression=None, **options):
    """An evenly lit picture of a random person, and its landmarks."""
    rng = np.random.default_rng(seed)
    vertices = head.decode(head.sample(1, rng)[0], expression)
    pose = frame(head.mean, SHAPE, yaw)
    options = {"colors": head.colors, "background": GREEN, "light": None} | options
    marks = landmarks_in_view(head, vertices, pose.rotation)
    picture = ff.render(vertices, head.triangles, SHAPE, pose=pose, landmarks=marks, **options)
    return picture.image, picture.landmarks


@pytest.fixture(scope="module")
def photo(head):
    return photograph(head, 0)


@pytest.fixture(scope="module")
def london(data):
    return {(s.subject, s.yaw): s for s in read_manifest(data / "london" / "test.csv")}


def greenness(pixels):
    return pixels[..., 1].astype(int) - pixels[..., 0]


@pytest.mark.parametrize("model_name", ["head", "ict"])
@pytest.mark.parametrize("yaw", [0, -45])
def test_the_photographs_own_yaw_gives_it_back(london, request, model_name, yaw):
    model, sample = request.getfixturevalue(model_name), next(s for s in london.values() if s.yaw == yaw)
    image, mesh = ff.read_image(sample.image), ff.read_landmarks(sample.landmarks)
    points = to_ibug(mesh)
    (view,) = ff.turn(image, mesh, view_angles(fit_head(model, mesh).pose.rotation)[0], model)
    assert np.abs(view.image.astype(int) - image).max() <= 1
    assert view.mask.sum() > 0.7 * np.ptp(points, axis=0).prod()
    assert np.linalg.norm(view.landmarks - points, axis=1)[17:].mean() < 0.3


@pytest.mark.parametrize(("start", "end"), [(0, 40), (0, -60), (35, 0), (-35, 35)])
def test_a_turned_picture_matches_the_true_view(head, start, end):
    (view,) = ff.turn(*photograph(head, start), to=end, region="face")
    truth, points = photograph(head, end)
    motion = fit_similarity(points, view.landmarks)
    assert np.linalg.norm(motion(points) - view.landmarks, axis=1).mean() < 2
    aligned, inside = ff.warp(truth, points, view.landmarks, SHAPE, return_mask=True)
    compared = ndimage.binary_erosion(inside & view.mask, iterations=2)
    errors = np.abs(view.image[compared].astype(int) - aligned[compared])
    assert errors.mean() < 0.5 * np.abs(aligned[compared] - aligned[compared].mean(axis=0)).mean()


@pytest.mark.parametrize(("start", "end"), [(0, 30), (35, 0)])
@pytest.mark.parametrize("light", [Light((0, 0, 1)), Light((1, 0.5, 1.5))])
def test_the_light_stays_still_while_the_head_turns(head, monkeypatch, start, end, light):
    truth, points = photograph(head, end, light=light)

    def error():
        (view,) = ff.turn(*photograph(head, start, light=light), to=end)
        aligned, inside = ff.warp(truth, points, view.landmarks, SHAPE, return_mask=True)
        return np.abs(view.image.astype(int) - aligned)[ndimage.binary_erosion(inside, iterations=4)].mean()

    relit = error()
    monkeypatch.setattr(lighting, "_STRENGTH", 0)
    assert relit < 0.85 * error()


def test_a_head_rolled_over_is_lit_on_its_other_cheek(head):
    image, points = photograph(head, 0, light=Light((1, 0, 1)))
    (view,) = ff.turn(image, points, to=0, roll=180)
    upright, inside = ff.warp(view.image, view.landmarks, points, SHAPE, return_mask=True)
    is_left = np.arange(SHAPE[1]) < points[30, 0]
    before, after = (
        each[inside & is_left].mean() / each[inside & ~is_left].mean() for each in (image, upright)
    )
    assert abs(np.log(after)) < 0.6 * abs(np.log(before))


@pytest.mark.parametrize("angles", [{"pitch": 15}, {"pitch": -15}, {"roll": 20}], ids=str)
def test_pitch_and_roll_match_the_true_view(head, photo, angles):
    (view,) = ff.turn(*photo, 20, **angles)
    pose = replace(frame(head.mean, SHAPE), rotation=view_rotation(20, view.pitch, view.roll))
    vertices = head.decode(head.sample(1, np.random.default_rng(0))[0])
    truth = pose(landmarks_in_view(head, vertices, pose.rotation).locate(vertices))[17:, :2]
    offsets = view.landmarks[17:] - truth
    assert all(getattr(view, name) == angle for name, angle in angles.items())
    assert np.linalg.norm(offsets - offsets.mean(axis=0), axis=1).mean() < 2
    x, y = np.rint(view.landmarks[[51, 57]].mean(axis=0)).astype(int)
    lips, cheek = view.image[y - 2 : y + 3, x].mean(axis=0), photo[0][int(photo[1][30, 1]), 80]
    assert lips[1] < 0.9 * cheek[1]


def test_the_scene_stays_still_and_the_head_is_parted_from_it(photo):
    image, points = photo
    is_scene = (image == GREEN).all(axis=2)
    striped = image.copy()
    striped[is_scene & (np.arange(SHAPE[1]) % 8 < 4)] = (0, 0, 255)
    (view,), (alone,) = ff.turn(striped, points, 25), ff.turn(striped, points, 0, region="head")
    is_clear = ndimage.distance_transform_edt(is_scene & ~view.mask) > 12
    assert is_clear.mean() > 0.25
    np.testing.assert_array_equal(view.image[is_clear], striped[is_clear])
    above_chin = slice(int(points[ibug.CHIN, 1]))
    assert not (alone.mask & ndimage.binary_erosion(is_scene)).any()
    assert alone.mask[above_chin].sum() > 0.85 * (~is_scene[above_chin]).sum()


def test_a_cut_out_face_turns_without_a_halo(photo):
    (stimulus,) = ff.turn(*photo, 0, region="face")
    (view,) = ff.turn(stimulus.image, stimulus.landmarks, 25, region="head", background=(255, 0, 0))
    assert (greenness(view.image) > 60).sum() < 0.002 * view.mask.sum()


def test_teeth_keep_their_look_on_a_model_that_has_its_own(data, ict):
    sample = next(
        s for s in read_manifest(data / "london" / "smiling.csv") if (s.subject, s.yaw) == ("096", 0)
    )
    image, points = ff.read_image(sample.image), to_ibug(ff.read_landmarks(sample.landmarks))
    (view,) = ff.turn(image, sample.landmarks, 25, ict)
    back, mouth = ff.warp(view.image, view.landmarks[60:], points[60:], image.shape[:2], return_mask=True)
    assert np.corrcoef(back[mouth, 1], image[mouth, 1])[0, 1] > 0.8


def test_real_people_stay_themselves(london):
    people = sorted({subject for subject, _ in london})[:8]

    def read(subject, yaw):
        sample = london[subject, yaw]
        return ff.read_image(sample.image), to_ibug(ff.read_landmarks(sample.landmarks))

    def detail(image, points):
        grey = ff.warp(image.mean(axis=2), points, reference, (96, 96), border="edge")
        band = ndimage.gaussian_filter(grey, 1) - ndimage.gaussian_filter(grey, 4)
        return band[core]

    real = [read(subject, 45) for subject in people]
    reference = np.mean([points - points.min(axis=0) for _, points in real], axis=0)
    reference *= 95 / reference.max()
    core = ndimage.binary_erosion(ff.PiecewiseAffine(reference, (96, 96)).mask, iterations=6)
    views = [ff.turn(*read(subject, 0), to=40)[0] for subject in people]
    made = np.array([detail(view.image, view.landmarks) for view in views])
    seen = np.array([detail(*pair) for pair in real])
    likeness = np.corrcoef(made - made.mean(axis=0), seen - seen.mean(axis=0))[: len(people), len(people) :]
    assert (likeness.argmax(axis=1) == np.arange(len(people))).mean() >= 0.75


@pytest.mark.parametrize("start", [0, 30, -45])
def test_no_background_reaches_the_face_though_the_landmarks_stray_on_to_it(head, start):
    image, points = photograph(head, start, seed=1)
    points[ibug.JAW] += 0.03 * (points[ibug.JAW] - points[30])
    for view in ff.turn(image, points, [-90, -40, 15, 60], region="face"):
        assert greenness(view.image[view.mask]).max() < 8


def test_the_mask_is_one_smooth_piece(photo):
    for view in ff.turn(*photo, to=[-70, 0, 30], region="face"):
        assert ndimage.label(view.mask)[1] == ndimage.label(~view.mask)[1] == 1
        rounded = ndimage.gaussian_filter(view.mask.astype(float), 2) > 0.5
        assert (rounded != view.mask).sum() < 0.01 * view.mask.sum()


def test_nothing_is_drawn_apart_from_the_face(photo):
    for view in ff.turn(*photo, to=[-90, 90], region="face"):
        assert ndimage.label((view.image != GREEN).any(axis=2), np.ones((3, 3)))[1] == 1


def test_a_mark_stays_on_its_own_cheek(head):
    colors = head.colors.copy()
    colors[np.linalg.norm(head.mean[:, :2] - (38, -35), axis=1) < 5] = (0, 0, 1)
    towards, away = ff.turn(*photograph(head, 0, colors=colors), to=[-30, 30])
    for view in (towards, away):
        _, columns = np.nonzero(view.image[..., 2] > 200 + view.image[..., 0].astype(int))
        assert len(columns) > 5
        assert columns.min() > view.landmarks[33, 0]


def test_the_mirrored_side_leaves_no_seam_under_side_light(head):
    light = ff.rendering.Light((1, 0, 1), specular=0)
    for start in (15, 35):
        (view,) = ff.turn(*photograph(head, start, colors=(0.8, 0.6, 0.5), light=light), to=0)
        x, y = np.rint(view.landmarks[[19, 24]]).astype(int).T
        forehead = view.image[y.min() - 10, x[0] : x[1], 0].astype(int)
        assert np.abs(np.diff(forehead)).max() <= 6


@pytest.mark.parametrize("yaw", [-35, 35])
@pytest.mark.parametrize("place", [0.3, 0.7])
def test_a_sideways_glance_is_not_mirrored_into_a_squint(head, yaw, place):
    image, landmarks = photograph(head, yaw, colors=np.full_like(head.colors, 0.8))
    first, last = landmarks[ibug.EYES[yaw < 0]][[0, 3]]
    gaps = np.dstack(np.indices(SHAPE)[::-1]) - (first + place * (last - first))
    image[np.linalg.norm(gaps, axis=2) < np.linalg.norm(last - first) / 6] = 0
    (view,) = ff.turn(image, landmarks, to=[0], check=False)
    irises, count = ndimage.label(view.image[..., 1] < 60)
    assert count == 2
    found = np.sort([x for _, x in ndimage.center_of_mass(irises > 0, irises, [1, 2])])
    eyes = view.landmarks[[36, 39, 42, 45], 0].reshape(2, 2)
    assert np.abs(found - eyes.mean(axis=1)).max() < 0.12 * np.ptp(eyes[0])


def test_an_open_mouth_stays_open(head):
    expression = 0.8 * (np.array(head.expression_names) == "jaw_open")
    image, points = photograph(head, 0, expression=expression)
    (view,) = ff.turn(image, points, 30)
    gaps = [marks[66, 1] - marks[62, 1] for marks in (points, view.landmarks)]
    assert gaps[0] > 10
    assert gaps[1] == pytest.approx(gaps[0], abs=1)


@pytest.mark.parametrize(("dtype", "white"), [(np.uint16, 65535), (np.float32, 1), (np.float64, 1)])
@pytest.mark.parametrize("channels", [0, [0], [0, 1, 2], [0, 3], [0, 1, 2, 3]], ids=str)
def test_type_and_channels_are_kept(photo, dtype, white, channels):
    opaque = np.dstack([photo[0], np.full(SHAPE, 255, np.uint8)])
    image = (opaque[..., channels] / 255 * white).astype(dtype)
    image.flags.writeable = False
    (view,), (expected,) = ff.turn(image, photo[1], 30), ff.turn(opaque, photo[1], 30)
    assert (view.image.shape, view.image.dtype, view.yaw) == (image.shape, dtype, 30)
    assert 0 <= view.image.min() <= view.image.max() <= white
    assert np.abs(view.image / white - expected.image[..., channels] / 255).mean() < 0.004


def test_the_background_is_the_photographs_unless_given(photo):
    assert tuple(ff.turn(*photo, 30, region="head")[0].image[0, 0]) == GREEN
    assert tuple(ff.turn(*photo, 30, background=(1, 2, 3))[0].image[0, 0]) == (1, 2, 3)


def test_missing_landmarks_and_a_face_cut_by_the_frame_are_borne(photo):
    image, points = photo
    gappy = points.copy()
    gappy[[2, 20, 50]] = np.nan
    (view,), (whole,) = (
        ff.turn(image[:, :135], gappy, 20, region="face"),
        ff.turn(image, points, 20, region="face"),
    )
    assert np.abs(view.landmarks - whole.landmarks).max() < 3
    assert greenness(view.image[view.mask]).max() < 8


@pytest.mark.parametrize("to", [-40, 0, 20])
def test_what_is_transparent_is_filled_in(photo, to):
    image, points = photo
    holed = np.dstack([image, np.full(SHAPE, 255, np.uint8)])
    holed[int(points[30, 1]) : int(points[54, 1]), int(points[54, 0]) + 3 :] = 0
    view, whole = (ff.turn(each, points, to, region="face")[0] for each in (holed, image))
    inside = ndimage.binary_erosion(view.mask, iterations=4)
    assert (view.image[view.mask, 3] == 255).all()
    assert (view.image[inside, 0] / whole.image[inside, 0].clip(1)).min() > 0.6
    holed[..., 3] = 0
    with pytest.raises(ValueError, match="transparent"):
        ff.turn(holed, points, to)


def test_a_cut_out_keeps_its_transparent_background(photo):
    image, points = photo
    is_figure = greenness(image) < 30
    cut_out = np.dstack([image, np.full(SHAPE, 255, np.uint8)]) * is_figure[..., None]
    same, turned = ff.turn(cut_out, points, [0, 20])
    assert ((same.image[..., 3] > 127) != is_figure).sum() < 0.005 * is_figure.sum()
    assert (turned.image[..., 3] > 127).sum() == pytest.approx(is_figure.sum(), rel=0.1)


def test_landmarks_from_before_a_rotation_are_refused(london):
    sample = next(sample for sample in london.values() if sample.yaw == 0)
    image, points = np.rot90(ff.read_image(sample.image)), ff.read_landmarks(sample.landmarks)
    with pytest.raises(ValueError, match="before a rotation"):
        ff.turn(image, points, 20)
    assert ff.turn(image, points, 20, check=False)


def test_a_fit_that_did_not_converge_is_not_drawn(photo, monkeypatch):
    failed = SimpleNamespace(converged=False, reason="it ran out of iterations")
    monkeypatch.setattr("facefold.synthesis.lifting.head.fit", lambda *_, **__: failed)
    with pytest.raises(ValueError, match="ran out of iterations"):
        ff.turn(*photo)


def test_landmarks_are_detected_when_none_are_given(head):
    pytest.importorskip("mediapipe")
    photo = next(ff.datasets.render_pose_set(head, 1, 0, [0]))
    (found,), (given,) = ff.turn(photo.image, to=25), ff.turn(photo.image, photo.landmarks, 25)
    assert np.linalg.norm(found.landmarks - given.landmarks, axis=1).mean() < 4


def test_threads_agree(photo):
    with ThreadPoolExecutor(2) as threads:
        first, second = threads.map(lambda _: ff.turn(*photo, 30)[0].image, range(2))
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("image", lambda image: image * np.nan),
        ("image", lambda image: image.ravel()),
        ("landmarks", lambda points: points[:40]),
        ("landmarks", lambda points: points * np.nan),
        ("landmarks", lambda points: points / SHAPE),
        ("landmarks", lambda points: points * 10),
        ("landmarks", lambda points: points[:, ::-1]),
        ("landmarks", lambda points: np.random.default_rng(0).permutation(points)),
        ("to", lambda _: []),
        ("to", lambda _: [100]),
        ("model", lambda model: model.replace(triangles=None)),
        ("model", lambda model: model.replace(landmarks=model.landmarks[17:])),
        ("model", lambda model: model.replace(mean=-model.mean)),
        ("face", lambda _: 0),
        ("region", lambda _: "hair"),
        ("pitch", lambda _: 60),
        ("roll", lambda _: np.nan),
        ("background", lambda _: (1, 2)),
        ("background", lambda _: 256),
    ],
)
def test_bad_arguments_are_named(head, photo, name, spoil):
    arguments = {"image": photo[0], "landmarks": photo[1], "model": head}
    with pytest.raises(ValueError, match=name):
        ff.turn(**arguments | {name: spoil(arguments.get(name))})


def test_what_lies_beyond_the_frame_is_not_drawn_as_streaks(london):
    sample = next(sample for (_, yaw), sample in london.items() if yaw == 0)
    points = ff.read_landmarks(sample.landmarks)
    top = int(points[:, 1].min())
    (view,) = ff.turn(ff.read_image(sample.image)[top:], points - (0, top), to=[0], pitch=-30)
    left, right = view.landmarks[[17, 26], 0].astype(int)
    above = view.image[:8, left:right].mean(axis=(0, 2))
    assert above.min() > 5
    assert np.abs(np.diff(above, 2)).mean() < 0.7


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("yaw", [-45, 50])
def test_no_backdrop_is_left_under_a_frontalised_chin(head, yaw, seed):
    (view,) = ff.turn(*photograph(head, yaw, seed), to=[0])
    x, y = view.landmarks[ibug.CHIN].astype(int)
    assert greenness(view.image[y - 3 : y + 9, x - 8 : x + 9]).max() < 0


@pytest.mark.parametrize("yaw", [-45, 40])
def test_seen_from_the_side_the_ridge_of_the_nose_keeps_near_the_midline(head, yaw):
    fitted = fit_head(head, photograph(head, yaw)[1])
    relief = Relief(fitted)
    tip = relief.to_head(head.landmark_points.locate(fitted.vertices))[30] @ relief.rotation.T
    assert abs(relief.read(relief.points, tip[:2]) @ relief.rotation[:, 0]) < 7


def test_a_frontalised_jaw_is_no_wider_than_its_landmarks(london):
    beyond = []
    for sample in [each for each in london.values() if each.yaw == 45][:8]:
        (view,) = ff.turn(sample.image, sample.landmarks, 0, region="head")
        x, y = view.landmarks[11]  # on the far side, where the neck is not in the way
        beyond.append((np.flatnonzero(view.mask[round(y)]).max() - x) / np.ptp(view.landmarks[:, 0]))
    assert abs(np.mean(beyond)) < 0.015


@pytest.mark.parametrize("slope", [0.2, -0.7, 1.5, -6])
def test_a_smoothed_contour_gives_each_pixel_its_share(slope):
    y, x = np.mgrid[: 20 * 16, : 20 * 16] / 16 - 15 / 32
    exact = (y - 9.6 > slope * (x - 9.3)).reshape(20, 16, 20, 16).mean(axis=(1, 3))
    mask = exact > 0.5
    canvas, reach = mask[..., None].astype(float), 30 * np.array([[1, slope]])
    _antialias(canvas, mask, np.subtract((9.3, 9.6), reach), np.add((9.3, 9.6), reach))
    assert np.abs(canvas[..., 0] - exact)[1:-1, 1:-1].max() < 0.13
    assert (canvas[mask] == 1).all()
