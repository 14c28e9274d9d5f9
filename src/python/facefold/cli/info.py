"""Say what a file is and how it was understood. With no file, describe this
install."""

import argparse
import platform
from collections import Counter
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

import facefold as ff
from facefold import _core
from facefold._core.checks import Floats, Image
from facefold.io import folders, images, landmarks, meshes
from facefold.io.landmarks.wide import Specimens
from facefold.io.manifest import Sample, read_manifest
from facefold.io.reading import FileError, as_path, read_text
from facefold.io.shapes import holds_specimens
from facefold.io.tables import read_table
from facefold.shape.formats import open_model

from . import options

# A value is printed after its label: not at all if it is None or empty, and a line an item if it is a list.
Facts: TypeAlias = dict[str, Any]

_EXTRAS = {
    "plot": "matplotlib",
    "hdf5": "h5py",
    "detect": "ai-edge-litert",
    "torch": "torch",
    "video": "av",
    "gltf": "trimesh",
    "vtk": "vtk",
    "heic": "pillow-heif",
    "dask": "distributed",
}
_MESH_NOTES = {
    ".stl": "STL; equal corners merged in order of first use",
    **dict.fromkeys([".glb", ".gltf"], "glTF; the scene's meshes as one, each in its place"),
}
_LANDMARK_NOTES = {
    ".pts": "iBUG; pixels count from 1 in the file, and from 0 here",
    ".tem": "WebMorph template; curves are left out",
    ".ljson": "menpo; 2D points are (y, x) in the file, and (x, y) here",
    ".asf": "IMM; fractions of the image's size in the file, and pixels here",
    ".xml": "dlib; parts in the numerical order of their names",
    ".tps": "TPS; not scaled; y runs down if the image is beside the file, and is otherwise as written",
    ".fcsv": "3D Slicer; in LPS",
    ".json": "3D Slicer's markups, in LPS, or Scalismo's landmarks",
    ".pp": "MeshLab; a point that is not active is missing",
    ".tlms": "scalismo-faces; a point that is not visible is missing",
    ".npy": "NumPy array; rows of (x, y) or (x, y, z)",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        nargs="?",
        help="a model, mesh, image, landmark file, table or folder; or 'ict' or 'synthetic'",
    )
    parser.epilog = "example: facefold info scan.obj"


def run(arguments: argparse.Namespace) -> None:
    found = _install() if arguments.file is None else _describe(arguments.file)
    facts = {label: value for label, value in found.items() if value not in (None, "", [])}
    width = max(map(len, facts))
    for label, value in facts.items():
        for item in value if isinstance(value, list) else [value]:
            print(label.ljust(width), f"{item:,}" if isinstance(item, int) else item, sep="  ")


def _install() -> Facts:
    facts = {
        "facefold": ff.__version__,
        "Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        "NumPy": np.__version__,
        "instruction set": f"{_core.INSTRUCTION_SET} (this machine runs {', '.join(_core.INSTRUCTION_SETS)})",
        "threads": ff.get_num_threads(),
    }
    for extra, package in _EXTRAS.items():
        try:
            facts[f"extra {extra}"] = f"{package} {metadata.version(package)}"
        except metadata.PackageNotFoundError:
            facts[f"extra {extra}"] = f'not installed; in a clone of facefold, run: pip install ".[{extra}]"'
    return facts


def _describe(name: str) -> Facts:
    if name in ("ict", "synthetic"):
        return _model_facts(options.open_model(name, ff.ShapeModel))
    path = as_path(name)
    describers: dict[str, Callable[[Path], Facts]] = {
        **dict.fromkeys(meshes.SUFFIXES, _mesh),
        **dict.fromkeys(images.SUFFIXES, _image),
        **dict.fromkeys(landmarks.SUFFIXES, _landmarks),
        **dict.fromkeys([".csv", ".tsv", ".txt"], _delimited),
    }
    describer = _folder if path.is_dir() else describers.get(path.suffix.lower(), _model)
    return {"file": name} | (_model if path.name.lower().endswith(".h5.json") else describer)(path)


def _model(path: Path) -> Facts:
    model, format_name, notes = open_model(path)
    return {"format": format_name, **_model_facts(model), "note": list(notes)}


