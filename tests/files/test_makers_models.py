import json
import os
import pickle
import struct
import sys
import zlib
from unittest import mock

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import facefold as ff
from facefold.shape.formats import export_statismo, open_model
from tests.files import writers as w


def assert_is_pyramid(model):
    assert_array_equal(model.mean, w.VERTICES)
    assert_allclose(model.modes[:3], w.MODES, rtol=1e-5)
    corners, expected = model.mean[model.triangles], w.VERTICES[w.TRIANGLES]
    # Any corner may come first, but each triangle must face the same way.
    assert_array_equal(*(np.cross(c[:, 1] - c[:, 0], c[:, 2] - c[:, 0]) for c in (corners, expected)))


@pytest.mark.parametrize("version", [None, (0, 8), (0, 9), (1, 0)])
@pytest.mark.parametrize("group", ["", "shape/"])
def test_statismo_modes_are_one_standard_deviation_in_every_version(put, version, group):
    assert_is_pyramid(ff.load_model(put("a.h5", w.statismo(version, group))))


def test_statismo_basis_need_not_be_orthonormal(put):
    changes = {"model/pcaBasis": w.MODES.reshape(3, -1).T / 2, "model/pcaVariance": [4, 4, 4]}
    assert_is_pyramid(ff.load_model(put("a.h5", w.statismo(changes=changes))))


@pytest.mark.parametrize(
    "mesh",
    [
        {"reference": np.frombuffer(w.vtk(binary=True), np.int8)},
        {"reference-mesh/vertex-coordinates": w.VERTICES, "reference-mesh/triangle-list": w.TRIANGLES},
    ],
)
def test_older_statismo_files_hold_their_mesh_in_other_ways(put, mesh):
    changes = {
        f"representer/{name}": value for name, value in (mesh | {"points": None, "cells": None}).items()
    }
    assert_is_pyramid(ff.load_model(put("a.h5", w.statismo(None, changes=changes))))


@pytest.mark.parametrize("text", [None, "tip 1 2 1.5 -4.5\nfar 1 18 18 18\n"])
def test_basel_2017_has_expressions_colour_and_landmarks_on_its_reference(put, text):
    changes = {"expression/model/mean": np.full(18, 0.25)}
    if text:
        changes |= {"metadata/landmarks/json": None, "metadata/landmarks/text": text}
    model, _, notes = open_model(put("a.h5", w.statismo(group="shape/", changes=changes)))
    expected = w.VERTICES + w.MODES[1] + 0.25 - 2 * w.EXPRESSIONS[0]
    assert_allclose(model.decode([0, 1, 0], [-2, 0]), expected, atol=1e-5)
    assert_allclose(model.colors, w.COLORS / 255, rtol=1e-6)
    assert_allclose(model.color_modes, w.COLOR_MODES, rtol=1e-5)
    assert (model.landmarks.tolist(), model.units, model.blendshapes) == ([5, 3], "mm", False)
    assert "tip, far" in notes[-1]


