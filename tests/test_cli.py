import argparse
import re
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pytest

import facefold as ff
from facefold import cli
from facefold.detection import Detection


def commands(parser):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield command
                yield from commands(command)


def modules_after(code, folder):
    program = f"import sys\n{code}\nprint(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=folder, capture_output=True, text=True, check=True
    )
    return set(done.stdout.splitlines()[-1].split())


def test_every_command_has_an_example_that_parses():
    parser = cli.build_parser(list(cli.COMMANDS))
    for command in commands(parser):
        lines = command.epilog.replace("\\\n", "").splitlines()
        examples = [line.partition("facefold ")[2] for line in lines if "facefold " in line]
        assert examples, command.prog
        assert "--help" in command.format_help()
        for example in examples:
            assert parser.parse_args(shlex.split(example, comments=True)).run


def test_the_demo_writes_a_page_with_its_pictures(tmp_path, monkeypatch, capsys, head):
    monkeypatch.chdir(tmp_path)
    assert cli.main(["demo"]) == 0
    page = (tmp_path / "facefold-demo/index.html").read_text("utf-8")
    pictures = re.findall(r'src="(.*?)"', page)
    assert [ff.read_image(f"facefold-demo/{name}").std() > 20 for name in pictures] == [True] * 5
    assert all(words in page for words in ("Patel and Smith", "Huang", "<polyline"))
    assert ff.read_mesh("facefold-demo/fit.obj").vertices.shape == head.mean.shape
    mean, bfgs, published, ours = map(float, re.findall(r"([\d.]+) degrees", capsys.readouterr().out))
    assert max(bfgs, published, ours) < mean / 2


def test_the_demo_refuses_a_model_with_no_surface(head, tmp_path, capsys):
    ff.ShapeModel(head.mean, head.modes[:3], None).save(tmp_path / "cloud.ffm")
    assert cli.main(["demo", "--model", str(tmp_path / "cloud.ffm"), "--out", str(tmp_path / "demo")]) == 1
    assert "has no surface" in capsys.readouterr().err
    assert not (tmp_path / "demo").exists()


@pytest.mark.parametrize(
    ("source", "kind"),
    [("meshes", ff.ShapeModel), ("photos", ff.stimuli.PhotoSpace), ("manifest.csv", ff.PoseModel)],
)
def test_train_builds_the_kind_of_model_that_suits_its_input(source, kind, sample_files, tmp_path):
    assert (
        cli.main(["train", str(sample_files / source), "--components", "3", "-o", str(tmp_path / "m.ffm")])
        == 0
    )
    assert isinstance(ff.load_model(tmp_path / "m.ffm"), kind)


def test_a_failure_is_one_line_and_loses_nothing(sample_files, tmp_path, capsys):
    folder = shutil.copytree(sample_files / "meshes", tmp_path / "meshes")
    before = (folder / "ana.obj").read_bytes()
    assert cli.main(["train", str(folder), "--out", str(folder / "ana.obj")]) == 1
    assert (folder / "ana.obj").read_bytes() == before
    ff.write_mesh(folder / "ben.obj", np.eye(3), [[0, 1, 2]])
    assert cli.main(["train", str(folder), "--out", str(tmp_path / "model.ffm")]) == 1
    overwrite, odd = capsys.readouterr().err.splitlines()
    assert "ana.obj is an input" in overwrite
    assert "ben.obj has" in odd
    assert not (tmp_path / "model.ffm").exists()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("stimuli average empty", "empty holds no meshes"),
        ("stimuli random --model meshes", "with facefold train"),
        ("stimuli antiface meshes/ana.obj", "has 3 vertices and the model has"),
        ("register meshes --model synthetic --indices 1 2 3", "--landmarks"),
        ("track empty", "empty holds no photographs"),
        ("register absent --model synthetic", "absent: No such file"),
    ],
)
def test_a_wrong_folder_is_named(line, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name in ("empty", "meshes"):
        (tmp_path / name).mkdir()
    ff.write_mesh("meshes/ana.obj", np.eye(3), [[0, 1, 2]])
    ff.write_image("meshes/sheet-1.png", np.eye(3))
    assert cli.main(line.split()) == 1
    assert cause in capsys.readouterr().err


def test_turn_chooses_a_face_in_a_file_of_several(sample_files, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    photograph, points = sample_files / "photo.jpg", ff.read_landmarks(sample_files / "photo.pts")
    np.save("both.npy", [points + 9, points])
    words = ["turn", str(photograph), "--to", "20", "--landmarks", "both.npy"]
    assert cli.main(words) == 1
    assert "choose one with --face" in capsys.readouterr().err
    assert cli.main([*words, "--face", "1"]) == 0
    (expected,) = ff.turn(photograph, points, [20])
    np.testing.assert_array_equal(ff.read_image("turned/photo_yaw+20.png"), expected.image)


@pytest.mark.parametrize(("command", "made"), [("turn --to 0", "photo_yaw+0.pts"), ("fit", "fit.json")])
def test_a_face_is_chosen_from_a_file_of_several_or_else_detected(
    sample_files, tmp_path, monkeypatch, command, made
):
    monkeypatch.chdir(tmp_path)
    shutil.copy(sample_files / "photo.jpg", ".")
    wanted = ff.read_landmarks(sample_files / "photo.pts")

    def result(options):
        assert cli.main(f"{command} --out out photo.jpg {options}".split()) == 0
        written = (tmp_path / "out" / made).read_bytes()
        shutil.rmtree("out")
        return written

    np.save("photo.npy", wanted)
    expected = result("")
    np.save("photo.npy", [wanted + 3, wanted])
    assert result("--face 1") == expected
    np.save("photo.npy", wanted + 3)
    monkeypatch.setattr("facefold.detection.search.search", lambda *_, **__: [Detection(wanted, 1.0, None)])
    assert result("--face 0") == expected


def test_a_command_with_no_face_option_names_the_one_that_has(sample_files, tmp_path, monkeypatch, capsys):
    face = Detection(ff.read_landmarks(sample_files / "photo.pts"), 1.0, None)
    monkeypatch.setattr("facefold.detection.search.search", lambda *_, **__: [face, face])
    group = str(shutil.copy(sample_files / "photo.jpg", tmp_path))
    assert cli.main(["stimuli", "morph", group, group]) == 1
    assert "choose with facefold landmarks --face" in capsys.readouterr().err


def test_a_command_with_no_face_option_does_not_offer_it(tmp_path, capsys):
    np.save(both := tmp_path / "both.npy", np.ones((2, 5, 3)))
    assert cli.main(["register", str(tmp_path), "--model", "synthetic", "--model-landmarks", str(both)]) == 1
    message = capsys.readouterr().err
    assert "2 sets of landmarks" in message
    assert "--face" not in message


def test_importing_loads_nothing_heavy(tmp_path):
    assert not {"numba", "scipy", "PIL", "matplotlib"} & modules_after("import facefold", tmp_path)


def test_commands_that_need_no_sphere_load_neither_numba_nor_matplotlib(sample_files, tmp_path):
    calls = [["info"], ["fit", str(sample_files / "scan.obj")], ["turn", str(sample_files / "photo.jpg")]]
    code = f"from facefold.cli import main\nassert [main(call) for call in {calls}] == [0, 0, 0]"
    assert not {"numba", "matplotlib"} & modules_after(code, tmp_path)
