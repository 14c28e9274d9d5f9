"""A set is written whole or not at all, and costs no file unasked."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import facefold as ff
from facefold import stimuli
from facefold.cli import main


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.fixture
def write(meshes, tmp_path):
    def write(count, seed=0, folder=tmp_path, **options):
        faces = stimuli.random_faces(meshes, count, seed)
        stimuli.write(faces, folder, stimuli.Presentation(size=32), **options)

    return write


@pytest.mark.parametrize(("count", "seed"), [(1, 0), (3, 0), (2, 1)], ids=["fewer", "more", "others"])
def test_another_set_replaces_the_first_only_when_asked_and_then_wholly(write, tmp_path, count, seed):
    (tmp_path / "random_09.png").write_text("mine")
    write(2)
    first = contents(tmp_path)
    write(2)
    with pytest.raises(ValueError, match=r"different set.*overwrite"):
        write(count, seed)
    assert contents(tmp_path) == first
    write(count, seed, overwrite=True)
    replaced = contents(tmp_path)
    write(count, seed, tmp_path / "fresh")
    assert replaced == contents(tmp_path / "fresh") | {"random_09.png": b"mine"}


@pytest.mark.parametrize("name", ["stimuli.csv", "random_02.png", "random_03.obj", "stimuli.json"])
def test_a_file_that_is_edited_or_not_ours_is_never_replaced(write, tmp_path, name):
    write(2)
    (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(ValueError, match=name):
        write(3, overwrite=True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("step", ["drawing", "moving"])
def test_an_interruption_leaves_things_as_they_were(write, tmp_path, monkeypatch, step):
    write(2)
    before, rename = contents(tmp_path), Path.rename

    def interrupt(*_):
        raise KeyboardInterrupt

    if step == "drawing":
        monkeypatch.setattr("facefold.stimuli.output.write_table", interrupt)
    else:
        monkeypatch.setattr(
            Path, "rename", lambda a, b: interrupt() if a.stem == "random_03" else rename(a, b)
        )
    for folder in (tmp_path, tmp_path / "new/set"):
        with pytest.raises(KeyboardInterrupt):
            write(3, 1, folder, overwrite=True)
    assert contents(tmp_path) == before


@pytest.mark.skipif(sys.platform == "win32", reason="Windows ends a process without telling it")
@pytest.mark.parametrize("kind", ["morph", "distances"])
def test_a_command_that_is_killed_leaves_things_as_they_were(write, tmp_path, kind):
    write(2)
    before = contents(tmp_path)
    program = (
        "import signal; from facefold import cli; from facefold.stimuli import output; "
        "output.write_table = lambda *_: signal.raise_signal(signal.SIGTERM); cli.main()"
    )
    words = ["stimuli", kind, "random:1", "random:2", "--overwrite", "--out", tmp_path]
    assert subprocess.run([sys.executable, "-c", program, *words]).returncode == 128 + signal.SIGTERM
    assert contents(tmp_path) == before


def test_the_command_keeps_the_set_that_holds_its_input(write, tmp_path, capsys):
    write(1)
    words = ["stimuli", "antiface", str(tmp_path / "random_01.obj"), "--out", str(tmp_path), "--overwrite"]
    assert main(words) == 1
    assert "is an input" in capsys.readouterr().err


@pytest.mark.parametrize("kind", ["morph", "distances"])
def test_a_set_records_its_model_and_the_command_names_the_synthetic_head(tmp_path, capsys, kind):
    more = ["--steps", "2", "--size", "32"] * (kind == "morph")
    assert main(["stimuli", kind, "random:1", "random:2", *more, "--out", str(tmp_path)]) == 0
    record = json.loads((tmp_path / "stimuli.json").read_text())
    assert "synthetic" in record["model"]
    assert ff.__version__ in record["software"]
    assert "synthetic head" in capsys.readouterr().out


def test_with_no_folder_named_each_set_gets_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    words = ["stimuli", "random", "--size", "32", "--count"]
    assert [main([*words, count]) for count in "21"] == [0, 0]
    assert [len(list(Path("stimuli", name).glob("*.obj"))) for name in ("random", "random_2")] == [2, 1]
    assert main([*words, "1", "--out", "stimuli/random"]) == 1
