"""Opening a model, ours or another maker's. No file ever runs code."""

import codecs
import math
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from facefold._core.checks import PathLike, as_indices, sealed
from facefold.io.archive import HEADER, open_npz, read_archive
from facefold.io.reading import decoding, naming, reading
from facefold.shape.model import ShapeModel

from . import basel, flame, gnm, ict, statismo
from .opened import Opened, require_arrays, strings_in
from .statismo import export_statismo

__all__ = ["Opened", "export_statismo", "load_model", "open_model"]
# Imported only when a file needs them.
_KINDS = {
    "shape": ("shape.model", "ShapeModel"),
    "appearance": ("appearance", "AppearanceModel"),
    "pose": ("synthesis.pose", "PoseModel"),
    "space": ("stimuli", "PhotoSpace"),
}


def load_model(path: PathLike) -> Any:
    """Open a model of any kind, with its expressions, colour, landmarks and units if it has them.

    Parameters
    ----------
    path : str or Path
        A file that ``model.save`` wrote; ICT-FaceKit's folder; a Statismo, Scalismo or Basel .h5 file;
        Scalismo's .h5.json; Basel 2009's .mat; FLAME's .pkl; GNM's .npz or cache folder; or a .npz of
        ``mean``, ``modes`` and ``triangles``.

    Returns
    -------
    ShapeModel, AppearanceModel, PoseModel or stimuli.PhotoSpace
        Another maker's model is a ShapeModel, whose coefficients mean what they do in the maker's tools.
    """
    return open_model(path).model


def open_model(path: PathLike) -> Opened:
    """`load_model`, with the name of the format and remarks on how it was understood."""
    with naming(path) as place:
        if place.is_dir():
            cached = gnm.find_in_cache(place)
            return open_model(cached) if cached else ict.read(place)
    with reading(place, math.inf):
        with place.open("rb") as file:
            start = file.read(256).removeprefix(codecs.BOM_UTF8).lstrip()
        for mark, read in _READERS.items():
            if start.startswith(mark):
                return read(place)
        raise ValueError(
            "it is not a model of a known kind: .ffm, .h5, .h5.json, .mat, .pkl, .npz or ICT-FaceKit"
        )


def _read_zip(path: Path) -> Opened:
    with open_npz(path) as arrays:
        if HEADER in arrays:
            return _read_saved(path)
        if "vertex_identity_basis" in arrays:
            return gnm.from_arrays(arrays, path)
        return flame.from_arrays(arrays, path) if "shapedirs" in arrays else _from_arguments(arrays, path)


def _read_saved(path: Path) -> Opened:
    kind, record = read_archive(path)
    if kind not in _KINDS:
        raise ValueError(f"it holds a model of the kind {kind!r}, which is unknown here; upgrade facefold")
    module, name = _KINDS[kind]
    model_class = getattr(import_module(f"facefold.{module}"), name)
    with decoding(f"a saved {name}"):
        return Opened(model_class.from_record(record), "facefold model", [])


def _from_arguments(arrays: Mapping[str, Any], path: Path) -> Opened:
    """A plain NumPy archive that holds a ShapeModel's arguments."""
    require_arrays(arrays, ["mean", "modes"], "facefold, GNM or FLAME")
    names = ("mean", "modes", "triangles", "landmarks", "expressions", "colors", "color_modes")
    fields = {name: sealed(arrays[name]) if name in arrays else None for name in names}
    if "landmarks68" in arrays:
        fields["landmarks"] = arrays["landmarks68"]
    if "uv" in arrays and "triangles" in arrays:
        fields["uv"] = uv = arrays["uv"]
        name = next(each for each in ("triangle_uv_indices", "uv_triangles", "triangles") if each in arrays)
        if uv.ndim == 2:
            fields["uv"] = uv[as_indices(name, arrays[name], ("triangles", 3), len(uv))]
    model = ShapeModel(
        **fields,  # type: ignore[arg-type]
        expression_names=strings_in(arrays, "expression_names"),
        units="".join(strings_in(arrays, "units") or ()) or None,
        name=path.stem,
    )
    notes = ["modes are taken as one standard deviation"]
    return Opened(model, "NumPy archive of a ShapeModel's arrays", notes)


# By a file's first bytes. A pickle begins with its protocol or, in the oldest protocols, with a dict.
_READERS = {
    b"PK": _read_zip,
    b"\x89HDF": statismo.read,
    b"{": statismo.read_json,
    b"MATLAB": basel.read,
    **dict.fromkeys([b"\x80", b"(d", b"}q"], flame.read),
}
