"""Statismo's HDF5 layout, which Scalismo and the Basel models of 2017 and 2019 use."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from facefold._core.checks import Floats, PathLike, as_array, as_floats
from facefold.io.atomic import replacing
from facefold.io.hdf5 import Datasets, JsonDatasets, import_h5py, open_hdf5
from facefold.io.landmarks.structured import parse_scalismo
from facefold.io.meshes import vtk
from facefold.io.reading import decoding, reading
from facefold.shape.model import ShapeModel, as_shape_model
from facefold.shape.surface_points import SurfacePoints

from .opened import Opened, as_modes, as_points

# What the layout has no place for: units, names, landmarks between vertices, and which colours are made up.
_DETAILS = "metadata/facefold"
_IN_DETAILS = (
    "units",
    "name",
    "blendshapes",
    "size_removed",
    "expression_names",
    "landmarks",
    "landmark_names",
)
_LANDMARKS, _UV = "metadata/landmarks", "metadata/facefold-uv"


def read(path: Path) -> Opened:
    with open_hdf5(path) as file:
        return _read(file)


def read_json(path: Path) -> Opened:
    """What Scalismo has saved since 0.92."""
    with reading(path):
        return _read(JsonDatasets(path))


def _read(file: Datasets) -> Opened:
    group = next((name for name in ("shape/", "") if f"{name}model/mean" in file), None)
    if group is None:
        raise ValueError("it has no model/mean or shape/model/mean, so it is not a Statismo model")
    reference, triangles = _reference(file, f"{group}representer")
    dimensions = 3 if reference is None else reference.shape[1]
    mean, modes = _part(file, group, dimensions)
    if reference is not None and reference.shape != mean.shape:
        raise ValueError(f"its mean has {len(mean):,} vertices, but its reference has {len(reference):,}")
    names, landmarks = _landmarks(file, mean if reference is None else reference)
    fields: dict[str, Any] = {"mean": mean, "modes": modes, "triangles": triangles, "landmarks": landmarks}
    # Only the Basel face models put the shape in a group, and they are in mm.
    fields |= {"units": "mm" if group else None, "blendshapes": False}
    if "expression/model/mean" in file:
        resting, fields["expressions"] = _part(file, "expression/", dimensions)
        fields["mean"] = mean + as_floats("expression/model/mean", resting, mean.shape)
    if "color/model/mean" in file:
        fields["colors"], color_modes = _part(file, "color/", 3)
        fields["color_modes"] = color_modes if len(color_modes) else None
    fields |= {"name": file.path.stem.removesuffix(".h5"), "landmark_names": names or None}
    model, version = ShapeModel(**fields | _details(file)), _version(file, group)
    notes = ["the basis is stored scaled" if version < (0, 9) else "modes are pcaBasis x sqrt(pcaVariance)"]
    if names:
        notes.append(f"landmarks, in order: {', '.join(names)}")
    return Opened(model, "Statismo HDF5, version {}.{}".format(*version), notes)


def _version(file: Datasets, group: str) -> tuple[int, int]:
    for place in (f"{group}version", "version"):
        if f"{place}/majorVersion" in file:
            major, minor = (
                int(as_floats(place, file.array(f"{place}/{part}Version").ravel(), (1,))[0])
                for part in ("major", "minor")
            )
            if not (0, 8) <= (major, minor) < (2, 0):
                raise ValueError(f"it has Statismo version {major}.{minor}; 0.8, 0.9 and 1 can be read")
            return major, minor
    return 0, 8


def _part(file: Datasets, group: str, dimensions: int) -> tuple[Floats, Floats]:
    """The mean and the modes of the shape, the colour or the expression."""
    basis_name, variance_name = f"{group}model/pcaBasis", f"{group}model/pcaVariance"
    mean = as_points(f"{group}model/mean", file.array(f"{group}model/mean"), dimensions)
    deviations = None
    if _version(file, group) >= (0, 9):
        variances = as_floats(variance_name, file.array(variance_name).ravel(), ("modes",), dtype=np.float64)
        if (variances < -1e-6 * variances.max(initial=0)).any():
            raise ValueError(f"{variance_name} holds the negative variance {variances.min():g}")
        deviations = np.sqrt(variances.clip(0))
    return mean, as_modes(basis_name, file.array(basis_name), mean.shape, deviations)


def _reference(file: Datasets, group: str) -> tuple[Floats | None, Any]:
    """The points of the reference shape, and its triangles, in whichever of three ways they are stored."""
    if f"{group}/reference" in file:
        mesh = vtk.parse(file.array(f"{group}/reference").tobytes(), file.path)
        return mesh.vertices, mesh.triangles
    if (older := f"{group}/reference-mesh") in file:
        points = as_floats(older, file.array(f"{older}/vertex-coordinates"), ("points", 3))
        return points, file.array(f"{older}/triangle-list")
    reference = None
    if (name := f"{group}/points") in file:
        reference = as_floats(name, file.array(name), ((2, 3), "points")).T
    cells = file.array(f"{group}/cells") if f"{group}/cells" in file else None
    if cells is None or not cells.size:
        return reference, None
    # Lines and tetrahedra make no surface.
    corners = as_array(f"{group}/cells", cells, ((1, 2, 3, 4), "cells"))
    return reference, corners.T if len(corners) == 3 else None


def _landmarks(file: Datasets, reference: Floats) -> tuple[list[str], list[int] | None]:
    """The landmarks' names, and the vertex nearest to each. They are given as points on the reference."""
    with decoding("a model with landmarks"):
        if f"{_LANDMARKS}/json" in file:
            named = list(zip(*parse_scalismo(json.loads(file.text(f"{_LANDMARKS}/json"))), strict=True))
        elif f"{_LANDMARKS}/text" in file:
            rows = filter(None, map(str.split, file.text(f"{_LANDMARKS}/text").splitlines()))
            named = [(name, list(map(float, point))) for name, _, *point in rows]
        else:
            named = []
    points = (as_floats(f"the landmark {name}", point, reference.shape[1:]) for name, point in named)
    nearest = [int(np.square(reference - point).sum(axis=1).argmin()) for point in points]
    return [name for name, _ in named], nearest or None


