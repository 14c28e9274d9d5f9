"""Fits to the detector's points, and tracking. The photographs' people had no part in the calibration."""

import csv
import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import ExifTags, Image
from threadpoolctl import threadpool_limits

import facefold as ff
from facefold import cli
from facefold.detection import ibug, to_ibug
from facefold.geometry.camera import view_rotation
from facefold.io.manifest import read_manifest
from facefold.io.reading import FileWarning
from facefold.io.video import _on_one_clock, read_frames
from facefold.shape.outline import landmarks_in_view
from facefold.targets import Landmarks, check_gradient
from facefold.targets.landmarks.calibration import is_from_mesh

SMILES = [45, 46]


def points_of(data, manifest):
    people = {sample.subject for sample in read_manifest(data / "london/test.csv")}
    samples = [s for s in read_manifest(data / "london" / manifest) if s.subject in people]
    return {
        yaw: np.array([ff.read_landmarks(s.landmarks) for s in samples if s.yaw == yaw])
        for yaw in (0, -45, 45)
    }


@pytest.fixture(scope="module")
def neutral(data):
    return points_of(data, "test.csv")


@pytest.fixture(scope="module")
def smiling(data):
    return points_of(data, "smiling.csv")


def seen(model, angles, expression=None, identity=None):
    shape = model.decode(np.zeros(model.n_components) if identity is None else identity, expression)
    rotation = view_rotation(*angles)
    return 20 * (landmarks_in_view(model, shape, rotation).locate(shape) @ rotation.T)[:, :2] + 300


def test_a_fit_with_the_embedded_head_depends_on_no_thread_count(smiling):
    found = []
    for count in (1, 3):
        with threadpool_limits(count):
            uncached = ff.datasets.synthetic_head.__wrapped__()
            found.append(ff.fit(uncached, Landmarks(smiling[0][0])).vertices)
    np.testing.assert_array_equal(*found)


@pytest.mark.parametrize("reduce", [np.asarray, lambda points: points[:468], to_ibug])
def test_people_get_their_own_faces_and_expressions(ict, neutral, smiling, reduce):
    front, side, smiles = (
        [ff.fit(ict, Landmarks(reduce(points))) for points in views]
        for views in (neutral[0], neutral[45], smiling[0])
    )
    assert all(fit.converged for fit in front + side + smiles)
    faces, turned = (np.array([fit.coefficients for fit in fits]) for fits in (front, side))
    assert np.linalg.norm(faces.mean(axis=0)) < 0.45 * np.linalg.norm(faces, axis=1).mean()
    gaps = np.linalg.norm(faces[:, None] - turned, axis=2)
    assert gaps.diagonal().mean() < 0.8 * gaps.mean()
    gaps = np.linalg.norm(faces[:, None] - [fit.coefficients for fit in smiles], axis=2)
    assert gaps.diagonal().mean() < 0.55 * gaps.mean()
    assert np.mean([fit.expression.sum() for fit in front]) < 0.25
    assert np.mean([fit.expression[SMILES] for fit in smiles]) > 0.4
    assert 30 < np.mean([fit.angles[0] for fit in side]) < 45
    far_side = [ff.fit(ict, Landmarks(reduce(points))).expression[SMILES[0]] for points in smiling[45]]
    assert np.mean(far_side) > 0.15


def test_the_fit_does_not_depend_on_the_pictures_size_or_turn(ict, neutral):
    points = neutral[-45][0]
    turn = view_rotation(roll=100)[:2, :2] * [1, -1]
    first, second = (ff.fit(ict, Landmarks(each)) for each in (points, 7 * points @ turn.T + 900))
    assert_allclose(second.coefficients, first.coefficients, atol=0.05)
    assert_allclose(second.angles - first.angles, [0, 0, 100], atol=0.3)


@pytest.mark.core
@pytest.mark.parametrize("camera", [None, ff.Camera(900, (300, 350))])
def test_the_gradient_is_right(head, neutral, camera):
    assert check_gradient(head, Landmarks(neutral[45][0], camera=camera)) < 1e-2


