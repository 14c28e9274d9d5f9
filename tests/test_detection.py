import multiprocessing
import re
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from importlib.util import find_spec

import numpy as np
import pytest
from PIL import Image

import facefold as ff
from facefold import cli
from facefold.detection import (
    detect,
    find_faces,
    find_landmarks,
    ibug,
    process,
    search,
    to_ibug,
    weights,
)
from facefold.detection.following import Follower
from facefold.detection.scheme import MESH_COUNTS
from facefold.io import downloads
from facefold.io.manifest import read_manifest


@pytest.fixture(params=["wheel", "task"])
def network(request, data, monkeypatch):
    """Each source of weights in turn."""
    if find_spec("mediapipe" if request.param == "wheel" else "ai_edge_litert") is None:
        pytest.skip("needs the detect extra")
    monkeypatch.setenv(
        weights.CHOICE, str(data / "detector" / weights.NAME) if request.param == "task" else ""
    )


needs_detector = pytest.mark.usefixtures("network")
# London's points were made with the wheel's network.
one_network = pytest.mark.parametrize("network", ["wheel"], indirect=True)


@pytest.fixture(scope="module")
def photos(head):
    return list(ff.datasets.render_pose_set(head, 3, 0, [0], size=384))


def distances(points, others):
    return np.linalg.norm(points - others, axis=1)


@needs_detector
@one_network
def test_it_agrees_with_londons_points(data):
    frontal = [sample for sample in read_manifest(data / "london" / "test.csv") if sample.yaw == 0]
    misses = np.array(
        [find_landmarks(ff.read_image(s.image)) - ff.read_landmarks(s.landmarks) for s in frontal]
    )
    assert np.abs(misses).mean() < 0.5
    # A slip in the pixel convention would show as half a pixel.
    assert np.abs(misses.mean(axis=(0, 1))).max() < 0.2


@needs_detector
def test_its_ibug_points_are_those_of_a_rendered_face(photos):
    for photo in photos:
        misses = distances(to_ibug(find_landmarks(photo.image)), photo.landmarks) / np.ptp(
            photo.landmarks[:, 0]
        )
        assert np.median(misses) < 0.02
        assert misses.max() < 0.1


@needs_detector
def test_every_image_type_gives_the_same_face(photos):
    image = photos[0].image
    expected = find_landmarks(image)
    for same in (image / 255, image.astype(np.uint16) * 257, np.dstack([image, image[..., 0]])):
        np.testing.assert_array_equal(find_landmarks(same), expected)
    assert distances(find_landmarks(image[..., 1]), expected).mean() < 2
    assert distances(find_landmarks(image.repeat(4, 0).repeat(4, 1)), 4 * expected + 1.5).mean() < 4


@needs_detector
@pytest.mark.parametrize("bits", [10, 12, 14])
def test_a_cameras_few_bits_in_sixteen_give_the_same_face(photos, bits):
    image = photos[0].image
    dim = image.astype(np.uint16) << (bits - 8)
    assert distances(find_landmarks(dim), find_landmarks(image)).mean() < 0.5


