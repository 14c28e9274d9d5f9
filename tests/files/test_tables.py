import csv
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facefold.io.folders import find_photographs, find_shapes, landmarks_beside
from facefold.io.manifest import read_manifest
from facefold.io.tables import read_table, write_table

HEADER = "subject,yaw,image,landmarks\n"
CLEAN = HEADER + "007,-22.5,shots/Zo\xeb.jpg,a.pts\nZo\xeb,45,shots/Zo\xeb.jpg,a.pts\n"
SAVED_OTHERWISE = {
    "clean": CLEAN,
    "semicolons": "sep=;\n" + CLEAN.replace(",", ";").replace("22.5", "22,5"),
    "tabs": CLEAN.replace(",", "\t"),
    "case": CLEAN.upper().replace("\nZO\xcb", "\nZo\xeb"),
    "mark": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "empty rows": CLEAN.replace("\n", ",,\n,,,\n\n"),
    "empty first column": "," + CLEAN.replace("\n", "\n,"),
    "title": "Study 2; by subject,and,so,on,and,on\n,,,\n" + CLEAN,
    "code fence": f"```csv\n{CLEAN}```",
    "code fence in a spreadsheet": f"Here it is:,,,\n```,,,\n{CLEAN}```,,,\n",
    "Markdown": "".join(f"| {line.replace(',', ' | ')} |\n" for line in CLEAN.splitlines()).replace(
        "\n", "\n|---|--:| :-- |---|\n", 1
    ),
    "repeated header": CLEAN + HEADER,
    "padding": CLEAN.replace(",", " , "),
    "quotes": "".join('"' + line.replace(",", '", "') + '"\n' for line in CLEAN.splitlines()),
    "backslashes": CLEAN.replace("shots/", ".\\shots\\"),
    "another computer": CLEAN.replace("shots/", "C:\\Users\\me\\shots\\"),
    "decomposed accents": CLEAN.replace("\xeb", "e\u0308"),
    "typography": CLEAN.replace("-", "\N{MINUS SIGN}").replace("45", "+45°"),
}


@pytest.fixture
def files(put):
    return put("shots/Zo\xeb.jpg", "x"), put("a.pts", "x")


@pytest.mark.parametrize("way", SAVED_OTHERWISE)
def test_a_manifest_saved_another_way_reads_the_same(put, files, way):
    samples = read_manifest(put("manifest.csv", SAVED_OTHERWISE[way]))
    assert samples == [("007", -22.5, *files), ("Zo\xeb", 45, *files)]


def test_a_manifest_of_bare_photographs_needs_no_landmarks_column(put, files):
    samples = read_manifest(put("manifest.csv", CLEAN.replace(",landmarks", "").replace(",a.pts", "")))
    assert samples == [("007", -22.5, files[0], None), ("Zo\xeb", 45, files[0], None)]


BAD = {
    "no columns named 'landmarks'": CLEAN.replace("landmarks", "points"),
    "no column yaw": CLEAN.replace("yaw", "angle"),
    "2 columns named 'yaw'": CLEAN.replace("landmarks", "landmarks,YAW"),
    "line 3: 'left' is not a number": CLEAN.replace("45", "left"),
    "line 3: yaw must be": CLEAN.replace("45", ""),
    "line 2 has 5 cells": CLEAN.replace("22.5", "22,5"),
    "line 2: there is no file other": CLEAN.replace("shots", "other"),
    "line 2 has no subject": CLEAN.replace("007", ""),
    "line 2 is not UTF-8": CLEAN.encode("cp1252"),
    "never closed": CLEAN.replace("a.pts", '"a.pts', 1),
    "line 4 is a row of totals": CLEAN + "Total,22.5\n",
    "line 4: 'right' is not a number": f"```\n{CLEAN.replace('45', 'right')}```\n",
    "no rows": HEADER,
}


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize("cause", BAD)
def test_bad_manifests_are_refused_by_name(put, refused, cause):
    refused(read_manifest, put("manifest.csv", BAD[cause]), cause)


def test_a_comma_is_decimal_only_where_the_column_shows_it(put):
    table = read_table(put("a.csv", "Ratings\nWho;Mean;Pay\na;3,615;1,250\nb;2,55;900\nc;;\n"))
    assert table.columns == ("who", "mean", "pay")
    np.testing.assert_array_equal(table.numbers("MEAN"), [3.615, 2.55, np.nan])
    with pytest.raises(ValueError, match=r"line 3: '1,250'.*write 1\.250 or 1250"):
        table.numbers("pay")


def test_text_stays_text_in_a_spreadsheet_and_files_stay_openable(tmp_path):
    at_risk = ["=cmd", "-1+2", "@x", "007", "+1", "\t=1", "1e5", "3-4", "[1]"]
    rows = [{"name": name, "image": Path("-1+2.png"), "t": -0.5} for name in [*at_risk, "Zo\xeb, 2"]]
    write_table(tmp_path / "a.csv", [*rows, {"step": np.int64(3)}])
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *written, last = csv.reader(file)
    assert header == ["name", "image", "t", "step"]
    assert [row[0] for row in written] == [f"'{name}" for name in at_risk] + ["Zo\xeb, 2"]
    assert written[0][1:] == ["./-1+2.png", "-0.5", ""]
    assert last == ["", "", "", "3"]
    assert (tmp_path / "a.csv").read_bytes().startswith(b"\xef\xbb\xbf")


@given(st.lists(st.text("'\"=-+@07.,;|e\xe9 \n", min_size=1).filter(lambda t: t == t.strip()), min_size=1))
def test_written_text_reads_back(tmp_path_factory, names):
    path = tmp_path_factory.getbasetemp() / "names.csv"
    write_table(path, [{"name": name, "count": 1} for name in names])
    assert read_table(path, ["name"]).text("name") == names


def test_photographs_get_landmarks_of_one_scheme(put, tmp_path):
    for name in "p10.JPG", "p2.png", "._p2.png", "p10.pts", "P2.PTS", "p2.tem", "notes.txt":
        put(name, "x")

    def found(suffix=None):
        return [(image.name, file and file.name) for image, file in find_photographs(tmp_path, suffix)]

    assert found() == [("p2.png", "P2.PTS"), ("p10.JPG", "p10.pts")]
    assert found("tem") == [("p2.png", "p2.tem"), ("p10.JPG", None)]
    put("p10.JPG.tem", "x")
    assert found() == [("p2.png", "p2.tem"), ("p10.JPG", "p10.JPG.tem")]
    assert [file.name for file in landmarks_beside(tmp_path / "p2.png")] == ["p2.tem", "P2.PTS"]


def test_shapes_are_meshes_if_there_are_any(put, tmp_path):
    outlines = [put(name, "x") for name in ("a.pts", "b.pts")]
    put("readme.txt", "x")
    assert find_shapes(tmp_path) == outlines
    put("a.tem", "x")
    other_format = put("c.ljson", "x")
    assert find_shapes(tmp_path) == [*outlines, other_format]
    meshes = [put(name, "x") for name in ("a.obj", "b.obj", "c.PLY")]
    assert find_shapes(tmp_path) == meshes