def test_missing_and_stray_points_change_little(ict, neutral):
    points = neutral[0][1].copy()
    expected = ff.fit(ict, Landmarks(points))
    points[::10], points[13] = np.nan, points[13] + 150
    result = ff.fit(ict, Landmarks(points))
    assert np.linalg.norm(result.coefficients - expected.coefficients) < 0.35 * np.linalg.norm(
        expected.coefficients
    )
    assert np.isnan(result.distances[[0, 470]]).all()
    assert result.distances[13] > 150


def test_the_detectors_68_are_told_from_others(ict, head, neutral, smiling, rng):
    assert all(
        is_from_mesh(to_ibug(each)) for views in (*neutral.values(), *smiling.values()) for each in views
    )
    for model, yaw in itertools.product((ict, head), (-60, -30, 0, 15, 45)):
        assert not any(is_from_mesh(seen(model, (yaw, 5, 0), identity=face)) for face in model.sample(5, rng))


@pytest.mark.parametrize("scheme", ["flame", "basel"])
def test_a_model_with_some_of_the_68_takes_them_all(ict, neutral, scheme, tmp_path):
    names = ["left.ear.helix.top", *sorted(ibug.BASEL_NAMES)] if scheme == "basel" else None
    numbers = [ibug.BASEL_NAMES.get(name, 16) for name in names] if names else list(range(17, 68))
    face = ict.crop(slice(9409)).replace(landmarks=ict.landmarks[numbers], landmark_names=names)
    ff.export_statismo(face, tmp_path / "model.h5")
    model = ff.load_model(tmp_path / "model.h5")
    result = ff.fit(model, Landmarks(seen(ict, (20, -10, 5))))
    assert_allclose(result.angles, (20, -10, 5), atol=0.5)
    assert np.isfinite(result.distances).sum() == (17 if names else 51)
    own, expected = (ff.fit(each, Landmarks(neutral[0][0])).coefficients for each in (model, ict))
    assert_allclose(own, expected, atol=0.05)


def test_a_model_that_is_no_upright_face_says_so(head, neutral):
    for model in (
        head.replace(landmarks=head.landmarks[:9]),
        head.replace(mean=head.mean[:, [0, 2, 1]] * [1, -1, 1]),
    ):
        with pytest.raises(ValueError, match="the detector's points need"):
            ff.fit(model, Landmarks(neutral[0][0]))


def test_a_target_in_space_has_no_angles(head):
    assert ff.fit(head, Landmarks(head.landmark_points.locate(head.mean))).angles is None


