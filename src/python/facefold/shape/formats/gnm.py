"""Google's GNM head model, a NumPy archive. Its joints and pose correctives are left out."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from facefold import _core
from facefold._core.checks import Floats, as_floats, sealed
from facefold.detection import ibug
from facefold.io.meshes.simple import as_rows
from facefold.io.reading import as_whole, read_bytes, reading
from facefold.shape.model import ShapeModel
from facefold.shape.surface_points import SurfacePoints

from .opened import Opened, require_arrays, strings_in

_LANDMARKS = "head_sparse_68.txt"


def from_arrays(arrays: Mapping[str, Any], path: Path) -> Opened:
    require_arrays(arrays, ["template_vertex_positions", "vertex_identity_basis", "triangles"], "GNM")
    mean = as_floats("template_vertex_positions", arrays["template_vertex_positions"], ("vertices", 3))
    embedding = next(filter(Path.is_file, (folder / _LANDMARKS for folder in _landmark_folders(path))), None)
    model = ShapeModel(
        mean,
        sealed(arrays["vertex_identity_basis"]),
        arrays["triangles"],
        _landmarks(embedding, mean) if embedding else None,
        sealed(arrays["expression_basis"]) if "expression_basis" in arrays else None,
        expression_names=strings_in(arrays, "expression_names"),
        blendshapes=False,
        units="m",
        name=path.stem,
    )
    remedy = f"landmarks need {_LANDMARKS} beside the file; copy it from GNM's gnm/shape/data/landmarks"
    notes = [f"landmarks from {embedding}" if embedding else remedy]
    if model.n_components == 253:
        notes.append(
            "170 modes of the head, 3 of the eyeballs, 80 of the teeth; truncate(170) keeps the head's"
        )
    return Opened(model, "GNM", notes)


def find_in_cache(folder: Path) -> Path | None:
    """The model in GNM's cache folder, which has a folder for each version, or in Hugging Face's layout."""
    patterns = (
        "gnm_*.npz",
        "v[0-9]*/gnm_*.npz",
        "models/v[0-9]*/gnm_*.npz",
        "*gnm*/snapshots/*/v*/gnm_*.npz",
    )
    found = sorted(file for pattern in patterns for file in folder.glob(pattern))
    if len(found) > 1:
        raise ValueError(f"it holds {len(found)} of GNM's models; name one, such as {found[-1]}")
    return found[0] if found else None


def _landmark_folders(path: Path) -> Iterator[Path]:
    """A clone has data/landmarks near data/versions/v3_0. The cache has none, but GNM's package may."""
    yield path.parent
    yield from (folder / "landmarks" for folder in path.resolve().parents[:3])
    with suppress(ImportError):
        for place in getattr(find_spec("gnm.shape"), "submodule_search_locations", None) or []:
            yield Path(place, "data", "landmarks")


def _landmarks(path: Path, mean: Floats) -> SurfacePoints:
    """Each row is three pairs of a vertex and its weight, rounded to three places."""
    with reading(path):
        rows = as_rows(*_core.io.numbers(read_bytes(path)), 6)
        weights = as_floats("weights", rows[:, 1:6:2], ("landmarks", 3))
        weights = weights / weights.sum(axis=1, keepdims=True).clip(0.99, 1.01)
        vertices = as_whole(rows[:, 0:6:2], "vertices").astype(np.int32)
        points = SurfacePoints(vertices, weights).checked(len(mean))
    if len(points) != ibug.COUNT:
        return points
    # The maker's file has one side of the jaw out of order. iBUG's goes down to the chin and up again.
    heights, down, up = points.locate(mean)[:, 1], ibug.JAW[: ibug.CHIN], ibug.JAW[ibug.CHIN + 1 :]
    jaw = [*sorted(down, key=lambda i: -heights[i]), ibug.CHIN, *sorted(up, key=lambda i: heights[i])]
    return points[[*jaw, *range(len(jaw), ibug.COUNT)]]
