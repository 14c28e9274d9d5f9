"""A head's UV layout on one square texture: its maker's, or else a spherical projection."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from facefold._core.checks import Floats, Indices
from facefold.datasets.eye_parts import eye_parts
from facefold.detection import ibug
from facefold.geometry.surface import pieces_of, signed_areas, split_at_seams
from facefold.io.model_base import once_per_model
from facefold.shape.model import ShapeModel
from facefold.synthesis.lifting.uv_map import VIEWPOINT, directions_of
from facefold.warping import PiecewiseAffine
from facefold.warping.regions import nearest_pixel

# As shares of the texture's side: the width that the face's chart gets, and the room round each chart.
_FACE_WIDTH, _GUTTER = 0.75, 0.004
# In degrees from the front. A projection has half the resolution here, which leaves more for the face.
_HALF_RESOLUTION = 80.0


@dataclass(frozen=True, eq=False)
class UVLayout:
    """Where a model's opaque triangles lie on a texture.

    Attributes
    ----------
    triangles, uv, uv_triangles : arrays
        As in a `Mesh`.
    owners : (u,) int array
        The vertex of each row of ``uv``.
    texels : PiecewiseAffine
        On to the texture, from a point for each row of ``uv``.
    gutter : (2, g) int array
        The texels that no triangle covers, and the nearest covered one to each, as flat indices.
    """

    triangles: Indices
    uv: Floats
    uv_triangles: Indices
    owners: Indices
    texels: PiecewiseAffine
    gutter: Indices


def layout_of(model: ShapeModel, size: int) -> UVLayout:
    """The layout on a texture of this side, for a model that has the 68 iBUG landmarks."""
    return _latest_layout(model)(size)


@once_per_model
def _latest_layout(model: ShapeModel) -> Callable[[int], UVLayout]:
    # A layout has several numbers for each texel, so only one size is kept.
    return lru_cache(maxsize=1)(partial(_layout, model))


def _layout(model: ShapeModel, size: int) -> UVLayout:
    assert model.triangles is not None
    parts = eye_parts(model)
    opaque = ~parts.films[model.triangles[:, 0]]
    triangles, first = model.triangles[opaque], model.triangles[opaque, 0]
    landmarks = model.landmark_points.locate(model.mean)
    offsets = ibug.to_standard_head(landmarks)(model.mean) - VIEWPOINT
    if model.uv is None:
        pieces = pieces_of(model.n_vertices, triangles)
        corners, tiles = _projected(offsets, triangles), pieces[first] != np.bincount(pieces).argmax()
    else:
        corners = model.uv[opaque]
        tiles = np.floor(corners.mean(axis=1)) @ [1, 10]  # As UDIM numbers them.
    if model.uv is None or tiles.any() or np.abs(signed_areas(corners)).sum() > 1:
        # Eyeballs are often made for a texture of their own, and so overlap the face and each other.
        eyes = parts.eyeballs[first] * np.sign(offsets[first, 0])
        charts = np.unique(np.column_stack([eyes, tiles]), axis=0, return_inverse=True)[1]
        nose = np.linalg.norm(model.mean[first] - landmarks[30], axis=1).argmin()
        corners = _packed(corners, charts.astype(np.int32), charts[nose])

    own_rows = np.arange(triangles.size, dtype=np.int32).reshape(-1, 3)
    owners, uv, uv_triangles = split_at_seams(triangles, corners.reshape(-1, 2), own_rows)
    # Where triangles share texels, the outermost is drawn last.
    order = np.linalg.norm(offsets, axis=1)[triangles].sum(axis=1).argsort()
    texels = PiecewiseAffine((uv * [1, -1] + [0, 1]) * size - 0.5, (size, size), uv_triangles[order])
    bare = np.flatnonzero(~texels.mask)
    nearest = np.ravel_multi_index(nearest_pixel(texels.mask), texels.shape).ravel()[bare]
    return UVLayout(triangles, uv, uv_triangles, owners, texels, np.array([bare, nearest]))


def _projected(offsets: Floats, triangles: Indices) -> Floats:
    """The corners (t, 3, 2) by their directions from mid-head, with a seam down the back."""
    corners = directions_of(offsets)[triangles]
    azimuths = corners[..., 0]
    azimuths += 360 * ((np.ptp(azimuths, axis=1, keepdims=True) > 180) & (azimuths < 0))
    return np.asarray(np.arctan(corners / _HALF_RESOLUTION))


def _packed(corners: Floats, charts: Indices, face: int) -> Floats:
    """The corners with each chart stretched over a box: the face's at the left, and the rest in a column."""
    others = [chart for chart in range(charts.max() + 1) if chart != face]
    boxes = {face: [(0.0, 0.0), (_FACE_WIDTH if others else 1.0, 1.0)]}
    for row, chart in enumerate(others):
        boxes[chart] = [(_FACE_WIDTH, row / len(others)), (1, (row + 1) / len(others))]
    packed = np.empty(corners.shape)
    for chart, box in boxes.items():
        own, (low, high) = corners[charts == chart], np.add(box, [[_GUTTER], [-_GUTTER]])
        shares = (own - own.min(axis=(0, 1))) / np.maximum(np.ptp(own, axis=(0, 1)), 1e-9)
        packed[charts == chart] = low + shares * (high - low)
    return packed
