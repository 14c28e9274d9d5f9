"""The frame in which the model's picture of a face is made, at any yaw."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from .._checks import Floats, Indices, Mask
from ..regions import nearest_pixel
from ..warping import PiecewiseAffine, remap, triangulate
from .atlas import Atlas
from .backdrop import outline_of
from .view_model import ViewModel

_BORDER = 2
# Skin at less than this share of its frontal width is near the outline.
_CROWDED = 0.5
# As shares of the face's height: over what distance one view's picture fades into another's,
_FEATHER = 0.08
# how far down a profile may be given the forehead that its landmarks leave out,
_FOREHEAD = 0.3
# and how much the step behind the temple, where the two meet, is smoothed.
_ROUNDING = 0.05


@dataclass(frozen=True, eq=False)
class Reading:
    """A view's part in a stage."""

    view: int
    positions: Floats  # (height, width, 2), in the view's frame
    weights: Floats  # (height, width)


@dataclass(frozen=True, eq=False)
class Stage:
    """A mesh that does not fold, over the landmarks of the nearest view followed by the atlas's nodes."""

    views: tuple[int, ...]  # whose pictures it needs, nearest first
    vertices: Floats  # (k + n, 2)
    triangles: Indices
    outline: Floats  # (height, width), the distance inside the face's edge, in head units
    readings: tuple[Reading, ...] = ()  # none when the stage is a view's own frame

    def blend(self, pictures: Mapping[int, Floats], gains: Mapping[int, Floats]) -> Floats:
        """One picture (height, width, channels) from the views', each times its gain (channels,)."""
        total = np.zeros((*self.outline.shape, pictures[self.views[0]].shape[2]), np.float32)
        for reading in self.readings:
            part = remap(pictures[reading.view], reading.positions, border="edge")
            for channel, gain in enumerate(gains[reading.view].tolist()):
                total[..., channel] += part[..., channel] * (reading.weights * gain)
        return total


def stage_at(atlas: Atlas, yaw: float) -> Stage:
    """A trained view's own frame if that holds all the face, and otherwise one made from the atlas."""
    from scipy.spatial import ConvexHull

    near = atlas.neighbours(yaw)
    index = next(iter(near))
    view, chart = atlas.views[index], atlas.chart(index)
    if len(near) == 1 and atlas.shares_landmarks(index):
        vertices = np.vstack([view.mean_shape, chart.nodes])
        return Stage((index,), vertices, view.frame.triangles, view.outline * np.float32(chart.scale))

    vertices = np.vstack([atlas.mean_landmarks(index, yaw), atlas.mean_nodes(yaw)])
    vertices += _BORDER - vertices.min(axis=0)
    width, height = vertices.max(axis=0).astype(int) + _BORDER + 2
    nodes = vertices[len(view.mean_shape) :]
    mesh = PiecewiseAffine(nodes, (height, width), atlas.triangles(yaw))
    is_shown = ~atlas.hidden(nodes, yaw)
    if all(map(atlas.shares_landmarks, near)):
        # Nodes crowd at the outline, where a person's own would cross each other and make it ragged.
        is_shown &= atlas.width(yaw) > _CROWDED
        is_shown[ConvexHull(nodes).vertices] = True
    if len(near) == 1:
        is_shown &= remap(view.frame.mask.astype(np.float32), chart.nodes) == 0
        landmarks, (is_face, readings) = np.unique(view.frame.triangles), _with_forehead(atlas, index, mesh)
    else:
        landmarks, (is_face, readings) = np.empty(0, int), _between(atlas, near, mesh)

    used = np.append(landmarks, len(view.mean_shape) + np.flatnonzero(is_shown)).astype(np.int32)
    triangles = used[triangulate(vertices[used])]
    is_face &= PiecewiseAffine(vertices, mesh.shape, triangles).mask
    views = tuple(reading.view for reading in readings)
    outline = outline_of(is_face)
    # Full lips fold the mesh over the hollow in front of them, and must be drawn on top.
    outermost_first = np.argsort(remap(outline, vertices[triangles].mean(axis=1)), kind="stable")
    return Stage(views, vertices, triangles[outermost_first], outline, _completed(readings, is_face))


def _between(atlas: Atlas, near: dict[int, float], mesh: PiecewiseAffine) -> tuple[Mask, list[Reading]]:
    """Two views, each counting for more the nearer it is and the better it saw each place."""
    readings, backdrop = [], np.zeros(mesh.shape)
    for index, share in near.items():
        view, chart = atlas.views[index], atlas.chart(index)
        positions = mesh.interpolate(chart.nodes)
        quality = _feather(view, positions) * mesh.interpolate(chart.width)
        readings.append(Reading(index, positions, (share + 1e-4) * quality + 1e-6 * share))
        backdrop += share * remap((view.frame.mask & (view.outline < -1.5)).astype(np.float32), positions)
    return mesh.mask & (backdrop < 0.5), readings


def _with_forehead(atlas: Atlas, index: int, mesh: PiecewiseAffine) -> tuple[Mask, list[Reading]]:
    """A view with landmarks of its own, and from the view beside it whatever lies above them."""
    from scipy.ndimage import gaussian_filter

    view, chart, side = atlas.views[index], atlas.chart(index), int(np.sign(index - atlas.front))
    height, width = mesh.shape
    rows, columns = np.indices(mesh.shape)
    positions = (np.dstack([columns, rows]) - mesh.target[0]) / chart.scale + chart.nodes[0]
    is_in_hull = remap(view.frame.mask.astype(np.float32), positions) > 0.5
    is_face = (remap(view.outline + 1, positions) > 0.5) | (
        mesh.mask & ~is_in_hull & (rows < _FOREHEAD * height)
    )
    is_behind = side * (columns - width / 2) < 0
    is_face[is_behind] = (
        gaussian_filter(is_face.astype(float), _ROUNDING * height, mode="constant")[is_behind] > 0.45
    )

    own = _feather(view, positions)
    above = ((_FOREHEAD - rows / height) / _FEATHER + 1).clip(0, 1)
    inner, beside = atlas.chart(index - side), nearest_pixel(mesh.mask)
    lent = Reading(index - side, mesh.interpolate(inner.nodes)[beside], (1 - own) * above)
    return is_face, [Reading(index, positions, own + 1e-6), lent]


def _feather(view: ViewModel, positions: Floats) -> Floats:
    """From 0 at the edge of a view's face to 1 well inside it."""
    depth = remap(np.maximum(view.outline, 0), positions)
    return np.asarray(np.minimum(depth / (_FEATHER * len(view.outline)), 1))


def _completed(readings: list[Reading], is_face: Mask) -> tuple[Reading, ...]:
    """Readings whose weights sum to 1, and which go on past the face's edge as they are at it."""
    nearest, total = nearest_pixel(is_face), sum(reading.weights for reading in readings)
    return tuple(
        Reading(one.view, one.positions[nearest].astype("f"), (one.weights / total)[nearest].astype("f"))
        for one in readings
    )
