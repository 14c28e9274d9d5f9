import itertools
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

import facefold as ff
from facefold.io.folders import find_shapes
from facefold.io.reading import FileWarning
from tests.files import writers as w

pytestmark = pytest.mark.filterwarnings("ignore:.*lines are left out")

ENCODINGS = ["ascii", "binary_little_endian", "binary_big_endian"]
TEXT_FILES = {
    "a.obj": w.obj(),
    "a.ply": w.ply(),
    "a.stl": w.stl(False),
    "a.vtk": w.vtk(),
    "a.off": w.off(),
    "a.xyz": w.xyz(),
}
SQUARE = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\n"


def assert_is_pyramid(mesh):
    assert_array_equal(mesh.vertices, w.VERTICES)
    assert_array_equal(mesh.triangles, w.TRIANGLES)
    assert mesh.triangles.dtype == np.int32


def test_obj_keeps_vertices_through_seams_groups_quads_and_unused_vertices(put):
    mesh = ff.read_mesh(put("a.obj", w.obj()))
    assert_is_pyramid(mesh)
    assert_array_equal(mesh.uv[mesh.uv_triangles[2]], [[0, 0], [1, 1], [0, 1]])


def test_obj_negative_indices_count_back_from_their_own_line(put):
    text = "v 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nf -3/-1 -2/-1 -1/-1\n"
    text += "o b\nv 5 5 5\nvt 1 1\nf -1/-1 1/1 -2/-2\nv 6 6 6\n"
    mesh = ff.read_mesh(put("a.obj", text))
    assert mesh.triangles.tolist() == [[0, 1, 2], [3, 0, 2]]
    assert mesh.uv_triangles.tolist() == [[0, 0, 0], [1, 0, 0]]


@pytest.mark.parametrize(
    "faces",
    [
        "f 1 2 3 4",
        "vn 0 0 1\nf 1//1 2//1 3//1 4//1\n",
        "vt 0 0\nvn 0 0 1\nf 1/1/1 2/1/1 3/1/1\nf 1 3 4\n",
        "f 1/1 2/2 3/3 4/4\n",
        "  f\t1  2 \\\n 3 4 # a quad\n",
        "# from C:\\scans\\\nf 1 2 3 4\nl 1 2\nf 1 2\ns off\nvp 0.5\n",
    ],
)
def test_obj_faces_in_every_spelling(put, faces):
    mesh = ff.read_mesh(put("a.obj", SQUARE + faces))
    assert len(mesh.vertices) == 4
    assert mesh.triangles.tolist() == [[0, 1, 2], [0, 2, 3]]


def test_obj_vertices_with_colours_or_weights(put):
    assert_allclose(ff.read_mesh(put("a.obj", "v 1 2 3 255 51 0\n")).colors, [[1, 0.2, 0]])
    cloud = ff.read_mesh(put("b.obj", "v 1 2 3 1\nv +4 5e0 .6\n"))
    assert cloud.vertices.tolist() == [[1, 2, 3], [4, 5, 0.6]]
    assert cloud.triangles is None
    assert cloud.colors is None


def test_obj_texture_is_found_though_named_on_windows(put, tmp_path, rng):
    image = rng.integers(0, 256, (4, 5, 3), np.uint8)
    path = put("a.obj", b"mtllib my skin.mtl\nusemtl skin\n" + w.obj())
    put("my skin.mtl", "newmtl skin\r\n\tmap_Kd -bm 0.5 -clamp on C:\\Scans\\Left Cheek.PNG\r\n")
    with pytest.warns(FileWarning, match="Left Cheek.PNG could not be read"):
        assert ff.read_mesh(path).texture is None
    ff.write_image(tmp_path / "left cheek.png", image)
    assert_array_equal(ff.read_mesh(path).texture, image)
    assert ff.read_mesh(path, texture=False).texture is None


def test_obj_with_several_textures_gives_each_triangle_its_own(put, tmp_path):
    ff.write_image(tmp_path / "a.png", np.uint8([[10, 20], [30, 40]]))
    ff.write_image(tmp_path / "b.png", np.arange(48, dtype=np.uint8).reshape(4, 4, 3) + 100)
    put("a.mtl", "newmtl a\nmap_Kd a.png\nnewmtl b\nmap_Kd b.png\n")
    faces = "vt 0.1 0.9\nusemtl b\nf 1/1 2/1 3/1\nusemtl a\nf 1/1 3/1 4/1\n"
    mesh = ff.read_mesh(put("a.obj", f"mtllib a.mtl\n{SQUARE}{faces}"))
    u, v = mesh.uv[mesh.uv_triangles[:, 0]].T
    height, width, _ = mesh.texture.shape
    top_left = mesh.texture[((1 - v) * height).astype(int), (u * width).astype(int)]
    assert top_left.tolist() == [[100, 101, 102], [10, 10, 10]]


