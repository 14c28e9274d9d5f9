"""The frame in which the model's picture of a face is made, at any yaw."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from facefold._core.checks import Floats, Indices, Mask
from facefold.warping import PiecewiseAffine, remap, triangulate
from facefold.warping.filters import blur_on_zeros, read_maps
from facefold.warping.regions import nearest_pixel, pixel_grid
from facefold.warping.triangulation import boundary_sides

from .atlas import Atlas
from .backdrop import outline_of
from .view_model import ViewModel

# Pixels of margin round a layout.
_BORDER = 2
# Skin at less than this share of its frontal width is near the outline.
_CROWDED = 0.5
# As shares of the face's height: over what distance one view's picture fades into another's,
_FEATHER = 0.08
# how far down a profile may be given the forehead that its landmarks leave out,
_FOREHEAD = 0.3
# and how much the step behind the temple, where the two meet, is smoothed.
_ROUNDING = 0.05
# Smoothing keeps as face what is at least this much face. Under a half, so that corners shrink less.
_ROUNDED_LEVEL = 0.45
# A view's frame holds backdrop from this many pixels outside its face's outline.
_BACKDROP_BEYOND = 1.5
# Weights that decide only where the others vanish: of a distant view, and of one that saw nothing there.
_LEAST_SHARE, _LEAST_WEIGHT = 1e-4, 1e-6


@dataclass(frozen=True, eq=False)
class Reading:
    """A view's part in a layout."""

    view: int
    positions: Floats  # (height, width, 2), in the view's frame
    weights: Floats  # (height, width)


@dataclass(frozen=True, eq=False)
class Layout:
    """A mesh that does not fold, over the landmarks of the nearest view followed by the atlas's nodes."""

    views: tuple[int, ...]  # whose pictures it needs, nearest first
    vertices: Floats  # (k + n, 2)
    triangles: Indices
    outline: Floats  # (height, width), the distance inside the face's edge, in head units
    readings: tuple[Reading, ...] = ()  # none when the layout is a view's own frame

    def blend(self, pictures: Mapping[int, Floats], gains: Mapping[int, Floats]) -> Floats:
        """One picture (height, width, channels) from the views', each times its gain (channels,)."""
        total = np.zeros((*self.outline.shape, pictures[self.views[0]].shape[2]), np.float32)
        for reading in self.readings:
            part = remap(pictures[reading.view], reading.positions, border="edge")
            for channel, gain in enumerate(gains[reading.view].tolist()):
                total[..., channel] += part[..., channel] * (reading.weights * gain)
        return total


def layout_at(atlas: Atlas, yaw: float) -> Layout:
    """A trained view's own frame if that holds all the face, and otherwise one made from the atlas."""
    near = atlas.neighbours(yaw)
    index = next(iter(near))
    view, chart = atlas.views[index], atlas.chart(index)
    if len(near) == 1 and atlas.shares_landmarks[index]:
        vertices = np.vstack([view.mean_shape, chart.nodes])
        return Layout((index,), vertices, view.frame.triangles, view.outline * np.float32(chart.scale))

    vertices = np.vstack(atlas.face(index, yaw))
    vertices += _BORDER - vertices.min(axis=0)
    width, height = vertices.max(axis=0).astype(int) + _BORDER + 2
    mesh = PiecewiseAffine(vertices[len(view.mean_shape) :], (height, width), atlas.triangles(yaw))
    is_face, readings = _with_forehead(atlas, index, mesh) if len(near) == 1 else _between(atlas, near, mesh)

    used = _used_vertices(atlas, yaw, vertices)
    triangles = used[triangulate(vertices[used])]
    is_face &= PiecewiseAffine(vertices, mesh.shape, triangles).mask
    views = tuple(reading.view for reading in readings)
    outline = outline_of(is_face)
    # Full lips fold the mesh over the hollow in front of them, and must be drawn on top.
    outermost_first = np.argsort(remap(outline, vertices[triangles].mean(axis=1)), kind="stable")
    return Layout(views, vertices, triangles[outermost_first], outline, _completed(readings, is_face))