@pytest.mark.parametrize(
    ("tags", "length"),
    [
        ({"FocalLengthIn35mmFilm": 24}, 200),
        (
            {
                "FocalLength": 50,
                "FocalPlaneXResolution": 2540,
                "ExifImageWidth": 3000,
                "ExifImageHeight": 2000,
            },
            500,
        ),
        ({"FocalLengthIn35mmFilm": 24, "ExifImageWidth": 4000, "ExifImageHeight": 3000}, None),
        ({"FocalLengthIn35mmFilm": 0, "FocalLength": 4}, None),
        ({}, None),
    ],
)
def test_the_camera_is_read_from_exif(tags, length, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif[ExifTags.IFD.Exif] = {ExifTags.Base[name].value: value for name, value in tags.items()}
    Image.new("RGB", (300, 200)).save(tmp_path / "photo.jpg", exif=exif)
    camera = ff.read_camera(tmp_path / "photo.jpg")
    if length is None:
        assert camera is None
    else:
        assert (camera.focal_length, camera.principal_point) == (pytest.approx(length), (99.5, 149.5))


def test_exact_landmarks_are_tracked_and_lost_frames_are_not_invented(ict, rng):
    angles = np.sin(np.linspace(0, 6, 20)[:, None] * (1, 2, 3)) * (30, 15, 5)
    expressions = np.zeros((20, ict.n_expressions))
    expressions[:, 26] = np.linspace(0, 0.8, 20)
    face = ict.sample(1, rng)[0]
    frames = [seen(ict, *each, face) for each in zip(angles, expressions, strict=True)]
    frames[0], frames[7], frames[8] = None, np.full((68, 2), np.nan), np.zeros((68, 2))
    clip = ff.track(ict, iter(frames))
    assert np.flatnonzero(~clip.found).tolist() == [0, 7, 8]
    assert np.isnan(np.hstack([clip.angles, clip.positions, clip.expressions])[~clip.found]).all()
    assert_allclose(clip.angles[clip.found], angles[clip.found], atol=1.5)
    assert_allclose(clip.expressions[clip.found, 26], expressions[clip.found, 26], atol=0.1)
    assert_allclose(clip.vertices(12)[ict.landmarks[17:], :2], frames[12][17:], atol=2)


@pytest.mark.core
@pytest.mark.parametrize("camera", [None, ff.Camera(3000, (337, 337))])
def test_a_tracked_frame_is_as_it_would_be_alone(ict, neutral, smiling, camera):
    views = [neutral[0][2], neutral[45][2], smiling[0][2], neutral[-45][2]]
    frames = np.vstack([np.linspace(a, b, 8) for a, b in itertools.pairwise(views)])
    clip = ff.track(ict, frames, camera=camera, smooth=False)
    for number in (0, 7, 15, 23):
        alone = ff.fit(ict, Landmarks(frames[number], camera=camera))
        assert_allclose(clip.angles[number], alone.angles, atol=3)
        assert_allclose(clip.expressions[number, SMILES], alone.expression[SMILES], atol=0.2)


def test_a_jump_between_frames_is_not_taken_for_an_expression(ict, neutral):
    clips = (ff.track(ict, views) for views in zip(neutral[0], neutral[-45], neutral[0], strict=True))
    assert np.mean([clip.expressions.sum(axis=1) for clip in clips]) < 0.15


def test_a_clip_in_fractions_is_refused_though_its_turned_frames_could_be_a_square_pictures(ict, neutral):
    with pytest.raises(ValueError, match="fractions"):
        ff.track(ict, [neutral[yaw][0] / (900, 675) for yaw in (-45, 0, -45)])


def test_one_collapsed_frame_is_lost_but_a_focal_length_in_mm_is_refused(ict, neutral):
    frames = [neutral[0][0]] * 12
    frames[3] = frames[3] / (900, 675)
    assert np.flatnonzero(~ff.track(ict, frames).found).tolist() == [3]
    frames[3] = frames[0] / 5
    with pytest.raises(ValueError, match="not in mm"):
        ff.track(ict, frames, camera=ff.Camera(85, (337, 337)))


def test_a_smile_that_is_held_through_a_clip_is_the_photographs(ict, smiling):
    held = [ff.track(ict, [points] * 6).expressions[0, SMILES] for points in smiling[0]]
    alone = [ff.fit(ict, Landmarks(points)).expression[SMILES] for points in smiling[0]]
    assert np.mean(held) > 0.9 * np.mean(alone)


@pytest.mark.parametrize("blendshapes", [True, False])
def test_a_weight_of_two_counts_as_seeing_an_expression_twice(ict, smiling, blendshapes):
    model, target = ict.replace(blendshapes=blendshapes), Landmarks(smiling[0][0])
    twice, weighted = ff.fit(model, [target, target]), ff.fit(model, ff.targets.Combined([target], [2]))
    assert_allclose(weighted.expression, twice.expression, atol=0.02)


def test_the_embedded_head_tells_a_smile_from_a_neutral_face(head, neutral, smiling):
    resting, smiles = (
        [ff.fit(head, Landmarks(each)).expression for each in faces[0]] for faces in (neutral, smiling)
    )
    assert np.sum(resting, axis=1).mean() < 0.15
    assert np.mean(smiles, axis=0)[head.expression_names.index("smile")] > 0.3


def test_another_makers_landmarks_do_not_become_everyones_identity(ict, neutral, rng):
    places = ict.mean[ict.landmarks] + rng.normal(0, 0.12, (68, 3))
    nearest = np.linalg.norm(ict.mean[:6706] - places[:, None], axis=2).argmin(axis=1)
    other = ict.replace(landmarks=np.append(nearest[:60], ict.landmarks[60:]))
    ours, theirs = (
        [ff.fit(model, Landmarks(each)).coefficients for each in neutral[0]] for model in (ict, other)
    )
    assert np.linalg.norm(np.subtract(ours, theirs)) < 0.3 * np.linalg.norm(ours)


def test_a_still_head_is_steadied(ict, neutral, rng):
    frames = neutral[0][0] + rng.normal(0, 1, (40, 478, 2))
    rough, steady = (
        np.diff(ff.track(ict, frames, smooth=each).angles, axis=0).std() for each in (False, True)
    )
    assert steady < rough / 3


def test_a_clip_that_cannot_be_tracked_says_why(ict, neutral):
    for frames, message in (
        ([], "no face"),
        ([None], "no face"),
        ([neutral[0][0][:, ::-1]], "mirrored"),
        (3, "frames"),
    ):
        with pytest.raises(ValueError, match=message):
            ff.track(ict, frames)


def write_video(path, images, rotation=0, codec="mpeg4", mirrored=False, **options):
    av = pytest.importorskip("av")
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, 10, options={"qmax": "2", **options})
        stream.codec_context.height, stream.codec_context.width = images[0].shape[:2]
        stream.set_display_rotation(rotation, hflip=mirrored)
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        container.mux(stream.encode())