@pytest.mark.parametrize("polygons", [w.POLYGONS, w.TRIANGLES], ids=["mixed", "triangles"])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_ply(put, tmp_path, encoding, polygons):
    ff.write_image(tmp_path / "skin.png", np.zeros((2, 3), np.uint8))
    mesh = ff.read_mesh(put("a.ply", w.ply(encoding, polygons, "TextureFile skin.png")))
    assert_is_pyramid(mesh)
    assert_allclose(mesh.colors, w.COLORS / 255)
    assert_array_equal(mesh.uv[mesh.uv_triangles], w.VERTICES[w.TRIANGLES, :2] / 2)
    assert mesh.texture.shape == (2, 3)


@pytest.mark.parametrize("binary", [False, True])
def test_stl_merges_corners_in_order_of_first_use(put, binary):
    first_use = [5, 0, 1, 4, 2]
    for vertices in w.VERTICES, 1 - 2 * w.VERTICES[::-1]:
        mesh = ff.read_mesh(put("a.stl", w.stl(binary, vertices)))
        assert_array_equal(mesh.vertices, vertices[first_use])
        assert_array_equal(np.take(first_use, mesh.triangles), w.TRIANGLES)


def test_stl_takes_minus_zero_for_zero(put):
    text = w.stl(False).replace(b"vertex 0.0 0.0 0.0", b"vertex -0.0 0.0 -0.0", 1)
    assert len(ff.read_mesh(put("a.stl", text)).vertices) == 5


@pytest.mark.parametrize(("binary", "offsets", "grid"), list(itertools.product([False, True], repeat=3)))
def test_vtk(put, binary, offsets, grid):
    polygons = [[1, 3]] * grid + w.POLYGONS
    mesh = ff.read_mesh(put("a.vtk", w.vtk(binary, offsets, grid, polygons)))
    assert_is_pyramid(mesh)
    assert_allclose(mesh.colors, w.COLORS / 255, atol=1e-6)


def test_vtk_strips_keep_their_winding(put):
    mesh = ff.read_mesh(put("a.vtk", w.vtk(polygons=[[0, 1, 2, 3, 4], [5, 4, 3]], keyword="TRIANGLE_STRIPS")))
    assert mesh.triangles.tolist() == [[0, 1, 2], [2, 1, 3], [2, 3, 4], [5, 4, 3]]


@pytest.mark.parametrize("name", TEXT_FILES)
@pytest.mark.parametrize("ending", [b"\r\n", b"\r", b" \n\n"])
def test_text_saved_another_way_reads_the_same(put, name, ending):
    clean = ff.read_mesh(put(name, TEXT_FILES[name]))
    other = ff.read_mesh(
        put(name.upper(), b"\xef\xbb\xbf" + TEXT_FILES[name].replace(b"\n", ending).rstrip())
    )
    assert_array_equal(other.vertices, clean.vertices)
    assert_array_equal(other.triangles, clean.triangles)


