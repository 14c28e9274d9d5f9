import shutil

import numpy as np
import pytest

import facefold as ff
from facefold.cli import main
from facefold.cli.shape_views import upright
from facefold.geometry.camera import view_rotation
from facefold.io.tables import read_table
from tests.registration.test_register import relief
from tests.scans import sheet

MARKS = [100, 333, 555, 700, 810]


def colors(points):
    return np.column_stack([points[:, :2] / 160, np.zeros(len(points))]).clip(0, 1)


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    """Eight plaques, of which the last four have a bump, with colours that tell each point's place."""
    folder, rng = tmp_path_factory.mktemp("plaques"), np.random.default_rng(0)
    (folder / "scans").mkdir()
    template = sheet(30, relief)
    ff.write_mesh(folder / "template.obj", *template)
    ff.write_landmarks(folder / "marks.csv", template[0][MARKS])
    flat, triangles = sheet(70, relief)
    texture = np.uint8(255 * colors(np.indices((160, 160))[::-1].reshape(2, -1).T + 0.5)).reshape(
        160, 160, 3
    )[::-1]
    for number in range(8):
        vertices = flat + np.sin(flat[:, [1, 0, 0]] / 50 + rng.uniform(0, 6, 3))
        vertices[:, 2] += 6 * (number >= 4) * np.exp(-np.square(flat[:, :2] - [85, 30]).sum(axis=1) / 400)
        textured = ff.Mesh(vertices, triangles, flat[:, :2] / 160, texture=texture)
        painted = ff.Mesh(vertices, triangles, colors=colors(flat))
        ff.write_mesh(
            folder / f"scans/s{number}.{('obj', 'ply')[number % 2]}", (textured, painted)[number % 2]
        )
    (folder / "groups.csv").write_text("name,group\n" + "".join(f"s{n},{'ab'[n // 4]}\n" for n in range(8)))
    return folder


@pytest.fixture
def here(scans, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(scans, tmp_path / "study"))
    return tmp_path / "study"


def run(line):
    return main(line.split())


def test_scans_become_a_model_and_a_map_in_three_commands(here, capsys):
    assert run("register scans --model template.obj --model-landmarks marks.csv") == 0
    assert run("train registered --out model.ffm") == 0
    assert run("compare registered --groups groups.csv") == 0
    template = ff.read_mesh("template.obj").vertices
    model = ff.load_model("model.ffm")
    assert model.n_components == 7
    assert np.allclose(model.landmark_points.locate(model.mean), template[MARKS], atol=4)
    values = read_table("comparison/map.csv").numbers("value")
    assert np.isnan(values).mean() < 0.02
    assert np.linalg.norm(template[np.nanargmax(values), :2] - [85, 30]) < 10
    assert "b (4) less a (4): p = 0.0" in capsys.readouterr().out
    for name in ("s0", "s1"):
        mesh = ff.read_mesh(f"registered/{name}.ply")
        assert np.median(np.abs(mesh.colors - colors(template))[:, :2]) < 0.01
        assert np.allclose(
            ff.read_landmarks(f"registered/landmarks/{name}.csv"), mesh.vertices[MARKS], atol=0.01
        )
    assert run("compare registered/s7.ply --model model.ffm --out one") == 0
    assert np.nanmax(np.abs(read_table("one/map.csv").numbers("value"))) < 3