@needs_detector
def test_several_faces_need_a_choice(photos):
    group = np.hstack([photo.image for photo in photos])
    with pytest.raises(ValueError, match=r"3 faces; choose with face=, from: 0 at \("):
        find_landmarks(group)
    assert [int(find_landmarks(group, face)[:, 0].mean() // 384) for face in range(3)] == [0, 1, 2]
    with pytest.raises(ValueError, match="no face 3"):
        find_landmarks(group, face=3)


@needs_detector
def test_a_bystander_is_found_but_needs_no_choice(data):
    subject, other = (ff.read_image(data / f"london/neutral_front/{name}_03.jpg") for name in ("002", "004"))
    both = subject.copy()
    both[:169, :169] = other[::4, ::4]
    assert distances(find_landmarks(both), find_landmarks(subject)).mean() < 2
    assert len(find_faces(both)) == 2
    assert find_landmarks(both, face=0).max() < 169


@needs_detector
@pytest.mark.parametrize(("side", "counts"), [(290, False), (400, True)])
def test_in_a_wide_picture_a_face_counts_from_half_the_subjects_size(data, side, counts):
    subject, other = (Image.open(data / f"london/neutral_front/{name}_03.jpg") for name in ("002", "004"))
    wide = Image.new("RGB", (1200, 675), "white")
    wide.paste(subject, (525, 0))
    wide.paste(other.resize((side, side)), (60, 100))
    assert len(find_faces(np.array(wide))) == 2
    with pytest.raises(ValueError, match="2 faces") if counts else nullcontext():
        assert find_landmarks(np.array(wide))[:, 0].min() > 525


@needs_detector
def test_a_refusal_lists_the_numbers_that_choose_those_faces(data):
    first, second, far = (ff.read_image(data / f"london/neutral_front/00{n}_03.jpg") for n in (2, 4, 5))
    group = np.vstack([first[100:, 100:575], second[100:, 100:575]])
    group[:125, :100] = far[100:600:4, 140:540:4]
    with pytest.raises(ValueError, match="choose with face=") as refusal:
        find_landmarks(group)
    listed = re.findall(r"(\d) at \((\d+), (\d+)\)", str(refusal.value))
    assert len(listed) == 3
    for number, *centre in np.array(listed, int):
        assert find_landmarks(group, number).mean(axis=0) == pytest.approx(centre, abs=1)


@needs_detector
def test_a_small_face_is_found(photos):
    (points,) = find_faces(np.pad(photos[0].image, ((900, 300), (1200, 400), (0, 0)), mode="edge"))
    assert distances(points - (1200, 900), find_landmarks(photos[0].image)).mean() < 3


@needs_detector
@pytest.mark.parametrize("shape", [(200, 200, 3), (1, 1), (1, 32768, 4)])
def test_no_face_is_said_plainly_and_nothing_is_printed(shape, capfd):
    with pytest.raises(ValueError, match="no face was found"):
        find_landmarks(np.zeros(shape, np.uint8))
    assert capfd.readouterr() == ("", "")


@needs_detector
def test_threads_and_forked_children_get_their_own_answers(photos):
    images = [photo.image for photo in photos] * 2
    expected = [find_landmarks(image) for image in images]
    with ThreadPoolExecutor(3) as threads:
        np.testing.assert_array_equal(list(threads.map(find_landmarks, images)), expected)
    with multiprocessing.get_context("fork").Pool(1) as child:
        np.testing.assert_array_equal(child.apply_async(find_landmarks, images[:1]).get(60), expected[0])


def test_without_the_extra_the_message_says_what_to_install_or_supply(monkeypatch):
    monkeypatch.setitem(sys.modules, "mediapipe", None)
    monkeypatch.setitem(sys.modules, "ai_edge_litert", None)
    monkeypatch.delenv(weights.CHOICE, raising=False)
    monkeypatch.setattr(process, "_pools", {})
    with pytest.raises(ImportError, match=r"pip install .*detect.*supply the photograph's landmarks"):
        find_landmarks(np.zeros((8, 8), np.uint8))


@needs_detector
def test_a_plain_portrait_needs_each_network_once(data, monkeypatch):
    asked = []
    monkeypatch.setattr(search, "infer", lambda *request: asked.append(request[0]) or process.infer(*request))
    find_landmarks(ff.read_image(data / "london/neutral_front/001_03.jpg"))
    assert asked == ["boxes", "mesh"]


@needs_detector
@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_face_is_found_any_way_up(data, turns):
    image = ff.read_image(data / "london/neutral_left_3quarter/001_02.jpg")
    expected = find_landmarks(image)
    for _ in range(turns):
        expected = np.column_stack([expected[:, 1], len(image) - 1 - expected[:, 0]])
    assert distances(find_landmarks(np.rot90(image, turns)), expected).mean() < 3


@needs_detector
@pytest.mark.parametrize("turns", [0, 1])
def test_a_clips_face_is_found_again_after_a_gap(photos, turns):
    image = np.rot90(photos[0].image, turns)
    here, there = (np.pad(image, ((0, 0), sides, (0, 0)), "edge") for sides in ((0, 300), (300, 0)))
    first, *gap, again = map(Follower(), [here, 0 * here, 0 * here, there])
    assert gap == [None, None]
    assert np.linalg.norm(again - first - (300, 0), axis=1).mean() < 2


@needs_detector
def test_a_clips_face_is_not_swapped_for_one_that_came_later(photos):
    first, second = photos[0].image, photos[1].image
    empty = np.full_like(first, first[0, 0])
    frames = [np.hstack(pair) for pair in ((first, empty), (first, second), (empty, second), (first, second))]
    before, _, gone, back = map(Follower(), frames)
    assert gone is None
    assert distances(back, before).mean() < 3


@needs_detector
@pytest.mark.parametrize("vanishes_at", [0, 250])
def test_a_clips_face_is_not_swapped_for_one_that_passes_in_front(data, vanishes_at):
    still, passing = (
        ff.read_image(data / f"london/neutral_front/{n}_03.jpg")[::2, 170:510:2] for n in ("001", "005")
    )
    follow, places = Follower(face=0), []
    for left in range(480, 0, -12):
        frame = np.pad(still, ((0, 0), (240, 240), (0, 0)), "edge")
        if left > vanishes_at:
            frame[:, left : left + 170] = passing
        points = follow(frame)
        places.append(np.nan if points is None else points[:, 0].mean())
    assert np.nanmax(np.abs(np.subtract(places, places[0]))) < 25
    assert abs(places[-1] - places[0]) < 2


@needs_detector
def test_a_scan_of_a_printed_photograph_is_not_aliased(data):
    image = ff.read_image(data / "london/neutral_front/021_03.jpg")
    y, x = np.ogrid[:2025, :2025]
    screen = 128 + 64 * (np.cos((x + y) * 0.9) + np.cos((x - y) * 0.9))
    printed = (image[..., 1].repeat(3, 0).repeat(3, 1) > screen).astype(np.float32)
    assert distances((find_landmarks(printed) - 1) / 3, find_landmarks(image)).mean() < 5


def test_a_face_of_a_hundred_pixels_is_found_in_twelve_million():
    from skimage.data import astronaut, coffee

    scene = np.tile(coffee(), (8, 7, 1))[:3000, :4000].copy()
    scene[2000:2512, 700:1212] = astronaut()
    assert distances(find_landmarks(scene) - (700, 2000), find_landmarks(astronaut())).mean() < 2


@needs_detector
@pytest.mark.parametrize("person", ["001", "004", "038"])
def test_a_profile_is_not_passed_on(data, person):
    with pytest.raises(ValueError, match="no face was found"):
        find_landmarks(ff.read_image(data / f"london/neutral_left_profile/{person}_01.jpg"))


@needs_detector
@pytest.mark.parametrize(
    ("name", "count"), [("smiling_left_3quarter/070_07", 1), ("neutral_right_profile/140_05", 0)]
)
def test_an_ear_is_not_a_face(data, name, count):
    assert len(find_faces(ff.read_image(data / "london" / f"{name}.jpg"))) == count


@needs_detector
def test_a_face_that_is_cut_off_is_doubted(data):
    image = ff.read_image(data / "london/neutral_front/001_03.jpg")
    (face,) = detect(image[:400])
    assert "cut off" in face.doubt
    assert find_faces(image[:400]) == []


def test_the_weights_are_downloaded_once_and_checked(data, tmp_path, monkeypatch):
    pytest.importorskip("ai_edge_litert")
    monkeypatch.setitem(sys.modules, "mediapipe", None)
    monkeypatch.delenv(weights.CHOICE, raising=False)
    monkeypatch.setenv("FACEFOLD_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(downloads, "_RETRIES", 0)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        monkeypatch.setattr(weights, "SITE", f"http://127.0.0.1:{server.server_port}/")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        with pytest.raises(OSError, match=f"404.*set {weights.CHOICE}"):
            weights.find_weights()
        (tmp_path / weights.NAME).write_bytes(b"other weights")
        with pytest.raises(OSError, match="wrong checksum"):
            weights.find_weights()
        shutil.copyfile(data / "detector" / weights.NAME, tmp_path / weights.NAME)
        fetched = weights.find_weights()
        (tmp_path / weights.NAME).write_bytes(b"other weights")
        assert weights.find_weights() == fetched
        server.shutdown()
    assert fetched.read_bytes() == (data / "detector" / weights.NAME).read_bytes()
    monkeypatch.setenv(weights.CHOICE, str(tmp_path / weights.NAME))
    with pytest.raises(OSError, match="not a copy"):
        weights.find_weights()


@needs_detector
@one_network
def test_the_command_marks_a_folder_and_keeps_corrections(data, photos, tmp_path, capsys):
    for name, photo in zip(("a.png", "b.png", "b.jpg"), photos, strict=True):
        ff.write_image(tmp_path / name, photo.image)
    ff.write_image(tmp_path / "cut.png", ff.read_image(data / "london/neutral_front/001_03.jpg")[:400])
    (tmp_path / "broken.png").write_bytes(b"not a picture")
    assert cli.main(["landmarks", str(tmp_path)]) == 1
    assert "cut.png: it is cut off" in capsys.readouterr().err
    written = {file.relative_to(tmp_path).as_posix() for file in tmp_path.rglob("*.pts")}
    assert written == {"a.pts", "b.png.pts", "b.jpg.pts", "overlays/cut.pts"}
    assert distances(ff.read_landmarks(tmp_path / "a.pts"), find_landmarks(photos[0].image)).max() < 0.01
    assert ff.read_image(tmp_path / "overlays/sheet-1.jpg").shape[1] > 5 * 256
    assert cli.main(["landmarks", str(tmp_path / "a.png"), "--format", "csv"]) == 0
    assert [file.name for file in tmp_path.rglob("*.csv")] == ["a.csv"]

    for name in written:
        ff.write_landmarks(tmp_path / name, photos[0].landmarks)
    corrected = (tmp_path / "a.pts").read_bytes()
    stale = shutil.copy(tmp_path / "overlays/sheet-1.jpg", tmp_path / "overlays/sheet-2.jpg")
    cli.main(["landmarks", str(tmp_path)])
    assert not stale.exists()
    assert "3 kept" in capsys.readouterr().out
    assert {(tmp_path / name).read_bytes() for name in written} == {corrected}

    assert cli.main(["landmarks", str(tmp_path / "a.png"), "--format", "csv", "--points", "68"]) == 1
    assert "a.csv has 478 points, not 68" in capsys.readouterr().err

    ff.write_landmarks(tmp_path / "a.pts", photos[0].landmarks / 2)
    assert cli.main(["landmarks", str(tmp_path / "a.png")]) == 1
    assert "a.pts does not lie on a face" in capsys.readouterr().err


@needs_detector
@one_network
def test_a_manifests_bare_photographs_are_detected_in_their_views_scheme(head, tmp_path):
    lines = ["subject,yaw,image,landmarks"]
    for number, sample in enumerate(ff.datasets.render_pose_set(head, 4, 0, [0, 30], size=320)):
        ff.write_image(tmp_path / f"{number}.png", sample.image)
        is_marked = sample.yaw == 0 and number > 1
        if is_marked:
            ff.write_landmarks(tmp_path / f"{number}.pts", to_ibug(find_landmarks(sample.image)))
        lines.append(f"{sample.subject},{sample.yaw},{number}.png,{f'{number}.pts' * is_marked}")
    (tmp_path / "manifest.csv").write_text("\n".join(lines))
    model = ff.PoseModel.train(tmp_path / "manifest.csv", size=32, check=False)
    assert [len(view.shape.mean) for view in model.appearances] == [68, 478]


@needs_detector
@one_network
def test_train_and_stimuli_detect_where_there_is_no_file(photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, photo in zip("abc", photos, strict=True):
        ff.write_image(f"{name}.png", photo.image)
    assert cli.main(["stimuli", "morph", "a.png", "b.png", "--out", "morph"]) == 0
    ff.write_landmarks("a.pts", photos[0].landmarks)
    assert cli.main(["train", ".", "--out", "space.ffm"]) == 0
    (found,) = ff.load_model("space.ffm").face("c.png").sources
    np.testing.assert_allclose(found.landmarks, to_ibug(find_landmarks(photos[2].image)), atol=1e-3)


def test_the_far_jaw_is_moved_out_to_the_cheek(data):
    sample = next(sample for sample in read_manifest(data / "london" / "test.csv") if sample.yaw == 45)
    mesh = ff.read_landmarks(sample.landmarks)
    points = to_ibug(mesh)
    assert points[16, 0] > points[45, 0] > mesh[356, 0]
    np.testing.assert_array_equal(points[list(ibug.OUTER_EYE_CORNERS)], mesh[[33, 263]])


@pytest.mark.parametrize("count", MESH_COUNTS)
def test_points_that_are_no_face_are_refused(count):
    for points in (np.zeros((count, 2)), np.arange(2 * count).reshape(-1, 2), np.ones((count - 1, 2))):
        with pytest.raises(ValueError, match="points"):
            to_ibug(points)