def matlab_73(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        file.update({name: array.T for name, array in w.basel_arrays().items() if name != "note"})
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    return path.read_bytes()


@pytest.mark.parametrize("layout", ["plain", "compressed", "7.3"])
def test_basel_2009(put, tmp_path, layout):
    content = matlab_73(tmp_path / "a.mat") if layout == "7.3" else w.basel(layout == "compressed")
    model = ff.load_model(put("a.mat", content))
    assert_is_pyramid(model)
    assert_allclose(model.colors, w.COLORS / 255, rtol=1e-6)
    assert_allclose(model.color_modes, w.COLOR_MODES / 255, rtol=1e-5)
    assert model.units == "um"


@pytest.mark.parametrize("protocol", [0, 1, 2, 4, 5])
def test_flame_without_chumpy(put, rng, protocol):
    rest = rng.normal(size=(397, 6, 3))
    model = ff.load_model(put("a.pkl", w.flame(np.concatenate([w.MODES, rest]).transpose(1, 2, 0), protocol)))
    assert_is_pyramid(model)
    assert_array_equal(model.expressions, rest[-100:])
    assert (model.n_components, model.units, model.blendshapes) == (300, "m", False)
    assert "chumpy" not in sys.modules


def test_a_pickle_from_python_2_holds_its_arrays_as_strings(put):
    def array(name, values, code):
        data = values.astype(code).tobytes()
        shape = b"(" + b"".join(b"K%c" % length for length in values.shape) + b"t"
        dtype = b"cnumpy\ndtype\nU\x02%bK\x00K\x01\x87R(K\x03U\x01<NNNtb" % code[1:].encode()
        start = b"cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b\x87R"
        state = b"(K\x01" + shape + dtype + b"\x89T" + struct.pack("<I", len(data)) + data + b"tb"
        return b"U%c%b" % (len(name), name) + start + state

    arrays = (
        (b"v_template", w.VERTICES, "<f8"),
        (b"f", w.TRIANGLES, "<u4"),
        (b"shapedirs", w.MODES.transpose(1, 2, 0), "<f8"),
    )
    assert_is_pyramid(
        ff.load_model(put("a.pkl", b"\x80\x02}(" + b"".join(array(*a) for a in arrays) + b"u."))
    )


@pytest.mark.parametrize(
    "name", ["flame_static_embedding.pkl", "flame_static_embedding_68.pkl", "landmark_embedding.npy"]
)
def test_flame_landmarks_lie_beside_it(put, name):
    which, weights = np.array([1]), np.array([[0.5, 0.25, 0.25]])
    if name.endswith(".pkl"):
        put(name, pickle.dumps({"lmk_face_idx": which, "lmk_b_coords": weights}))
    else:
        put(
            name, w.saved(np.save, {"full_lmk_faces_idx": which[None], "full_lmk_bary_coords": weights[None]})
        )
    model = ff.load_model(put("a.pkl", w.flame(w.MODES.transpose(1, 2, 0))))
    assert_array_equal(model.landmark_points.locate(model.mean), weights @ w.VERTICES[w.TRIANGLES[1]])


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_flames_landmarks_in_python_2s_text_protocol(put, ending):
    put("flame_static_embedding.pkl", w.flame_landmarks().replace(b"\n", ending))
    model = ff.load_model(put("a.pkl", w.flame(w.MODES.transpose(1, 2, 0))))
    assert_array_equal(
        model.landmark_points.locate(model.mean), [[0.5, 0.25, 0.25] @ w.VERTICES[w.TRIANGLES[1]]]
    )


def test_no_pickle_runs_code(put, refused, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    refused(ff.load_model, put("a.pkl", pickle.dumps({"f": Trap()})), "would call .*mkdir")
    refused(ff.load_model, put("a.npz", w.saved(np.savez, mean=[Trap()], modes=w.MODES)), "pickled")
    assert not (tmp_path / "ran").exists()


def test_gnm(put):
    model = ff.load_model(put("a.npz", w.gnm(np.savez_compressed)))
    assert_is_pyramid(model)
    assert_array_equal(model.expressions, w.EXPRESSIONS)
    assert (model.expression_names, model.units, model.blendshapes) == (
        ("left_eye_000", "tongue_000"),
        "m",
        False,
    )


def test_gnm_landmarks_follow_the_jaw_in_order(put):
    vertices = np.column_stack([np.arange(68), np.abs(np.arange(68) - 8), np.zeros(68)])
    order = [0, 1, 6, 5, 4, 3, 2, *range(7, 68)]
    put(
        "data/landmarks/head_sparse_68.txt",
        w.lines([vertex, 0.999, 0, "0.000", 1, "0.000"] for vertex in order),
    )
    model = ff.load_model(put("data/versions/v3_0/gnm_head.npz", w.gnm(vertices=vertices)))
    assert_allclose(model.landmark_points.locate(model.mean), vertices)


def test_gnms_cache_takes_its_landmarks_from_the_installed_package(put, tmp_path, monkeypatch):
    put("cache/gnm/models/v3_0/gnm_head.npz", w.gnm())
    assert "copy it from" in open_model(tmp_path / "cache/gnm").notes[0]
    put("site/gnm/shape/data/landmarks/head_sparse_68.txt", "5 1 0 0 0 0\n")
    monkeypatch.syspath_prepend(tmp_path / "site")
    with mock.patch.dict(sys.modules):
        model = ff.load_model(tmp_path / "cache/gnm/models")
    assert_array_equal(model.landmark_points.locate(model.mean), w.VERTICES[[5]])


def test_scalismos_json_holds_what_hdf5_does(put):
    model = ff.load_model(put("a.h5.json", w.statismo_json()))
    assert_is_pyramid(model)
    assert_allclose(model.expressions, w.EXPRESSIONS, rtol=1e-5)
    assert model.landmarks.tolist() == [5, 3]


@pytest.mark.parametrize("colors", [None, w.COLORS / 255])
def test_the_export_has_all_that_scalismo_faces_reads(tmp_path, colors):
    """As its MoMoIO.readFromHDF5 asks for them."""
    export_statismo(ff.ShapeModel(w.VERTICES, w.MODES, w.TRIANGLES, colors=colors), tmp_path / "a.h5")
    with h5py.File(tmp_path / "a.h5") as file:
        for part in file["shape"], file["color"]:
            assert part["representer"].attrs["datasetType"] == b"POLYGON_MESH"
            assert "name" in part["representer"].attrs
            assert_array_equal(part["representer/points"], w.VERTICES.T)
            assert_array_equal(part["representer/cells"], w.TRIANGLES.T)
            assert (part["version/majorVersion"][()], part["version/minorVersion"][()]) == (0, 9)
            assert part["model/pcaBasis"].shape == (len(part["model/mean"]), len(part["model/pcaVariance"]))
            assert (part["model/pcaVariance"][:] > 0).all()
            assert part["model/noiseVariance"].shape == (1,)
        assert not file.visititems(lambda name, node: name if getattr(node, "size", 1) == 0 else None)


def with_dataset(tmp_path, **options):
    path = tmp_path / "built.h5"
    path.write_bytes(w.statismo(changes={"model/pcaBasis": None}))
    with h5py.File(path, "r+") as file:
        file.create_dataset("model/pcaBasis", dtype="f4", **options)
    return path


def test_hdf5_sizes_are_checked_and_other_files_left_alone(put, refused, tmp_path):
    refused(ff.load_model, with_dataset(tmp_path, shape=(18, 10**9)), "the limit is")
    refused(ff.load_model, with_dataset(tmp_path, shape=(18, 10**7)), "more than it can hold")
    outside = [(put("other", bytes(216)), 0, 216)]
    refused(ff.load_model, with_dataset(tmp_path, shape=(18, 3), external=outside), "another file")


def matlab_declaring(size):
    content = w.basel(False)
    start = content.index(b"shapePC") - 48
    packed = zlib.compress(struct.pack("<II", 14, size) + content[start + 8 : start + 200])
    return content[:128] + struct.pack("<II", 15, len(packed)) + packed


BAD = {
    "negative variance": lambda: w.statismo(changes={"model/pcaVariance": [1, -1, 1]}),
    "as many spreads": lambda: w.statismo(changes={"model/pcaVariance": [1, 1]}),
    r"pcaBasis must have shape \(18": lambda: w.statismo(changes={"model/pcaBasis": np.ones((3, 18))}),
    "1-based": lambda: w.statismo(changes={"representer/cells": w.TRIANGLES.T + 1}),
    "is a link": lambda: w.statismo(changes={"model/mean": h5py.ExternalLink("other.h5", "/mean")}),
    "version 2.0": lambda: w.statismo((2, 0)),
    "truncated": lambda: w.statismo()[:-100],
    "must count from 1": lambda: w.basel(tl=w.TRIANGLES),
    "cut off or damaged": lambda: w.basel()[:-5],
    "not an array of real numbers": lambda: w.basel(False).replace(b"shapeMU\0\x07", b"shapeMU\0\x13"),
    "more than it can hold": lambda: matlab_declaring(2**31),
    "it is cut off": lambda: w.flame(w.MODES.transpose(1, 2, 0))[:-400],
    "pickle.*cut off": lambda: b"\x80\x04\x8e" + struct.pack("<Q", 2**33),
    "more than 100,000": lambda: b"\x80\x02}r\xff\xff\xff\x7f.",
    "not a FLAME model": lambda: pickle.dumps({}),
    "HDF5.*groups": lambda: b"{}",
    "Git LFS": lambda: b"version https://git-lfs.github.com/spec/v1\n",
    "not a model": lambda: w.obj(),
}


@pytest.mark.parametrize("cause", BAD)
def test_bad_models_are_refused_by_name(put, refused, cause):
    refused(ff.load_model, put("model", BAD[cause]()), cause)


def test_without_h5py_the_error_says_what_to_install(put, monkeypatch):
    path = put("a.h5", w.statismo())
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(ImportError, match=r"pip install.*hdf5"):
        ff.load_model(path)


@pytest.mark.parametrize(
    "model",
    [
        ff.ShapeModel(
            w.VERTICES, w.MODES * [[[1]], [[0]], [[2]]], w.TRIANGLES, [4, 0], colors=w.COLORS / 255
        ),
        ff.ShapeModel(w.POINTS, w.MODES[..., :2], None, units="px"),
        ff.ShapeModel(
            *(w.VERTICES, w.MODES, w.TRIANGLES),
            ff.SurfacePoints(w.TRIANGLES[:1], np.array([[0.5, 0.25, 0.25]])),
            w.EXPRESSIONS,
            expression_names=["smile", "frown"],
            colors=w.COLORS / 255,
            color_modes=w.COLOR_MODES,
            units="cm",
            name="Zo\xeb",
        ),
    ],
)
def test_statismo_export_round_trips(tmp_path, model):
    export_statismo(model, tmp_path / "a.h5")
    with h5py.File(tmp_path / "a.h5") as file:
        first = file["model/mean"][:] + file["model/pcaBasis"][:, 0] * np.sqrt(file["model/pcaVariance"][0])
    assert_allclose(first, model.decode([1, 0, 0]).ravel(), atol=1e-5)
    back = ff.load_model(tmp_path / "a.h5").to_record()
    for name, value in model.to_record().items():
        if isinstance(value, np.ndarray):
            assert_allclose(back[name], value, rtol=1e-6)
        else:
            np.testing.assert_equal(back[name], value)


def test_the_export_keeps_landmarks_names_and_uvs(tmp_path, rng):
    h5py, names = pytest.importorskip("h5py"), ["center.nose.tip", "center.chin.tip"]
    mean, modes, uv = rng.normal(size=(3, 3)), rng.normal(size=(1, 3, 3)), rng.random((1, 3, 2), np.float32)
    model = ff.ShapeModel(mean, modes, [[0, 1, 2]], [2, 0], landmark_names=names, uv=uv)
    ff.export_statismo(model, tmp_path / "model.h5")
    with h5py.File(tmp_path / "model.h5") as file:
        assert [each["id"] for each in json.loads(file["metadata/landmarks/json"][()])] == names
    np.savez(tmp_path / "model.npz", mean=mean, modes=modes, triangles=model.triangles, uv=uv)
    for name in ("model.h5", "model.npz"):
        np.testing.assert_array_equal(ff.load_model(tmp_path / name).uv, uv)


@pytest.mark.parametrize("indices", [{}, {"uv_triangles": [[2, 1, 0]]}])
def test_an_archives_uvs_may_be_listed_by_point(tmp_path, rng, indices):
    uv, path = rng.random((3, 2), np.float32), tmp_path / "model.npz"
    np.savez(path, mean=np.eye(3), modes=rng.normal(size=(1, 3, 3)), triangles=[[0, 1, 2]], uv=uv, **indices)
    np.testing.assert_array_equal(ff.load_model(path).uv[0], uv[::-1] if indices else uv)
