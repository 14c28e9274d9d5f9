import csv
import json
import shutil

import numpy as np
import pytest
from PIL import Image

import facefold as ff
from facefold import cli
from facefold.io.shapes import holds_specimens


@pytest.fixture
def folder(sample_files, poses, tmp_path, monkeypatch):
    (tmp_path / "photos").mkdir()
    for name in ("ana.jpg", "ana.pts", "ben.jpg", "ben.pts"):
        shutil.copy(sample_files / "photos" / name, tmp_path / "photos")
    poses.save(tmp_path / "poses.ffm")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def turn(words):
    return cli.main(["turn", *words.split()])


def test_with_no_model_the_photograph_is_lifted(folder):
    assert turn("photos/ana.jpg --to -30") == 0
    (expected,) = ff.turn("photos/ana.jpg", "photos/ana.pts", [-30])
    np.testing.assert_array_equal(ff.read_image("turned/ana_yaw-30.png"), expected.image)
    np.testing.assert_allclose(ff.read_landmarks("turned/ana_yaw-30.pts"), expected.landmarks, atol=0.01)


def test_a_stopped_run_carries_on_and_the_table_lists_every_view(folder, monkeypatch):
    with monkeypatch.context() as killed:
        killed.setattr("facefold.cli.turn_output.Output.__exit__", lambda *_: None)
        assert turn("photos/ana.jpg --to 20 --pitch 10") == 0
    written = (folder / "turned/ana_yaw+20_pitch+10.png").stat().st_ino
    assert turn("photos --to 20 --pitch 10") == 0
    assert (folder / "turned/ana_yaw+20_pitch+10.png").stat().st_ino == written
    assert turn("photos/ben.jpg --to 20 --pitch -5") == 0
    with (folder / "turned/views.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [(row["image"], float(row["pitch"])) for row in rows] == [
        ("ana_yaw+20_pitch+10.png", 10),
        ("ben_yaw+20_pitch+10.png", 10),
        ("ben_yaw+20_pitch-5.png", -5),
    ]
    assert rows[2]["photograph"] == "photos/ben.jpg"
    chin = ff.read_landmarks("turned/ben_yaw+20_pitch-5.pts")[67, 1]
    assert float(rows[2]["y67"]) == pytest.approx(chin, abs=0.01)


def test_the_table_of_views_is_a_manifest_and_no_table_of_specimens(folder):
    assert turn("photos --to 0 20") == 0
    assert not holds_specimens(folder / "turned/views.csv")


def test_a_later_run_adds_yaws_and_a_replaced_view_takes_its_mask_with_it(folder):
    assert turn("photos/ana.jpg --to 0 --write views masks animation") == 0
    (folder / "turned/ana_yaw+0.png").write_text("retouched")
    sweep = (folder / "turned/ana_turning.gif").read_bytes()
    assert turn("photos/ana.jpg --to 0 10 --write views animation") == 0
    assert (folder / "turned/ana_yaw+0.png").read_text() == "retouched"
    assert (folder / "turned/ana_turning.gif").read_bytes() != sweep
    assert turn("photos/ana.jpg --to 0 --region head --write sheet") == 0
    assert len(list(folder.glob("turned/ana_yaw+0*"))) == 3
    assert turn("photos/ana.jpg --frontal 64") == 0
    assert ff.read_image("turned/ana_yaw+0.png").shape[:2] == (64, 64)
    assert not (folder / "turned/ana_yaw+0_mask.png").exists()


def test_everyone_in_a_group_gets_an_aligned_crop(folder, monkeypatch):
    image, points = ff.read_image("photos/ana.jpg"), ff.read_landmarks("photos/ana.pts")
    ff.write_image("group.png", np.hstack([np.rot90(image), image]))
    sideways = np.column_stack([points[:, 1], image.shape[1] - 1 - points[:, 0]])
    monkeypatch.setattr("facefold.cli.turn.find_faces", lambda _: [sideways, np.add(points, [len(image), 0])])
    assert turn("group.png --face all --frontal 64 --write views sheet") == 0
    first, second = (ff.read_image(f"turned/group_face{number}_yaw+0.png") for number in (0, 1))
    assert first.shape == (64, 64, 3)
    assert np.abs(first.astype(int) - second)[16:48, 16:48].mean() < 3
    eyes = ff.read_landmarks("turned/group_face0_yaw+0.pts")[36:48].reshape(2, 6, 2).mean(axis=1)
    np.testing.assert_allclose(eyes, [[24, 28], [39, 28]], atol=1.5)


