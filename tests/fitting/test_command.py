import json
import shutil
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

import facefold as ff
from facefold import cli
from facefold.cli.options import holds_photographs
from facefold.detection import Detection
from facefold.geometry.alignment import size_of
from facefold.io.folders import find_shapes
from facefold.io.tables import read_table
from tests.scans import Made, ellipsoid

FIVE = "36 45 30 48 54"


@pytest.fixture(scope="module")
def identity(head):
    return head.sample(1, 5)[0]


@pytest.fixture(scope="module")
def files(head, identity, tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("fit"), np.random.default_rng(0)
    shape = head.decode(identity)
    ff.write_mesh(folder / "registered.ply", shape, head.triangles)
    scan = Made.of(shape, head.triangles).with_holes(rng, 3, 10).moved(rng, 1e-3)
    ff.write_mesh(folder / "scan.ply", scan.vertices, scan.triangles)
    np.save(folder / "cloud.npy", scan.as_cloud(rng, 20_000).vertices)
    ff.write_landmarks(folder / "marks.csv", head.landmark_points.locate(scan.truth))
    ff.write_mesh(folder / "egg.ply", *ellipsoid([8, 11, 9]))
    for name, yaw, camera in (
        ("left", -25, None),
        ("right", 25, None),
        ("near", 0, ff.Camera(400, (127.5, 127.5))),
    ):
        view = ff.render(shape, head.triangles, (256, 256), yaw, camera=camera, landmarks=head.landmarks)
        ff.write_image(folder / f"{name}.png", view.image)
        ff.write_landmarks(folder / f"{name}.pts", view.landmarks)
    view = ff.render(shape, head.triangles, (256, 256), 10, landmarks=head.landmarks)
    np.save(folder / "map.npy", view.normals)
    ff.write_image(folder / "map.png", np.rint(127.5 * (view.normals + 1)).astype(np.uint8))
    ff.write_image(folder / "mask.png", view.mask.astype(np.uint8) * 255)
    ff.write_landmarks(folder / "map-marks.pts", view.landmarks)
    return folder


@pytest.fixture
def fit(files, tmp_path, monkeypatch):
    monkeypatch.chdir(files)
    return lambda line: cli.main(["fit", *line.split(), "--out", str(tmp_path)])


@pytest.mark.parametrize(
    ("line", "kind", "degrees"),
    [
        ("registered.ply", "vertices", 0.1),
        ("registered.ply --as normals --fixed-pose", "normals", 0.1),
        ("scan.ply", "scan", 10),
        (f"cloud.npy --landmarks marks.csv --indices {FIVE}", "scan", 25),
        ("marks.csv", "landmarks", 25),
        ("left.png right.pts --no-slide --together", "landmarks", 25),
        ("near.png --focal-length 400 --no-slide", "landmarks", 45),
        ("map.npy --landmarks map-marks.pts", "normal-map", 25),
        ("map.png --as normal-map --mask mask.png --landmarks map-marks.pts", "normal-map", 25),
    ],
)
def test_each_input_gives_the_mesh_the_coefficients_and_a_picture(
    fit, head, identity, tmp_path, line, kind, degrees
):
    assert fit(line) == 0
    coefficients = read_table(tmp_path / "coefficients.csv").numbers("coefficient")
    assert ff.identity.angle(coefficients, identity) < degrees
    summary, centre = json.loads((tmp_path / "fit.json").read_text()), head.mean.mean(axis=0)
    neutral = centre + (summary["size"] or 1) * (head.decode(coefficients) - centre)
    np.testing.assert_allclose(ff.read_mesh(tmp_path / "neutral.obj").vertices, neutral, atol=1e-3)
    np.testing.assert_array_equal(ff.read_mesh(tmp_path / "fit.obj").triangles, head.triangles)
    assert summary["converged"]
    assert summary["inputs"][0]["kind"] == kind
    for column in np.array_split(ff.read_image(tmp_path / "fit.png")[100:420], 3, axis=1):
        assert (column < 200).any(axis=2).sum() > 500


def test_a_scans_mesh_is_written_in_the_scans_frame(fit, head, files, tmp_path):
    fit("scan.ply")
    found = head.landmark_points.locate(ff.read_mesh(tmp_path / "fit.obj").vertices)
    np.testing.assert_allclose(found, ff.read_landmarks(files / "marks.csv"), atol=1e-4)


def test_the_papers_solver_ends_on_its_sphere(fit, tmp_path):
    assert fit("registered.ply --as normals --method coarse-to-fine --components 4 --fixed-pose") == 0
    assert np.linalg.norm(read_table(tmp_path / "coefficients.csv").numbers("coefficient")) == pytest.approx(
        2
    )


def test_a_caption_beside_a_photograph_is_not_taken_for_its_landmarks(fit, files, tmp_path):
    for name in ("left.png", "left.pts"):
        shutil.copy(files / name, tmp_path)
    (tmp_path / "left.txt").write_text("Seen from the left.")
    assert fit(str(tmp_path / "left.png")) == 0


def test_detection_passes_over_a_photographs_file_and_leaves_other_inputs_alone(fit, tmp_path, monkeypatch):
    shutil.copy("left.png", tmp_path)
    shutil.copy("right.pts", tmp_path / "left.pts")
    face = Detection(ff.read_landmarks("left.pts"), 1.0, None)
    monkeypatch.setattr("facefold.detection.search.search", lambda *_, **__: [face])
    assert fit(f"{tmp_path / 'left.png'} registered.ply --landmarks detect --together --no-slide") == 0
    photograph, mesh = json.loads((tmp_path / "fit.json").read_text())["inputs"]
    assert photograph["angles"][0] == pytest.approx(-25, abs=3)
    assert mesh["kind"] == "vertices"


@pytest.mark.parametrize(("option", "focal_length"), [("", None), ("--focal-length 400", 400)])
def test_the_camera_is_recorded(fit, tmp_path, option, focal_length):
    assert fit(f"near.png left.png {option}") == 0
    camera = json.loads((tmp_path / "fit/near.json").read_text())["inputs"][0]["camera"]
    assert (camera and camera["focal_length"]) == focal_length
    assert read_table(tmp_path / "fits.csv").text("focal_length") == ["400.0" if focal_length else ""] * 2


def test_a_failed_fit_says_so_and_still_shows_its_picture(fit, tmp_path, capsys):
    assert fit("egg.ply") == 1
    assert "pose was not found" in capsys.readouterr().err
    assert not json.loads((tmp_path / "fit.json").read_text())["converged"]
    assert (tmp_path / "fit.png").exists()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("scan.ply --as normals", "scan.ply: it has"),
        ("left.png right.png --landmarks left.pts", "each of 2 inputs"),
        ("left.pts --focal-length 500", "--principal-point"),
        ("left.pts --indices 1 2 3", "too few landmarks"),
        ("scan.ply --mask mask.png", "--mask is for a normal map"),
        ("scan.ply --landmarks detect", "is for photographs"),
        ("map.png --as normal-map --landmarks detect", "is for photographs"),
        ("nothing.obj", "nothing.obj"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(fit, tmp_path, capsys, line, cause):
    assert fit(line) == 1
    assert cause in capsys.readouterr().err
    assert not any(tmp_path.iterdir())


def test_a_normal_maps_alpha_is_its_mask(fit, tmp_path):
    normals, mask = ff.read_image("map.png"), ff.read_image("mask.png") > 0
    mask[len(mask) * 2 // 3 :] = False
    ff.write_image(tmp_path / "part.png", mask)
    ff.write_image(tmp_path / "alpha.png", np.dstack([normals, ~np.zeros_like(normals[..., 0]) * mask]))
    found = []
    for inputs in f"map.png --mask {tmp_path / 'part.png'}", tmp_path / "alpha.png":
        assert fit(f"{inputs} --as normal-map --landmarks map-marks.pts") == 0
        found.append(read_table(tmp_path / "coefficients.csv").numbers("coefficient"))
    np.testing.assert_allclose(*found, atol=1e-6)


def test_a_file_of_several_faces_asks_for_the_option_that_chooses(fit, tmp_path, capsys):
    np.save(tmp_path / "both.npy", [ff.read_landmarks(name) for name in ("left.pts", "right.pts")])
    assert fit(str(tmp_path / "both.npy")) == 1
    assert "choose one with --face" in capsys.readouterr().err
    assert fit(f"{tmp_path / 'both.npy'} --face 1") == 0
    assert fit(f"scan.ply {tmp_path / 'both.npy'} --face 1 --together") == 0


def test_the_table_names_that_option_too_and_leaves_a_files_name_alone(fit, tmp_path, capsys):
    np.save(both := tmp_path / "with index.npy", [ff.read_landmarks("left.pts")] * 2)
    assert cli.main(["fit", str(both), "left.pts", "--out", str(tmp_path / "out")]) == 1
    reason = read_table(tmp_path / "out/fits.csv").text("reason")[0]
    assert reason == f"{both}: it holds 2 sets of landmarks; choose one with --face, from 0 to 1"
    assert f"facefold: {reason}" in capsys.readouterr().err


def test_an_input_is_never_overwritten(fit, tmp_path, capsys):
    fit("registered.ply")
    assert fit(str(tmp_path / "neutral.obj")) == 1
    assert "would be overwritten" in capsys.readouterr().err


def write_people(folder, head, names, scales=None):
    identities = head.sample(len(names), 1)
    for name, shape, scale in zip(names, head.decode(identities), scales or [1] * len(names), strict=True):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        ff.write_mesh(folder / name, scale * shape, head.triangles)
    return identities


def test_each_file_of_a_folder_is_its_own_person_whatever_its_name(fit, head, tmp_path, capsys):
    names = ["a.obj", "A.ply", "a_2.glb"]
    identities = write_people(tmp_path / "in", head, names)
    (tmp_path / "in/notes.doc").write_text("Monday")
    assert fit(str(tmp_path / "in")) == 0
    assert "notes.doc" in capsys.readouterr().out
    table = read_table(tmp_path / "fits.csv")
    assert len(table) == len({name.lower() for name in table.text("name")}) == 3
    for name, file, first in zip(
        table.text("name"), table.text("file"), table.numbers("coefficient_1"), strict=True
    ):
        truth = identities[names.index(Path(file).name)]
        assert first == pytest.approx(truth[0], abs=0.01)
        mesh = ff.read_mesh(tmp_path / f"neutral/{name}.obj")
        np.testing.assert_allclose(mesh.vertices, head.decode(truth), atol=0.05)


def test_bad_files_are_reported_and_leave_no_mesh_while_the_rest_go_on(fit, tmp_path, capsys):
    (tmp_path / "torn.ply").write_text("ply")
    assert fit(f"{tmp_path / 'torn.ply'} egg.ply registered.ply") == 1
    errors = capsys.readouterr().err
    assert "torn.ply" in errors
    assert "egg.ply" in errors
    assert read_table(tmp_path / "fits.csv").text("converged") == ["False", "False", "True"]
    assert [path.name for path in (tmp_path / "neutral").iterdir()] == ["registered.obj"]
    assert (tmp_path / "fit/egg.png").exists()


def test_one_person_is_fitted_from_the_files_that_can_be_read(fit, tmp_path):
    assert fit("left.pts nothing.pts right.pts --together") == 1
    assert len(json.loads((tmp_path / "fit.json").read_text())["inputs"]) == 2


def test_a_run_can_be_repeated_or_extended_but_not_mixed_with_another(fit, tmp_path, capsys):
    assert fit("left.pts right.pts") == 0
    assert fit("left.pts right.pts marks.csv") == 0
    before = (tmp_path / "neutral/left.obj").read_bytes()
    assert fit("left.png right.pts marks.csv") == 1
    assert "not made from these inputs" in capsys.readouterr().err
    assert (tmp_path / "neutral/left.obj").read_bytes() == before


def test_a_run_in_which_all_fails_costs_no_earlier_fit(fit, tmp_path, capsys):
    assert fit("left.pts right.pts") == 0
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    assert fit("left.pts right.pts --focal-length 5 --principal-point 128 128") == 1
    assert "are kept" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


@pytest.mark.parametrize(
    ("name", "earlier"), [("neutral.obj", False), ("head.obj", False), ("head.obj", True)]
)
def test_one_fit_replaces_nothing_that_is_not_ours(fit, tmp_path, name, earlier):
    assert not earlier or fit("left.pts") == 0
    (tmp_path / name).write_text("mine")
    assert fit("left.png") == 1
    assert (tmp_path / name).read_text() == "mine"


def test_only_our_own_record_lets_files_be_replaced(fit, tmp_path, monkeypatch):
    (tmp_path / "fit.json").write_text('{"mine": 1}')
    assert fit("left.png") == 1
    (tmp_path / "fit.json").unlink()
    with monkeypatch.context() as stopped:
        stopped.setattr("facefold.cli.fit_output.write_table", Mock(side_effect=KeyboardInterrupt))
        assert fit("left.png") == 130
    assert fit("left.png") == 0


def test_a_file_that_is_not_ours_is_not_replaced(fit, tmp_path):
    (tmp_path / "neutral").mkdir()
    (tmp_path / "neutral/left.obj").write_text("mine")
    assert fit("left.pts right.pts") == 1
    assert (tmp_path / "neutral/left.obj").read_text() == "mine"


@pytest.mark.parametrize("unit", [1, 1e-3, 1 / 25.4])
def test_a_scans_true_size_survives_in_the_models_units(fit, head, identity, tmp_path, unit):
    child = 0.8 * head.decode(identity)
    ff.write_mesh(tmp_path / "child.ply", unit * child, head.triangles)
    assert fit(f"{tmp_path / 'child.ply'} --as scan") == 0
    assert size_of(ff.read_mesh(tmp_path / "neutral.obj").vertices) == pytest.approx(size_of(child), rel=0.01)


def test_the_model_is_recorded_and_named_if_synthetic(fit, tmp_path, capsys):
    fit("left.pts right.pts")
    assert "synthetic head" in capsys.readouterr().out
    record = json.loads((tmp_path / "fit/left.json").read_text())
    assert record["model"].startswith("synthetic")
    assert record["software"] == f"facefold {ff.__version__}"
    assert read_table(tmp_path / "fits.csv").text("model") == [record["model"]] * 2


def test_training_on_fits_keeps_their_sizes_and_the_recorded_models_landmarks(fit, head, tmp_path, capsys):
    own = head.replace(landmarks=head.landmarks[:9])
    own.save(tmp_path / "own.ffm")
    identities = write_people(tmp_path / "in", head, ["a.ply", "b.ply", "c.ply"], [0.8, 0.8e-3, 0.08])
    assert fit(f"{tmp_path / 'in'} --model {tmp_path / 'own.ffm'}") == 0
    assert "synthetic head" not in capsys.readouterr().out
    assert cli.main(["train", str(tmp_path / "neutral"), "--out", str(tmp_path / "new.ffm")]) == 0
    trained = ff.load_model(tmp_path / "new.ffm")
    assert len(trained.landmarks) == 9
    assert size_of(trained.mean) == pytest.approx(
        0.8 * size_of(head.decode(identities.mean(axis=0))), rel=0.01
    )


@pytest.mark.parametrize("suffix", [".tps", ".fcsv", ".mrk.json", ".pp", ".tlms"])
def test_a_folder_gives_its_landmark_files_of_any_format(tmp_path, suffix):
    for name in "ab":
        (tmp_path / f"{name}{suffix}").touch()
    assert [path.name for path in find_shapes(tmp_path)] == [f"a{suffix}", f"b{suffix}"]


def test_notes_do_not_hide_a_folders_photographs(tmp_path):
    for name in ("a.jpg", "b.jpg", "camera.json"):
        (tmp_path / name).touch()
    assert holds_photographs(tmp_path)


@pytest.mark.parametrize("dimensions", [2, 3])
def test_a_marked_scans_texture_is_no_photograph(tmp_path, rng, dimensions):
    for name in ("a.jpg", "a.obj"):
        (tmp_path / name).touch()
    ff.write_landmarks(tmp_path / "a.csv", rng.normal(size=(5, dimensions)))
    assert holds_photographs(tmp_path) == (dimensions == 2)


def test_outlines_in_the_plane_are_written_as_tables(fit, rng, tmp_path):
    model = ff.ShapeModel(rng.normal(size=(30, 2)), rng.normal(0, 0.05, (3, 30, 2)), None)
    model.save(tmp_path / "outline.ffm")
    ff.write_landmarks(tmp_path / "given.csv", shape := 5 * model.decode([1, 0, -1]))
    assert fit(f"{tmp_path / 'given.csv'} --model {tmp_path / 'outline.ffm'}") == 0
    np.testing.assert_allclose(ff.read_landmarks(tmp_path / "fit.csv"), shape, atol=1e-3)


def test_a_fit_with_no_head_removes_the_last_fits_head_but_nobody_elses(files, tmp_path):
    def fit(path):
        return cli.main(["fit", str(path), "--out", str(tmp_path)])

    assert fit(files / "left.png") == 0
    assert fit(tmp_path / "head.obj") == 1
    assert fit(files / "left.pts") == 0
    assert not list(tmp_path.glob("head*"))
    (tmp_path / "head.obj").touch()
    assert fit(files / "left.pts") == 0
    assert (tmp_path / "head.obj").exists()
    assert cli.main(["fit", str(files / "left.pts"), "--out", str(tmp_path / "ana.glb")]) == 1
