import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import facefold as ff
from facefold.cli import main
from facefold.io.landmarks import read_faces
from facefold.io.reading import FileWarning
from tests.files import writers as w

FILES = {
    "a.pts": w.pts(),
    "a.tem": w.tem(),
    "v2.ljson": w.ljson(2),
    "v3.ljson": w.ljson(3),
    "a.asf": w.asf(),
    "wide.asf": w.asf(extra=[0, 0, 0]),
    "a.xml": w.dlib(),
    "openface.csv": w.openface(),
    "a.tps": w.tps(),
    "a.csv": w.plain(),
    "openface.pts": w.pts().replace(b"n_points", b"npoints"),
    "a.json": w.scalismo(w.POINTS),
    "a.tlms": w.tlms(w.POINTS),
    "numbered.csv": w.wide(),
    "named.csv": w.wide(column="point {n}.{axis}"),
    "a.txt": w.lines(w.POINTS).encode(),
}
NAN = np.nan


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(("mark", "ending"), [(b"", b"\n"), (b"\xef\xbb\xbf", b" \r\n\r\n"), (b"", b"\r")])
def test_every_format_gives_x_y_from_zero(put, tmp_path, name, mark, ending):
    ff.write_image(tmp_path / "face.bmp", np.zeros((64, 80), np.uint8))
    assert_allclose(ff.read_landmarks(put(name, mark + FILES[name].replace(b"\n", ending))), w.POINTS)


@pytest.mark.parametrize(
    "text",
    [
        "10.5,20.25\n-31,7",
        "X;Y\r\n10,5;20,25\r\n;\r\n\N{MINUS SIGN}31;7\r\n;\r\n",
        "10,5\t20,25\n-31\t7\n",
        "10,5 20,25\n-31 7\n",
        '"x","y"\n"10,5","20,25"\n"-31","7"\n',
        "sep=;\nFace 1;;\n;;\nname;y (px);x (px)\nleft eye;20,25;10,5\nchin;7;-31\n",
        '"x" "y"\n"1" 10.5 20.25\n"2" -31 7\n',
        "# x and y in pixels\n10.5 20.25\n-31 7\n",
        "row,col\n20.25,10.5\n7,-31\n",
        "# clicked twice, 1 2\n# y x\n2.025e1 1.05e1\n7 -31\n",
        "left eye,10.5,20.25\nchin,-31,7\n",
        ",0,1\n0,10.5,20.25\n1,-31,7\n",
        ",x,y,score\n0,10.5,20.25,0.9\n1,-31,7,0.8\n",
        "nom;x;y\nnez_\xe9;10,5;20,25\nmenton;-31;7\n".encode("cp1252"),
    ],
)
def test_tables_as_spreadsheets_save_them(put, text):
    assert ff.read_landmarks(put("a.csv", text)).tolist() == [[10.5, 20.25], [-31, 7]]


@pytest.mark.parametrize("name", ["a.csv", "a.txt", "numbered.csv", "openface.csv", "a.tps"])
def test_a_code_fence_round_a_pasted_table_is_no_row(put, name):
    assert_allclose(ff.read_landmarks(put(name, b"```csv\n" + FILES[name] + b"\n```\n")), w.POINTS)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "x,y\nNA,NA\n1,2\n"),
        ("a.csv", "x,y\n#N/A,5\n1,2\n"),
        ("a.csv", "name,x,y\near,,\nchin,1,2\n"),
        ("a.tps", "lm=2\n-1 -1\n1 2\n"),
        ("a.ljson", w.ljson(2, [[None, None], [2, 1]])),
        ("a.ljson", w.ljson(3, [None, [2, 1]])),
    ],
)
def test_missing_points_are_nan_and_keep_their_row(put, name, content):
    assert_array_equal(ff.read_landmarks(put(name, content)), [[NAN, NAN], [1, 2]])


def test_ljson_swaps_only_2d_points(put):
    assert ff.read_landmarks(put("a.ljson", w.ljson(3, [[1, 2, 3]]))).tolist() == [[1, 2, 3]]


def test_dlib_parts_are_in_numerical_order_and_shared_between_boxes(put):
    second = b"</box><box><part name='10' x='1' y='2'/></box><box/>"
    path = put("a.xml", w.dlib([10, 11, 2, 0, 1, 9]).replace(b"</box>", second))
    assert_array_equal(ff.read_landmarks(path, 0), w.POINTS[[3, 4, 2, 5, 0, 1]])
    assert_array_equal(ff.read_landmarks(path, 1), [[NAN, NAN]] * 4 + [[1, 2], [NAN, NAN]])


def test_openface_takes_lower_case_columns_and_heeds_success(put):
    path = put("a.csv", w.openface([1, 0, 1]))
    assert_array_equal(ff.read_landmarks(path, 2), w.POINTS + 2)
    assert np.isnan(ff.read_landmarks(path, 1)).all()
    resaved = w.openface().replace(b", ", b";").replace(b".", b",")
    assert_array_equal(ff.read_landmarks(put("b.csv", resaved)), w.POINTS)