def _details(file: Datasets) -> dict[str, Any]:
    if _DETAILS not in file:
        return {}
    with decoding("a model that facefold exported"):
        written = json.loads(file.text(_DETAILS))
        details = {name: written[name] for name in ("units", "name", "blendshapes")}
        details["uv"] = file.array(_UV) if _UV in file else None
        details["size_removed"] = written.get("size_removed", False)
        if written["expression_names"]:
            details["expression_names"] = list(written["expression_names"])
        details |= dict.fromkeys(set(written.get("stand_ins", [])) & {"colors", "color_modes"})
        points, details["landmark_names"] = written["landmarks"], written.get("landmark_names")
        return details | {"landmarks": SurfacePoints(**points) if isinstance(points, dict) else points}


def export_statismo(model: ShapeModel, path: PathLike) -> None:
    """Write a model for Scalismo and Statismo, atomically, in float32 as they require.

    Coefficients mean the same there as here. Colour and expressions go where the Basel models have them.
    A model with no colour is written grey, as scalismo-faces requires some.

    Parameters
    ----------
    model : ShapeModel
    path : str or Path
        Usually ending in .h5. This needs the ``hdf5`` extra.
    """
    model, h5py = as_shape_model(model), import_h5py()
    with replacing(path) as stream, h5py.File(stream, "w") as file:
        _write_part(file, model, model.mean, model.modes)
        # Scalismo looks for the shape at the root, and scalismo-faces under shape/.
        for name in list(file):
            file[f"shape/{name}"] = file[name]
        # scalismo-faces requires colour with at least one mode: grey, and a change too small to see.
        colors = np.full((model.n_vertices, 3), 0.5) if model.colors is None else model.colors
        modes = np.full((1, *colors.shape), 1e-6) if model.color_modes is None else model.color_modes
        _write_part(file.create_group("color"), model, colors, modes)
        if model.expressions is not None and model.n_expressions:
            _write_part(file.create_group("expression"), model, np.zeros_like(model.mean), model.expressions)
        if model.landmarks is not None:
            points = model.landmark_points.locate(model.mean).tolist()
            ids = model.landmark_names or map(str, range(len(points)))
            named = [{"id": name, "coordinates": point} for name, point in zip(ids, points, strict=True)]
            file[f"{_LANDMARKS}/json"] = _json(named)
        if model.uv is not None:
            file[_UV] = model.uv
        stand_ins = [name for name in ("colors", "color_modes") if getattr(model, name) is None]
        record = model.to_record()
        file[_DETAILS] = _json({name: record[name] for name in _IN_DETAILS} | {"stand_ins": stand_ins})


def _write_part(group: Any, model: ShapeModel, mean: Floats, modes: Floats) -> None:
    """One linear model, as columns of length 1 and their variances, on the mean shape as its reference."""
    rows = modes.reshape(len(modes), mean.size)
    variances = np.einsum("nv,nv->n", rows, rows, dtype=np.float64)
    lengths = np.sqrt(np.where(variances > 0, variances, 1)).astype(rows.dtype)
    floats = {
        "model/mean": mean.ravel(),
        "model/pcaBasis": rows.T / lengths,
        "model/pcaVariance": variances,
        "model/noiseVariance": [0],
        "representer/points": model.mean.T,
    }
    for name, values in floats.items():
        group[name] = np.asarray(values, "<f4")
    if model.triangles is not None:
        group["representer/cells"] = model.triangles.T.astype("<i4")
    attributes = {
        "name": "itkStandardMeshRepresenter",
        "datasetType": "POINT_SET" if model.triangles is None else "POLYGON_MESH",
        "version/majorVersion": "0",
        "version/minorVersion": "9",
    }
    for name, text in attributes.items():
        group["representer"].attrs[name] = _string(text)
    group["version/majorVersion"], group["version/minorVersion"] = np.int32(0), np.int32(9)
    # Statismo requires these. There is no date, so that one model always gives the same file.
    for name in ("build-time", "modelBuilder-0/buildTime"):
        group[f"modelinfo/{name}"] = _string("unknown")
    group["modelinfo/modelBuilder-0/builderName"] = _string("facefold")
    for name in ("dataInfo", "parameters"):
        group.create_group(f"modelinfo/modelBuilder-0/{name}")


def _string(text: str) -> Any:
    """Text as Scalismo writes it: one string of fixed length."""
    return np.array([text.encode()])


def _json(value: Any) -> Any:
    """JSON as a scalar string, which is what Scalismo's readString takes."""
    return np.bytes_(json.dumps(value, default=np.ndarray.tolist))