def _used_vertices(atlas: Atlas, yaw: float, vertices: Floats) -> Indices:
    """The vertices to mesh: the nodes in sight or, at a view, its landmarks and the nodes beyond them."""
    index, *others = atlas.neighbours(yaw)
    view = atlas.views[index]
    nodes = vertices[len(view.mean_shape) :]
    landmarks = np.empty(0, int) if others else np.unique(view.frame.triangles)
    is_used = ~atlas.hidden(nodes, yaw)
    if not others:
        is_used &= read_maps(view.frame.mask, atlas.chart(index).nodes) == 0
    else:
        # Nodes crowd at the outline, where a person's own would cross each other and make it ragged.
        is_used &= atlas.width(yaw) > _CROWDED
        hull = triangulate(nodes)
        is_used[hull[boundary_sides(hull)]] = True
    return np.append(landmarks, len(view.mean_shape) + np.flatnonzero(is_used)).astype(np.int32)


def _between(atlas: Atlas, near: dict[int, float], mesh: PiecewiseAffine) -> tuple[Mask, list[Reading]]:
    """Two views, each counting for more the nearer it is and the better it saw each place."""
    readings, backdrop = [], np.zeros(mesh.shape)
    for index, share in near.items():
        view, chart = atlas.views[index], atlas.chart(index)
        positions = mesh.interpolate(chart.nodes)
        quality = _feather(view, positions) * mesh.interpolate(chart.width)
        readings.append(Reading(index, positions, (share + _LEAST_SHARE) * quality + _LEAST_WEIGHT * share))
        backdrop += share * read_maps(view.frame.mask & (view.outline < -_BACKDROP_BEYOND), positions)
    return mesh.mask & (backdrop < 0.5), readings


def _with_forehead(atlas: Atlas, index: int, mesh: PiecewiseAffine) -> tuple[Mask, list[Reading]]:
    """A view with landmarks of its own, and from the view beside it whatever lies above them."""
    view, chart, inner = atlas.views[index], atlas.chart(index), atlas.inner(index)
    height, width = mesh.shape
    rows, columns = np.indices(mesh.shape)
    positions = (pixel_grid(mesh.shape) - mesh.target[0]) / chart.scale + chart.nodes[0]
    is_own_face = remap(view.outline + 1, positions) > 0.5
    is_forehead = mesh.mask & (read_maps(view.frame.mask, positions) <= 0.5) & (rows < _FOREHEAD * height)
    is_face = is_own_face | is_forehead
    is_rounded = blur_on_zeros(is_face, _ROUNDING * height) > _ROUNDED_LEVEL
    is_back_half = (index - inner) * (columns - width / 2) < 0

    own = _feather(view, positions)
    above = ((_FOREHEAD - rows / height) / _FEATHER + 1).clip(0, 1)
    inner_positions = mesh.interpolate(atlas.chart(inner).nodes)[nearest_pixel(mesh.mask)]
    lent = Reading(inner, inner_positions, (1 - own) * above)
    return np.where(is_back_half, is_rounded, is_face), [Reading(index, positions, own + _LEAST_WEIGHT), lent]


def _feather(view: ViewModel, positions: Floats) -> Floats:
    """From 0 at the edge of a view's face to 1 well inside it."""
    depth = remap(np.maximum(view.outline, 0), positions)
    return np.asarray(np.minimum(depth / (_FEATHER * len(view.outline)), 1))


def _completed(readings: list[Reading], is_face: Mask) -> tuple[Reading, ...]:
    """Readings whose weights sum to 1, and which go on past the face's edge as they are at it."""
    nearest, total = nearest_pixel(is_face), sum(reading.weights for reading in readings)
    return tuple(
        Reading(
            reading.view,
            reading.positions[nearest].astype(np.float32),
            (reading.weights / total)[nearest].astype(np.float32),
        )
        for reading in readings
    )