def test_a_sheet_shows_an_aligned_crop_as_it_is_and_transparency_as_paper(folder, monkeypatch):
    tiles = []
    monkeypatch.setattr(
        "facefold.cli.turn_output.contact_sheet", lambda rows, _: tiles.extend(*rows) or tiles[0]
    )
    assert turn("photos/ana.jpg --frontal 64 --write views sheet") == 0
    np.testing.assert_array_equal(tiles[1], ff.read_image("turned/ana_yaw+0.png"))
    image = ff.read_image("photos/ana.jpg")
    cut_out = np.dstack([image, np.full(image.shape[:2], 255, np.uint8)])
    cut_out[: int(ff.read_landmarks("photos/ana.pts")[:, 1].min()) - 10] = 0
    ff.write_image("photos/ana.png", cut_out)
    assert turn("photos/ana.png --to 10 --write sheet") == 0
    assert tiles[2][0].min() == pytest.approx(1)


def test_a_learnt_face_is_set_in_its_picture(folder, poses):
    assert turn("photos/ana.jpg --model poses.ffm --to 20 --region picture") == 0
    image, made = ff.read_image("photos/ana.jpg"), ff.read_image("turned/ana_yaw+20.png")
    face, head = (
        poses.synthesize(image, "photos/ana.pts", to=20, region=each)[0] for each in ("face", "head")
    )
    assert head.mask.sum() > 1.3 * face.mask.sum()
    assert np.abs(made.astype(int) - head.image)[head.mask].mean() < 1
    np.testing.assert_array_equal(made[:, :4], image[:, :4])


def test_a_pose_model_writes_what_was_asked(folder, poses):
    assert (
        turn("photos --model poses.ffm --to 0 10 --yaw 0 --method affine --write masks sheet animation") == 0
    )
    (expected,) = poses.synthesize("photos/ben.jpg", "photos/ben.pts", 0, [10], "affine")
    np.testing.assert_array_equal(ff.read_image("turned/ben_yaw+10_mask.png") > 0, expected.mask)
    with Image.open("turned/ana_turning.gif") as animation:
        assert animation.n_frames == 4
    assert (folder / "turned/sheet.png").exists()
    assert not list(folder.glob("turned/*.pts"))


def test_photographs_of_one_person_are_combined(folder, poses):
    assert turn("photos --model poses.ffm --to 40 --together") == 0
    files = [[f"photos/{name}{suffix}" for name in ("ana", "ben")] for suffix in (".jpg", ".pts")]
    np.testing.assert_array_equal(
        ff.read_image("turned/ana_yaw+40.png"), poses.synthesize(*files, to=40)[0].image
    )


def test_a_bad_photograph_is_reported_and_the_rest_go_on(folder, capsys):
    (folder / "photos/ana.jpg").write_text("not a picture")
    assert turn("photos --model poses.ffm --to 40") == 1
    (line,) = [line for line in capsys.readouterr().err.splitlines() if line.startswith("facefold:")]
    assert "ana.jpg" in line
    assert (folder / "turned/ben_yaw+40.png").exists()


def test_the_landmark_file_that_suits_the_model_is_chosen(folder):
    points = ff.read_landmarks("photos/ana.pts")
    ff.write_landmarks("photos/ana.csv", points)
    ff.write_landmarks("photos/ana.pts", points[:40])
    assert turn("photos/ana.jpg --model poses.ffm") == 0
    assert turn("photos/ana.jpg --model poses.ffm --landmarks pts") == 1


def test_a_caption_is_not_taken_for_landmarks(folder, capsys):
    ff.write_landmarks("photos/ana.pts", ff.read_landmarks("photos/ana.pts")[:40])
    (folder / "photos/ana.txt").write_text("Ana, last summer")
    assert turn("photos/ana.jpg") == 1
    assert "ana.pts has 40 points, but the model needs 68" in capsys.readouterr().err


def test_an_inputs_landmarks_are_not_overwritten(folder, capsys):
    for suffix in (".jpg", ".pts"):
        shutil.copy(f"photos/ben{suffix}", f"photos/ana_yaw+0{suffix}")
    assert turn("photos --to 0 -o photos") == 1
    assert "ana_yaw+0.pts is an input" in capsys.readouterr().err


def test_photographs_with_one_name_do_not_share_files(folder):
    shutil.copytree("photos", "more")
    assert turn("photos/ana.jpg more/ana.jpg --model poses.ffm --to 0") == 0
    assert len(list(folder.glob("turned/*.png"))) == 2


