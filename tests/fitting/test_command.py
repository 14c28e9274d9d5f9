import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

import facefold as ff
from facefold import cli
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
        ("left.png right.pts --no-slide", "landmarks", 25),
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
    np.testing.assert_allclose(
        ff.read_mesh(tmp_path / "neutral.obj").vertices, head.decode(coefficients), atol=1e-3
    )
    np.testing.assert_array_equal(ff.read_mesh(tmp_path / "fit.obj").triangles, head.triangles)
    summary = json.loads((tmp_path / "fit.json").read_text())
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
        ("nothing.obj", "nothing.obj"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(fit, tmp_path, capsys, line, cause):
    assert fit(line) == 1
    assert cause in capsys.readouterr().err
    assert not any(tmp_path.iterdir())


def test_an_input_is_never_overwritten(fit, tmp_path, capsys):
    fit("registered.ply")
    assert fit(str(tmp_path / "neutral.obj")) == 1
    assert "would be overwritten" in capsys.readouterr().err


def test_outlines_in_the_plane_are_written_as_tables(fit, rng, tmp_path):
    model = ff.ShapeModel(rng.normal(size=(30, 2)), rng.normal(0, 0.05, (3, 30, 2)), None)
    model.save(tmp_path / "outline.ffm")
    ff.write_landmarks(tmp_path / "given.csv", shape := 5 * model.decode([1, 0, -1]))
    assert fit(f"{tmp_path / 'given.csv'} --model {tmp_path / 'outline.ffm'}") == 0
    np.testing.assert_allclose(ff.read_landmarks(tmp_path / "fit.csv"), shape, atol=1e-3)


def test_it_needs_neither_matplotlib_nor_numba(files, tmp_path):
    code = "import sys; sys.modules.update(matplotlib=None, numba=None); import facefold.__main__"
    subprocess.run([sys.executable, "-c", code, "fit", files / "scan.ply", "--out", tmp_path], check=True)