def test_tps_specimens_by_place_or_name(put):
    path = put("a.tps", w.tps() + b"LM3=1\n1,5 2 3\nIMAGE=C:\\cr\xe2nes\\b.jpg\n")
    assert ff.read_landmarks(path, "b.jpg").tolist() == ff.read_landmarks(path, -1).tolist() == [[1.5, 2, 3]]
    first = read_faces(path)[0]
    assert (first.name, first.scale, first.curves[0].tolist()) == ("first", 0.5, [[1, 2], [3, 4]])
    for index, cause in (None, "2 sets.*index.*'first'"), (2, "index"), (0.0, "index"), ("c", "0 sets named"):
        with pytest.raises(ValueError, match=cause):
            ff.read_landmarks(path, index)


def test_tps_is_turned_upright_by_the_height_of_its_image(put, tmp_path):
    ff.write_image(
        tmp_path / "a.png", np.zeros((100, 40), np.uint8)
    )  # converted from the a.jpg that it names
    (face,) = read_faces(put("skulls.tps", w.tps()))
    assert_array_equal(face.points, [0, 99] + w.POINTS * [1, -1])
    assert face.curves[0].tolist() == [[1, 97], [3, 95]]
    with pytest.warns(FileWarning, match="1 specimens have no image"):
        first, second = read_faces(put("skulls.tps", w.tps() + w.tps().replace(b"a.jpg", b"b.jpg")))
    assert_array_equal(first.points, second.points)


RAS = w.VERTICES * [-1, -1, 1]
IN_3D = {
    "a.fcsv": w.fcsv(),
    "renamed.csv": w.fcsv("RAS", RAS),
    "old.fcsv": w.fcsv(0, RAS),
    "excel.fcsv": w.fcsv("RAS;;;", RAS).replace(b",", b";"),
    "lps.csv": w.slicer_table(),
    "ras.csv": w.slicer_table("ras", RAS),
    "lps.mrk.json": w.markups(),
    "ras.mrk.json": w.markups("RAS", RAS),
    "a.pp": w.picked_points(),
    "a.json": w.scalismo(),
    "a.tlms": w.tlms(),
    "wide.txt": w.wide([w.VERTICES]).replace(b",", b" "),
    "cloud.txt": w.lines([*point, *color] for point, color in zip(w.VERTICES, w.COLORS, strict=True)),
}


@pytest.mark.parametrize("name", IN_3D)
def test_3d_points_come_as_written_and_slicers_in_lps(put, name):
    assert_array_equal(ff.read_landmarks(put(name, IN_3D[name])), w.VERTICES)


@pytest.mark.parametrize(
    ("name", "placed", "unplaced"),
    [
        ("a.fcsv", b"F-0,,", b"F-0,,,0,0"),
        ("lps.csv", b",1,1,1,0", b",0,1,1,0"),
        ("lps.mrk.json", b'"defined"', b'"missing"'),
        ("a.pp", b'active="1"', b'active="0"'),
        ("a.tlms", b" 1 ", b" 0 "),
    ],
)
def test_a_point_that_was_never_placed_is_missing(put, name, placed, unplaced):
    points = ff.read_landmarks(put(name, IN_3D[name].replace(placed, unplaced, 1)))
    assert_array_equal(points, [[NAN] * 3, *w.VERTICES[1:]])


def test_frames_of_two_people_are_never_mixed(put):
    rows = [[1, 0, 1, 2, 3, 4], [1, 1, 5, 6, 7, 8], [2, 0, 9, 10, 11, 12]]
    path = put("a.csv", w.lines([["frame", "face_id", "x_0", "x_1", "y_0", "y_1"], *rows], separator=", "))
    with pytest.warns(FileWarning, match="faces 0, 1, and only 0") as caught:
        assert ff.read_landmarks(path, 1).tolist() == [[9, 11], [10, 12]]
    assert caught[0].filename == __file__
    assert ff.read_landmarks(path, person=1).tolist() == [[5, 7], [6, 8]]
    with pytest.raises(ValueError, match="person must be one of 0, 1"):
        read_faces(path, person=2)


def test_a_row_for_each_specimen_is_chosen_by_name(put):
    assert_array_equal(
        ff.read_landmarks(put("a.csv", w.wide([w.POINTS, 2 * w.POINTS])), "s1.jpg"), 2 * w.POINTS
    )


@pytest.mark.parametrize("name", ["skulls.tps", "skulls.csv"])
def test_one_file_of_specimens_is_a_training_set(put, tmp_path, rng, name):
    shapes = w.POINTS + rng.normal(size=(8, 6, 2))
    scaled = "".join(
        f"LM=6\n{w.lines(shape * n)}ID={n}\nSCALE={1 / n}\n" for n, shape in enumerate(shapes, 1)
    )
    path = put(name, scaled if name.endswith(".tps") else w.wide(shapes))
    assert main(["train", str(path), "--out", str(tmp_path / "a.ffm")]) == 0
    for model in ff.ShapeModel.train(path, None), ff.load_model(tmp_path / "a.ffm"):
        assert_allclose(model.mean, ff.ShapeModel.train(shapes, None).mean)