def test_names_follow_the_photographs_order_whichever_thread_is_first(folder, monkeypatch):
    def backwards(work, model, people):
        return [work(model, paths) for paths in people[::-1]][::-1]

    (folder / "more").mkdir()
    for suffix in (".jpg", ".pts"):
        shutil.copy(f"photos/ben{suffix}", f"more/ana{suffix}")
    monkeypatch.setattr("facefold.batch.map_with_model", backwards)
    for photographs in ("photos/ana.jpg more/ana.jpg", "more/ana.jpg photos/ana.jpg"):
        assert turn(f"{photographs} --to 0") == 0
        assert len(list(folder.glob("turned/*.png"))) == 2
        (expected,) = ff.turn("photos/ana.jpg", "photos/ana.pts", [0])
        np.testing.assert_array_equal(ff.read_image("turned/ana_yaw+0.png"), expected.image)


def test_a_numbered_name_takes_no_other_photographs(folder):
    shutil.copytree("photos", "more")
    for suffix in (".jpg", ".pts"):
        shutil.copy(f"photos/ben{suffix}", f"more/ana_2{suffix}")
    assert turn("photos/ana.jpg more/ana.jpg more/ana_2.jpg --model poses.ffm --to 0 0.0") == 0
    assert len(list(folder.glob("turned/*.png"))) == 3


def test_a_later_run_replaces_only_the_same_photographs_files(folder, capsys):
    (folder / "more").mkdir()
    for suffix in (".jpg", ".pts"):
        shutil.copy(f"photos/ben{suffix}", f"more/ana{suffix}")
    (folder / "turned").mkdir()
    (folder / "turned/sheet.png").write_text("someone else's")
    for photograph in ("photos/ana.jpg", "more/ana.jpg") * 2:
        assert turn(f"{photograph} --model poses.ffm --to 0 --write masks sheet") == 0
    names = {"ana_yaw+0_mask.png", "ana_2_yaw+0_mask.png", "sheet.png", "sheet_2.png", "sheet_3.png"}
    assert {path.name for path in folder.glob("turned/*.png")} == names
    assert (folder / "turned/sheet.png").read_text() == "someone else's"
    said = capsys.readouterr()
    assert "written as ana_2" in said.err
    assert "see sheet_3.png" in said.out


def test_one_face_of_a_group_does_not_replace_anothers_views(folder):
    np.save("both.npy", [ff.read_landmarks("photos/ana.pts")] * 2)
    for face in (0, 1, 0):
        assert turn(f"photos/ana.jpg --to 0 --landmarks both.npy --face {face}") == 0
    assert {path.name for path in folder.glob("turned/*.png")} == {"ana_yaw+0.png", "ana_2_yaw+0.png"}


def test_every_file_is_recorded_with_its_model_and_version(folder, capsys):
    assert turn("photos/ana.jpg --to 0") == 0
    assert "synthetic head" in capsys.readouterr().out
    assert turn("photos/ben.jpg --model poses.ffm --to 0") == 0
    assert "synthetic head" not in capsys.readouterr().out
    record = json.loads((folder / "turned/turned.json").read_text())
    assert {*record, "turned.json"} == {path.name for path in folder.glob("turned/*")}
    assert record["ana_yaw+0.png"]["model"].startswith("synthetic: ShapeModel")
    assert record["ben_yaw+0.pts"]["model"].startswith("poses.ffm: PoseModel")
    assert {entry["software"] for entry in record.values()} == {f"facefold {ff.__version__}"}


def test_landmarks_that_are_not_on_the_face_are_refused_unless_asked(folder, capsys):
    ff.write_image("photos/ana.jpg", np.rot90(ff.read_image("photos/ana.jpg"), 2))
    assert turn("photos/ana.jpg") == 1
    assert "do not lie on a face" in capsys.readouterr().err
    assert turn("photos/ana.jpg --no-check") == 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("photos --yaw 10", "need a pose model"),
        ("photos --model poses.ffm --to 90", "--to must be from -80 to 80"),
        ("photos --landmarks photos/ana.pts", "names one file"),
        ("photos --to 0 -o photos", "would be overwritten"),
    ],
)
def test_mistakes_stop_the_command_before_it_writes(folder, capsys, words, message):
    shutil.copy("photos/ana.jpg", "photos/ana_yaw+0.png")
    assert turn(words) == 1
    assert message in capsys.readouterr().err
    assert not (folder / "turned").exists()