def _model_facts(model: object) -> Facts:
    facts = {"model": options.summary(model)}
    if isinstance(model, ff.ShapeModel):
        movement = f"{np.linalg.norm(model.modes[0]) / model.n_vertices**0.5:.3g} {model.units or 'units'}"
        facts["extent"] = _extent(model.mean)
        facts["first mode"] = f"one standard deviation moves a vertex {movement} (RMS)"
        if model.n_expressions:
            facts["expressions"] = "weights from 0 to 1" if model.blendshapes else "in standard deviations"
    return facts


def _mesh(path: Path) -> Facts:
    mesh = ff.read_mesh(path)
    count = len(mesh.vertices)
    unused = 0 if mesh.triangles is None else count - len(np.unique(mesh.triangles))
    no_texture = None if mesh.uv is None else "coordinates, but no image was found"
    usual = f"{path.suffix[1:].upper()}; vertices in the file's order"
    return {
        "format": _MESH_NOTES.get(path.suffix.lower(), usual),
        "vertices": f"{count:,}, of which {unused:,} are in no triangle" if unused else count,
        "triangles": "none" if mesh.triangles is None else len(mesh.triangles),
        "extent": _extent(mesh.vertices),
        "texture": no_texture if mesh.texture is None else _pixels(mesh.texture),
        "colours": None if mesh.colors is None else "one for each vertex",
    }


def _image(path: Path) -> Facts:
    return {
        "image": f"{_pixels(ff.read_image(path))}, as a viewer shows it",
        "landmarks": ", ".join(file.name for file in folders.landmarks_beside(path)),
    }


def _landmarks(path: Path) -> Facts:
    first, *others = landmarks.read_faces(path)
    present = first.points[~np.isnan(first.points).any(axis=1)]
    missing = len(first.points) - len(present)
    the_first = f"The first, {first.name!r}," if first.name else "The first"
    return {
        "format": _LANDMARK_NOTES.get(path.suffix.lower()) or _table_note(path),
        "sets": f"{len(others) + 1:,}; choose one with index. {the_first} has:" if others else None,
        "points": f"{len(first.points):,} in {present.shape[1]}D"
        + (f", {missing} missing" if missing else ""),
        "extent": _extent(present) if len(present) else None,
        "curves": len(first.curves) or None,
        "scale": first.scale,
    }


def _table_note(path: Path) -> str:
    specimens = Specimens.find(read_text(path, "replace"))
    if specimens and specimens.has_frames:
        return "OpenFace; a set for each frame, missing if it failed"
    return "a row for each specimen" if specimens else "a table of points"


def _delimited(path: Path) -> Facts:
    """A manifest, landmarks or any other table, which share their suffixes."""
    for required in ("subject",), ("name", "group"):
        try:
            table = read_table(path, required)
        except FileError:
            continue
        if {"image", "yaw"} & set(table.columns) and "subject" in required:
            return _manifest(read_manifest(path))
        if not holds_specimens(path):
            return {"format": "table", "rows": len(table), "columns": ", ".join(table.columns)}
    return _landmarks(path)


def _manifest(samples: list[Sample]) -> Facts:
    yaws = sorted(Counter(sample.yaw for sample in samples).items())
    return {
        "format": "manifest; every file that it names is there",
        "photographs": len(samples),
        "subjects": len({sample.subject for sample in samples}),
        "yaws": ", ".join(f"{yaw:g} ({count})" for yaw, count in yaws),
    }


def _folder(path: Path) -> Facts:
    if options.holds_model(path):
        return _model(path)
    photographs, shapes = folders.find_photographs(path), folders.find_shapes(path)
    formats = ", ".join(sorted({file.suffix.lower() for file in shapes}))
    marked = [file for _, file in photographs if file]
    beside = f"{len(marked):,} with landmarks in {marked[0].suffix}" if marked else "none with landmarks"
    return {
        "photographs": f"{len(photographs):,}, {beside}" if photographs else "none",
        "shapes": f"{len(shapes):,} in {formats}" if shapes else "none",
    }


def _extent(points: Floats) -> str:
    spans = zip("xyz", points.min(axis=0), points.max(axis=0), strict=False)
    return ", ".join(f"{axis} {low:.5g} to {high:.5g}" for axis, low, high in spans)


def _pixels(image: Image) -> str:
    height, width, channels = np.atleast_3d(image).shape
    return f"{width} x {height}, {['grey', 'grey and alpha', 'RGB', 'RGBA'][channels - 1]}, {image.dtype}"