def test_the_command_writes_a_row_a_frame(head, tmp_path):
    pytest.importorskip("ai_edge_litert")
    yaws = [-20, -15, -10, 10, 15]
    images = [sample.image for sample in ff.datasets.render_pose_set(head, 1, 0, yaws, size=320)]
    write_video(tmp_path / "clip.mp4", [*images[:3], 0 * images[0], *images[3:]])
    assert cli.main(["track", str(tmp_path / "clip.mp4"), "--out", str(tmp_path / "out")]) == 0
    rows = list(csv.DictReader((tmp_path / "out/track.csv").read_text().splitlines()))
    assert [(row["time"], row["found"]) for row in rows[2:5]] == [("0.2", "1"), ("0.3", "0"), ("0.4", "1")]
    assert rows.pop(3)["yaw"] == ""
    assert_allclose([float(row["yaw"]) for row in rows], yaws, atol=4)
    with Image.open(tmp_path / "out/preview.gif") as preview:
        assert preview.n_frames == 6
    assert "synthetic" in (tmp_path / "out/track.json").read_text()


def test_a_focal_length_in_millimetres_is_refused(ict, neutral):
    points = neutral[0][0]
    with pytest.raises(ValueError, match="not in mm"):
        ff.fit(ict, ff.targets.Landmarks(points, camera=ff.Camera(85, (337, 337))))
    with pytest.raises(ValueError, match="not in mm"):
        ff.track(ict, [points] * 3, camera=ff.Camera(35, (337, 337)))
    assert ff.fit(ict, ff.targets.Landmarks(points, camera=ff.Camera(300, (337, 337)))).converged


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_a_phones_video_is_shown_as_a_player_shows_it(tmp_path, turns, mirrored):
    image = np.zeros((32, 64, 3), np.uint8)
    image[:16, 32:] = 255
    write_video(tmp_path / "clip.mp4", [image], 90 * turns, mirrored=mirrored)  # counter-clockwise
    ((_, shown),) = read_frames(tmp_path / "clip.mp4")
    assert_allclose(shown, np.rot90(image, turns)[:, :: -1 if mirrored else 1], atol=8)


@pytest.mark.parametrize(("name", "copies"), [("clip.avi", 1), ("clip.flv", 1), ("clip.ts", 2)])
def test_times_rise_evenly_from_zero(tmp_path, rng, name, copies):
    path, image = tmp_path / name, rng.integers(0, 256, (64, 64, 3), np.uint8)
    write_video(path, [np.roll(image, shift, axis=1) for shift in range(12)], codec="libx264", bf="2")
    path.write_bytes(path.read_bytes() * copies)  # recordings, joined
    assert_allclose([time for time, _ in read_frames(path)], np.arange(12 * copies) / 10, atol=1e-9)


@pytest.mark.parametrize(
    "names",
    [
        ["t0.0", "t0.04", "t0.2", "t1.0"],
        ["t0", "t0.25", "t0.5", "t0.75", "t1", "t1.25"],
        [f"t{count / 30}" for count in range(8)],
        ["take1.2", "take1.10", "take2.1"],
        [f"take{take}.{count}" for take in (1, 2) for count in (1, 3, 9, 11)],
        ["take1.0", "take1.2", "take1.10", "take1.100"],
        ["take1.09", "take1.11", "take1.100"],
    ],
)
def test_frames_named_by_time_or_by_count_keep_their_order(tmp_path, names):
    for level, name in enumerate(names):
        ff.write_image(tmp_path / f"{name}.png", np.full((2, 2), level, np.uint8))
    assert [picture.max() for _, picture in read_frames(tmp_path)] == list(range(len(names)))


