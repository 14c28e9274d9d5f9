"""The frame in which the model's picture of a face is made, at any yaw."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from .._checks import Floats, Indices, Mask
from ..warping import PiecewiseAffine, remap, triangulate
from .atlas import Atlas
from .backdrop import outline_of

_BORDER = 2
# A view's picture fades into the next over this share of the face's height.
_FEATHER = 0.06
# A profile's landmarks often end at the brow. This share of the face, from the top, may be added to.
_TOP = 0.3
# Beside a trained view, the next one shows only what that lacks.
_TRACE = 1e-3


@dataclass(frozen=True, eq=False)
class Stage:
    """A mesh that does not fold, over the landmarks of the nearest view followed by the atlas's nodes."""

    views: tuple[int, ...]  # whose pictures it needs
    vertices: Floats  # (k + n, 2)
    triangles: Indices
    outline: Floats  # (height, width), the distance inside the face's edge, in head units
    # For each view, where its picture is read (height, width, 2) and its weight; none for a view's own frame.
    positions: tuple[Floats, ...] = ()
    weights: tuple[Floats, ...] = ()

    def picture(self, pictures: Mapping[int, Floats]) -> Floats:
        """One picture (height, width, channels) from those of the views."""
        if not self.positions:
            return pictures[self.views[0]]
        parts = zip(self.views, self.positions, self.weights, strict=True)
        return np.add.reduce(
            [remap(pictures[view], at, border="edge") * weight for view, at, weight in parts]
        )


def stage_at(atlas: Atlas, yaw: float) -> Stage:
    """A trained view's own frame if that holds all the face, and otherwise one made from the atlas."""
    near = atlas.neighbours(yaw)
    index = next(iter(near))
    view, chart = atlas.views[index], atlas.chart(index)
    is_trained = len(near) == 1
    if is_trained and atlas.shares_landmarks(index):
        vertices = np.vstack([view.mean_shape, chart.nodes])
        return Stage((index,), vertices, view.frame.triangles, view.outline * np.float32(chart.scale))
    if is_trained:
        near[index - int(np.sign(index - atlas.front))] = _TRACE

    vertices = np.vstack([atlas.mean_landmarks(index, yaw), atlas.mean_nodes(yaw)])
    vertices += _BORDER - vertices.min(axis=0)
    width, height = vertices.max(axis=0).astype(int) + _BORDER + 2
    nodes = vertices[len(view.mean_shape) :]
    mesh = PiecewiseAffine(nodes, (height, width), atlas.triangles(yaw))
    positions = [mesh.interpolate(atlas.chart(i).nodes) for i in near]
    widths = [mesh.interpolate(atlas.chart(i).width) for i in near]
    is_used = np.append(np.zeros(len(view.mean_shape), bool), ~atlas.hidden(nodes, yaw))
    if is_trained:
        pixels = np.dstack(np.meshgrid(np.arange(width), np.arange(height)))
        positions[0], widths[0] = (pixels - nodes[0]) / chart.scale + chart.nodes[0], np.ones((height, width))
        is_used[len(view.mean_shape) :] &= remap(view.frame.mask.astype(np.float32), chart.nodes) == 0
        is_used[np.unique(view.frame.triangles)] = True
        reach = mesh.mask & (pixels[..., 1] < _TOP * height)
    else:
        reach = mesh.mask

    is_face, weights = _blend(atlas, near, positions, widths, reach)
    if is_trained:
        is_face |= remap(view.outline + 1, positions[0]) > 0.5
    used = np.flatnonzero(is_used)
    triangles = used[triangulate(vertices[used])].astype(np.int32)
    is_face &= PiecewiseAffine(vertices, (height, width), triangles).mask
    nearest = _nearest_pixel(is_face)
    return Stage(
        tuple(near),
        vertices,
        triangles,
        outline_of(is_face),
        tuple(at[nearest].astype(np.float32) for at in positions),
        tuple(weight[nearest][..., None].astype(np.float32) for weight in weights),
    )


def _blend(
    atlas: Atlas, near: dict[int, float], positions: list[Floats], widths: list[Floats], reach: Mask
) -> tuple[Mask, list[Floats]]:
    """Where within ``reach`` the views agree that there is face and not backdrop, and their weights."""
    weights, backdrop = [], np.zeros(reach.shape)
    for (index, share), at, width in zip(near.items(), positions, widths, strict=True):
        view = atlas.views[index]
        depth = remap(view.outline + 2, at) - 2
        feather = (depth / (_FEATHER * len(reach))).clip(0, 1)
        # A neighbour's trace must overtake a trained view gradually, so the fall is steep at first.
        weights.append(
            share * (feather**4 * width + 1e-9) if share + _TRACE > 1 else share * (feather * width + 1e-4)
        )
        backdrop += share * remap((view.frame.mask & (view.outline < -1.5)).astype(np.float32), at)
    return reach & (backdrop < 0.5), [weight / sum(weights) for weight in weights]


def _nearest_pixel(mask: Mask) -> tuple[Indices, ...]:
    from scipy.ndimage import distance_transform_edt

    return tuple(distance_transform_edt(~mask, return_distances=False, return_indices=True))
