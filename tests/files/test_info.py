import pytest

from facefold import _core
from facefold.cli import main
from tests.files import writers as w
from tests.fuzz.parsers import add_companions


def test_with_no_file_it_describes_the_install(capsys):
    assert main(["info"]) == 0
    lines = dict(line.split("  ", 1) for line in capsys.readouterr().out.splitlines())
    assert lines["instruction set"].split()[0] == _core.INSTRUCTION_SET
    assert {"facefold", "threads", "extra hdf5", "extra detect", "extra dask"} < set(lines)


CASES = {
    "a.obj": (w.obj, ["6, of which 1 are in no triangle", "z -2.25 to 9", "no image was found"]),
    "a.pts": (w.pts, ["count from 1", "6 in 2D", "x 10.5 to 31"]),
    "a.tps": (lambda: w.tps() * 2, ["2; choose one", "'first'", "0.5"]),
    "frames.csv": (lambda: w.openface([0, 1]), ["OpenFace", "6 missing"]),
    "points.csv": (w.plain, ["6 in 2D"]),
    "manifest.csv": (w.manifest, ["manifest", "-22.5 (1), 45 (1)"]),
    "people.csv": (lambda: "subject,age,rating\n1,20,3\n2,30,4\n", ["subject, age, rating"]),
    "groups.csv": (lambda: "name,group\nana,old\nben,young\n", ["table", "name, group"]),
    "specimens.csv": (lambda: "subject,x1,y1,x2,y2\nana,1,2,3,4\n", ["a row for each specimen", "2 in 2D"]),
    "a.mat": (w.basel, ["Basel 2009", "3 modes", "standard deviation", "in um"]),
    "a.h5.json": (w.statismo_json, ["Statismo", "3 modes"]),
    "a.mrk.json": (w.markups, ["LPS", "6 in 3D"]),
    "a.ffm": (w.archive, ["facefold model", "6 vertices"]),
    "face.bmp": (None, ["80 x 64, RGB, uint8", "face.pts"]),
    ".": (None, ["2, 1 with landmarks in .pts"]),
}


@pytest.mark.parametrize("name", CASES)
def test_it_says_what_a_file_is_and_how_it_was_understood(put, tmp_path, capsys, name):
    build, phrases = CASES[name]
    add_companions(tmp_path)
    assert main(["info", str(put(name, build()) if build else tmp_path / name)]) == 0
    output = capsys.readouterr().out
    assert [phrase for phrase in phrases if phrase not in output] == []


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.ffm", w.archive()[:-9], "cut off"),
        ("a.csv", w.manifest(), "no file face.bmp"),
        ("a.abcd", "x", "known kind"),
    ],
    ids=["model", "manifest", "unknown"],
)
def test_a_bad_file_gives_one_line_and_a_failure(put, capsys, name, content, cause):
    assert main(["info", str(put(name, content))]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert name in line
    assert cause in line


def test_what_is_left_out_is_one_line(put, capsys):
    assert main(["info", str(path := put("a.xyz", "1 2 3\nnan nan nan\n"))]) == 0
    assert capsys.readouterr().err == f"facefold: {path}: 1 points with no finite position are left out\n"