def test_a_model_with_expressions_is_kept_as_the_template(head, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scans").mkdir()
    for number, face in enumerate(head.decode(head.sample(2, 0))):
        ff.write_mesh(f"scans/{number}.ply", face @ view_rotation(70, 0, 90).T, head.triangles)
    assert run("register scans --model synthetic") == 0
    assert run("train registered --out model.ffm") == 0
    trained = ff.load_model("model.ffm")
    assert (
        np.abs(trained.landmark_points.locate(trained.mean) - head.landmark_points.locate(head.mean)).max()
        < 15
    )


@pytest.mark.parametrize("angles", [(0, 0, 0), (10, 5, -20), (70, 20, 90), (-120, 0, 200)])
def test_pictures_show_a_face_upright_and_a_plaque_from_outside(angles):
    head, rotation = ff.datasets.synthetic_head(), view_rotation(*angles)
    face = head.decode(head.sample(1, 0)[0]) @ rotation.T
    np.testing.assert_allclose(upright(face, head.triangles).rotation @ rotation, np.eye(3), atol=0.05)
    plaque, triangles = sheet(30, relief)
    assert (upright(plaque @ rotation.T, triangles).rotation @ rotation)[2, 2] > 0.95


def test_a_failure_is_reported_and_a_second_run_does_only_what_is_left(here, rng):
    (here / "scans/empty.obj").touch()
    ff.write_mesh("scans/dust.ply", rng.normal(size=(500, 3)))
    assert run("register scans --model template.obj") == 1
    table = read_table("registered/scans.csv")
    failures = {name: why for name, why in zip(table.text("name"), table.text("failure"), strict=True) if why}
    assert failures.keys() == {"empty", "dust"}
    assert "not found" in failures["dust"]

    def times():
        return {file.stem: file.stat().st_mtime_ns for file in here.glob("registered/*.ply")}

    before = times()
    assert len(before) == 8
    shutil.copy("scans/s1.ply", "scans/s3.ply")
    (here / "registered/s5.ply").unlink()
    run("register scans --model template.obj")
    assert {name for name, time in times().items() if time != before[name]} == {"s3", "s5"}


def test_a_smaller_run_leaves_nothing_of_the_other_scans(here, capsys, monkeypatch):
    monkeypatch.setattr("facefold.cli.register._SCANS_A_SHEET", 1)
    line = "register --model template.obj --model-landmarks marks.csv scans/s1.ply"
    assert run(f"{line} scans/s3.ply") == 0
    assert run(line) == 1
    assert "other scans: s3.ply" in capsys.readouterr().err
    assert len(read_table("registered/scans.csv")) == 2
    (here / "registered/s3.ply").unlink()
    assert run(line) == 0
    assert {file.stem for file in here.glob("registered/**/?*.*")} == {"s1", "scans", "sheet-1", "template"}


def test_dask_gives_the_same_meshes(here):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(n_workers=1, processes=False, dashboard_address=None) as cluster:
        assert (
            run(f"register scans/s1.ply --model template.obj --dask {cluster.scheduler_address} -o far") == 0
        )
    assert run("register scans/s1.ply --model template.obj") == 0
    assert np.allclose(
        ff.read_mesh("far/s1.ply").vertices, ff.read_mesh("registered/s1.ply").vertices, atol=0.01
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("register scans --model template.obj --out scans", "is an input"),
        ("register scans scans/s1.ply --model template.obj", "rename one"),
        ("register scans --model template.obj --out mine", "not made by this command"),
        ("register scans --model synthetic --landmarks csv", "no scan has a landmark file"),
        ("register scans --model template.obj --landmarks csv", "with --model-landmarks"),
        ("compare scans", "give two folders"),
        ("compare scans/s1.ply --model synthetic", "not a registered mesh"),
    ],
)
def test_mistakes_are_refused(here, capsys, line, message):
    shutil.copytree("scans", "mine")
    assert run(line) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "file"),
    [
        ("register scans --model template.obj --out mine", "landmarks/s1.csv"),
        ("compare scans/s1.ply --asymmetry --out mine", "map.csv"),
        ("compare scans/s1.ply --asymmetry --out mine", "map.ply"),
        ("train scans --out mine/people.csv", "people.csv"),
        ("train scans --out mine/people.h5", "people.h5"),
        ("train scans --out mine/people.ffm --evaluate", "people-evaluation.csv"),
    ],
)
def test_a_users_file_is_not_replaced(here, capsys, line, file):
    own = here / "mine" / file
    own.parent.mkdir(parents=True)
    own.write_text("1,2,3")
    assert run(line) == 1
    assert "choose another --out" in capsys.readouterr().err
    assert own.read_text() == "1,2,3"


def test_a_model_replaces_a_model_but_no_other_archive(here):
    np.savez("mine.npz", heights=[170, 180])
    assert run("register scans --model template.obj") == 0
    assert run("train registered --out mine.npz") == 1
    assert np.load("mine.npz")["heights"].tolist() == [170, 180]
    for out in "model.npz", "model.h5", "model.ffm --evaluate":
        assert run(f"train registered --out {out}") == run(f"train registered --out {out}") == 0