def test_a_repeated_time_stamp_moves_no_other_frame():
    stamps = [5.0, 5.1, 5.1, 5.3]
    assert_allclose(
        [time for time, _ in _on_one_clock(zip(stamps, "abcd", strict=True), 0.1)],
        [0, 0.1, 0.1, 0.3],
        atol=1e-9,
    )


def packets_of(path):
    """Each packet's place, size, and whether it is a key frame."""
    with pytest.importorskip("av").open(path) as container:
        return [(each.pos, each.size, each.is_keyframe) for each in container.demux() if each.size]


def wipe(path, packet):
    content, (start, size, _) = bytearray(path.read_bytes()), packet
    content[start : start + size] = bytes(size)
    path.write_bytes(content)


def test_a_videos_damage_is_lost_up_to_its_next_key_frame(tmp_path, rng):
    path = tmp_path / "clip.mp4"
    image = rng.integers(0, 256, (64, 64, 3), np.uint8)
    write_video(path, [np.roll(image, shift, axis=1) for shift in range(30)])
    packets = packets_of(path)
    wipe(path, packets[4])
    with pytest.warns(FileWarning, match="from 0.40 to"):
        times, pictures = zip(*read_frames(path), strict=True)
    key = next(number for number in range(5, 30) if packets[number][2])
    assert_allclose(times, np.arange(30) / 10)
    assert [number for number, each in enumerate(pictures) if each is None] == list(range(4, key))


def test_damage_just_after_a_key_frame_is_lost_though_frames_come_out_late(tmp_path, rng):
    path = tmp_path / "clip.mp4"
    image = rng.integers(0, 256, (64, 64, 3), np.uint8)
    write_video(
        path,
        [np.roll(image, shift, axis=1) for shift in range(36)],
        bf="2",
        flags="+cgop",
        sc_threshold="1000000000",
    )
    packets = packets_of(path)
    keys = [number for number, packet in enumerate(packets) if packet[2]]
    wipe(path, packets[keys[1] + 1])
    with pytest.warns(FileWarning, match="damaged"):
        pictures = [picture for _, picture in read_frames(path)]
    assert len(pictures) == 36
    assert all(each is None for each in pictures[keys[1] + 1 : keys[2]])
    assert all(each is not None for each in pictures[keys[2] :])


def test_a_damaged_picture_costs_the_clip_one_row(head, tmp_path, capsys):
    pytest.importorskip("ai_edge_litert")
    for number, sample in enumerate(ff.datasets.render_pose_set(head, 1, 0, [0, 5, 10], size=320)):
        ff.write_image(tmp_path / f"{number}.png", sample.image)
    (tmp_path / "1.png").write_bytes(b"")
    assert cli.main(["track", str(tmp_path), "--out", str(tmp_path / "out")]) == 0
    rows = csv.DictReader((tmp_path / "out/track.csv").read_text().splitlines())
    assert [(row["file"], row["found"]) for row in rows] == [("0.png", "1"), ("1.png", "0"), ("2.png", "1")]
    assert capsys.readouterr().err.count("1.png") == 1


def test_what_is_no_video_is_refused(tmp_path):
    write_video(tmp_path / "clip.mp4", [np.zeros((32, 32, 3), np.uint8)])
    for text in ("not a video", "ffconcat version 1.0\nfile clip.mp4\n"):
        (tmp_path / "other.mp4").write_text(text)
        with pytest.raises(ValueError, match="cannot be read as a video"):
            list(read_frames(tmp_path / "other.mp4"))


def test_blendshapes_take_arkits_names(ict):
    names = ["browInnerUp_L", "browInnerUp_R", "eyeBlink_L", "jawOpen"]
    model = ict.replace(expressions=ict.expressions[[2, 3, 10, 26]], expression_names=names)
    shapes = ff.track(model, [seen(model, (0, 0, 0), [0, 0, 1, 0])]).blendshapes
    assert list(shapes) == ["browInnerUp", "eyeBlinkLeft", "jawOpen"]
    assert shapes["eyeBlinkLeft"][0] > 0.8