def test_npy_holds_one_face_or_a_stack(put):
    points = ff.read_landmarks(put("a.npy", w.saved(np.save, w.MODES)), 1)
    assert points.dtype == np.float32
    assert_array_equal(points, w.MODES[1])
    assert_array_equal(
        ff.read_landmarks(put("b.npy", w.saved(np.save, np.asfortranarray(w.POINTS)))), w.POINTS
    )


BAD = [
    ("a.pts", w.pts()[:-1], "cut off"),
    ("a.pts", w.pts().replace(b"  6", b" 68"), "declares 68 points but has 6"),
    ("a.pts", w.pts().replace(b"  6", b" 99999999999"), "the limit is"),
    ("a.tem", b"5" + w.tem()[1:], "line 8 holds another"),
    ("a.tem", b"7" + w.tem()[1:], "line 10 has 1 values"),
    ("a.tps", "LM=3\n1 2\nID=a\n", "declares 3 points, but 1 follow"),
    ("a.asf", w.asf(), r"face\.bmp"),
    ("a.ljson", w.ljson()[:-9], "JSON"),
    ("a.ljson", "[" * 100_000, "JSON"),
    ("a.xml", w.dlib([0, 1, 2, 3, 4, 4]), "two parts of one name"),
    ("a.xml", "<dataset/>", "no landmarks"),
    ("a.csv", w.openface()[:-20], "cut off"),
    ("a.csv", w.openface().lower(), "case"),
    ("a.csv", "#DIV/0!,2\n3,4\n", "line 1: '#DIV/0!' is not a number"),
    ("a.csv", "1O,2\n3,4\n", "line 1: '1O' is not a number"),
    ("a.csv", "x;y\n1,234;56\n", "decimal comma or a thousands separator"),
    ("a.csv", "x,y\n10,5,20,25\n", "line 2 has 4 cells"),
    ("a.csv", "x,y\n1,inf\n", "finite"),
    ("a.csv", "name,x,y\na,1,2\nTotal,1,2\n", "totals"),
    ("a.csv", "name,x,y\na,1,2\nA footnote\n", "line 3 has no coordinates"),
    ("a.csv", "0,1\n10.5,20\n", "header"),
    ("a.csv", w.lines([[n, *point] for n, point in enumerate(w.POINTS)]), "may number the points"),
    ("a.csv", w.lines(w.POINTS.T), "needs 2 or 3"),
    ("a.csv", "id,x1,y1,x2,y2,x3\na,1,2,3,4,5\n", "point 3 has no column for y"),
    ("a.csv", "id,x1,y1,x2,y2\na,1,5,2,3,4\n", "line 2 has 6 cells"),
    ("a.fcsv", w.fcsv("IJK"), "LPS or RAS"),
    ("a.json", "{}", "not the JSON of"),
    ("a.tlms", "eye 10 20\n", "whether it is visible"),
    ("a.xlsx", "PK", "workbook; save the sheet as CSV"),
    ("a.npy", w.saved(np.save, np.array([{}])), "pickled"),
    ("a.npy", w.saved(np.save, w.POINTS).replace(b"(6, 2), }        ", b"(600000000, 2), }"), "declares"),
    ("a.npy", w.saved(np.save, w.POINTS.T), "shape"),
]


@pytest.mark.parametrize(("name", "content", "cause"), BAD, ids=[f"{name} {cause}" for name, _, cause in BAD])
def test_bad_or_ambiguous_files_are_refused_by_name(put, refused, name, content, cause):
    refused(ff.read_landmarks, put(name, content), cause)


@pytest.mark.parametrize("name", ["a.pts", "a.tem", "a.csv"])
def test_writing_round_trips(tmp_path, rng, name):
    points = rng.normal(300, 100, (9, 2))
    points[[0, -1]] = NAN
    ff.write_landmarks(tmp_path / name, points)
    assert_allclose(ff.read_landmarks(tmp_path / name), points, rtol=1e-15)


def test_pts_is_written_from_one_and_in_2d(tmp_path):
    ff.write_landmarks(tmp_path / "a.pts", [[0, 1.5]])
    assert (tmp_path / "a.pts").read_text() == "version: 1\nn_points: 1\n{\n1.0 2.5\n}\n"
    with pytest.raises(ValueError, match="shape"):
        ff.write_landmarks(tmp_path / "a.pts", w.VERTICES)


@pytest.mark.parametrize("rule", ["|---|---|", "|:-:|:-:|", "| - | - |"])
def test_only_the_line_under_a_markdown_header_is_its_rule(put, rule):
    table = f"| x | y |\n{rule}\n| 1 | 2 |\n| 5 | 6 |\n| 7 | 9 |\n"
    assert ff.read_landmarks(put("a.csv", table)).tolist() == [[1, 2], [5, 6], [7, 9]]
    with pytest.raises(ValueError, match="line 4: '--'"):
        ff.read_landmarks(put("b.csv", table.replace("5 | 6", "-- | --")))