BAD = [
    ("a.obj", SQUARE + "f 0 1 2\n", "triangle 1 uses vertex 0, out of the range 1 to 4"),
    ("a.obj", SQUARE + "f 1 2 3\nf 1 2 5\n", "triangle 2 uses vertex 5"),
    ("a.obj", SQUARE + "f 1 2 4294967299\n", "out of the range"),
    ("a.obj", SQUARE + "f 1 2", "cut off"),
    ("a.obj", "v 1 2 3\nv 1 2\nv 1 2 3 4\n", "line 2 has 2 numbers"),
    ("a.obj", "v 1,5 2,5 3,5\n", "decimal points"),
    ("a.obj", "v 1 nan 3\n", "finite"),
    ("a.obj", SQUARE.encode("utf-16"), "UTF-8"),
    ("a.obj", "", "empty"),
    ("a.ply", w.ply(polygons=w.TRIANGLES % 5).replace(b"\n3 0 0 1", b"\n3 0 0 6"), "out of range 0 to 5"),
    ("a.ply", w.ply().replace(b"vertex 6", b"vertex 99999999999"), "the limit is"),
    ("a.ply", w.ply(ENCODINGS[1]).replace(b"face 5", b"face 90000000"), "cut off"),
    ("a.ply", w.ply(ENCODINGS[1])[:-1], "cut off"),
    ("a.ply", w.ply() + b"1 2\n", "more numbers"),
    ("a.stl", w.stl(True)[:-1], "declares 6 triangles but holds 5"),
    ("a.stl", struct.pack("<80xI", 2**32 - 1), "declares 4,294,967,295"),
    ("a.stl", w.stl(False)[:-30], "cut off"),
    ("a.vtk", w.vtk(polygons=w.TRIANGLES + 1), "1-based"),
    ("a.vtk", w.vtk(True).replace(b"POINTS 6", b"POINTS 90000000"), "cut off"),
    ("a.vtk", w.vtk().replace(b"POINTS 6", b"POINTS 5"), "declares 15 numbers"),
    ("a.vtk", w.vtk().replace(b"POLYDATA", b"STRUCTURED_POINTS"), "STRUCTURED_POINTS"),
    ("a.abcd", "text", r"\.obj, \.ply"),
    ("a.fbx", "text", "seems to be an FBX scene; export it as OBJ"),
    ("a.obj", "version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ("a.ply", "<!DOCTYPE html>", "a web page"),
    ("a.obj", w.ply(), r"seems to be a \.ply mesh"),
    ("a.obj", SQUARE + "f 1 2 3x\n", "line 5 holds '3x'"),
    ("a.off", w.off()[:-3], "cut off"),
    ("a.off", w.off().replace(b"6 5 0", b"6 6 0"), "declares 6 vertices and 6 faces"),
    ("a.xyz", "1 2 3\n4 5\n", "line 2 has 2 values"),
    ("a.xyz", "3\n1 2 3\n4 5 6\n", "declares 3 points"),
    ("a.xyz", "x,y,z,a\n1,,3,4\n", "columns that line 1 names is empty"),
    ("a.xyz", "x,y,z\nabout 1,2,3\n4,5,6\n", "line 2: 'about 1' is not a number"),
    ("a.csv", "0,1,2\n1.5,2,3\n4,5,6\n", "may be a point or pandas's header"),
]


@pytest.mark.parametrize("colors", ["", " 200 100 50"])
def test_a_clouds_row_numbers_are_not_its_x(put, rng, colors):
    points = rng.normal(size=(9, 3)).round(3)
    text = "".join(f"{number**2} {x} {y} {z}{colors}\n" for number, (x, y, z) in enumerate(points, 3))
    np.testing.assert_allclose(ff.read_mesh(put("a.xyz", text)).vertices, points)


@pytest.mark.parametrize(("name", "content", "cause"), BAD, ids=[f"{name} {cause}" for name, _, cause in BAD])
def test_bad_meshes_are_refused_by_name(put, refused, name, content, cause):
    refused(ff.read_mesh, put(name, content), cause)


def test_training_names_the_first_mesh_that_does_not_correspond(put, tmp_path):
    put("face1.obj", SQUARE + "f 1 2 3 4\n")
    put("face2.obj", SQUARE + "f 2 3 4 1\n")
    put("face10.obj", SQUARE + "v 1 1 1\nf 1 2 3 4\n")
    with pytest.raises(ValueError, match=r"face2\.obj.*correspond"):
        ff.ShapeModel.train(find_shapes(tmp_path))


@pytest.mark.parametrize("suffix", [".obj", ".ply"])
@given(data=st.data(), width=st.sampled_from([32, 64]))
def test_writing_loses_nothing(tmp_path_factory, suffix, data, width):
    vertices = data.draw(arrays(f"f{width // 8}", (6, 3), elements=st.floats(-(2**40), 2**40, width=width)))
    path = tmp_path_factory.getbasetemp() / f"written{suffix}"
    ff.write_mesh(path, np.asfortranarray(vertices), w.TRIANGLES.astype(np.uint8), w.COLORS)
    mesh = ff.read_mesh(path)
    assert_array_equal(mesh.vertices.astype(vertices.dtype), vertices)
    assert_array_equal(mesh.triangles, w.TRIANGLES)
    assert_allclose(mesh.colors, w.COLORS / 255, atol=1e-6)


def test_obj_has_round_indices_in_full_and_any_double_exactly(tmp_path):
    vertices = np.zeros((100_000, 3))
    vertices[:2] = [-2.2250738585072014e-308, 1e14, 0.1], [-1e-30, 2**40 + 0.5, 1 / 3]
    ff.write_mesh(tmp_path / "a.obj", vertices, [[0, 1, 99_999]])
    lines = (tmp_path / "a.obj").read_text().splitlines()
    assert [[*map(float, line.split()[1:])] for line in lines[:2]] == vertices[:2].tolist()
    assert lines[-1] == "f 1 2 100000"


@pytest.mark.parametrize("name", ["a.obj", "a.ply"])
def test_libigl_reads_what_we_write(tmp_path, name):
    ff.write_mesh(tmp_path / name, w.VERTICES, w.TRIANGLES)
    vertices, triangles = pytest.importorskip("igl").read_triangle_mesh(tmp_path / name)
    assert_array_equal(vertices, w.VERTICES)
    assert_array_equal(triangles, w.TRIANGLES)