def test_what_the_scans_do_not_show_is_not_compared(here, capsys):
    template = ff.read_mesh("template.obj").vertices
    scan = ff.read_mesh("scans/s7.ply")
    ff.write_mesh(
        "scans/s7.ply", scan.vertices, scan.triangles[scan.vertices[scan.triangles, 1].max(axis=1) < 120]
    )
    (here / "groups.csv").write_text("name,group\n" + "".join(f"S0{n},{'ab'[n // 4]}\n" for n in range(8)))
    assert run("register scans --model template.obj") == run("compare registered --groups groups.csv") == 0
    assert run("compare registered --groups groups.csv") == 0  # which replaces its own files
    assert run("train registered") == run("compare registered/s7.ply --model model.ffm -o one") == 0
    for file, column in (
        ("comparison/map.csv", "value"),
        ("comparison/map.csv", "p"),
        ("one/map.csv", "value"),
    ):
        is_blank = np.isnan(read_table(file).numbers(column))
        assert is_blank[template[:, 1] > 130].all()
        assert is_blank[template[:, 1] < 110].mean() < 0.1
    assert "Left out" not in capsys.readouterr().out


def test_a_scan_does_not_take_the_place_of_its_namesake(here, capsys):
    assert run("register scans/s1.ply --model template.obj") == 0
    shutil.copytree("scans", "after")  # with the same sizes and dates
    assert run("register after/s1.ply --model template.obj") == 1
    assert "was made from" in capsys.readouterr().err
    shutil.rmtree("scans")
    assert run("register after/s1.ply --model template.obj") == 0
    assert "Kept 1 of 1" in capsys.readouterr().out


@pytest.mark.filterwarnings("ignore::facefold.io.reading.FileWarning")
def test_a_result_is_made_again_with_a_cut_template_or_a_texture_that_was_missing(here):
    materials = (here / "scans/s0.mtl").rename("s0.mtl")
    line, template = "register scans/s0.obj --model template.obj", ff.read_mesh("template.obj")
    assert run(line) == 0
    materials.rename("scans/s0.mtl")
    assert run(line) == 0
    assert ff.read_mesh("registered/s0.ply").colors is not None
    model = ff.ShapeModel.from_mesh(template.vertices, template.triangles)
    for triangles in template.triangles, template.triangles[100:]:
        model.replace(triangles=triangles).save("model.ffm")
        assert run("register scans/s0.obj --model model.ffm") == 0
        assert len(ff.read_mesh("registered/s0.ply").triangles) == len(triangles)


def test_indices_choose_among_all_of_a_files_landmarks_and_a_cloud_may_be_a_table(here):
    flat = ff.read_mesh("template.obj").vertices[[*MARKS, 40]]
    ff.write_landmarks("marks.csv", flat)
    ff.write_landmarks("cloud.csv", ff.read_mesh("scans/s1.ply").vertices)
    np.save("cloud.npy", flat)
    options = "--model template.obj --model-landmarks marks.csv --landmarks npy --indices 0 1 2 3 4"
    assert run(f"register cloud.csv {options}") == 0


def test_a_mesh_that_has_lost_its_order_is_not_compared_but_is_fitted_as_a_scan(head, here, rng, capsys):
    order = rng.permutation(head.n_vertices)
    ff.write_mesh("lost.ply", head.mean[order], np.argsort(order)[head.triangles])
    ff.write_mesh("mirrored.ply", head.mean * [-1, 1, 1], head.triangles)
    for name in "lost", "mirrored":
        assert run(f"compare {name}.ply --model synthetic") == 1
        assert "not in the model's order" in capsys.readouterr().err
    assert run("fit lost.ply") == 0
    assert "(scan)" in capsys.readouterr().out


def test_compare_names_missing_records_and_other_templates(here, capsys):
    ff.write_mesh("coarse.obj", *sheet(25, relief))
    assert run("register scans/s1.ply scans/s3.ply --model template.obj -o a") == 0
    assert run("register scans/s5.ply scans/s7.ply --model coarse.obj -o b") == 0
    assert run("compare a b") == 1
    assert "register all with one template" in capsys.readouterr().err
    shutil.rmtree("a/matched")
    run("compare a/s1.ply --asymmetry")
    assert "s1.npy is not there" in capsys.readouterr().out
