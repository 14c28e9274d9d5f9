"""Refining many poses at once against a scan, and dropping the worst as they go."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._checks import Floats, Mask
from ..alignment import Similarity
from ..model_base import once_per_model
from ..shape.model import ShapeModel
from ..shape.skin import Skin, skin_of
from .clouds import Cloud
from .refining import as_similarity, refine, scales_of


class _Heat(NamedTuple):
    points: int
    # For each step, the largest gap that counts, as a share of the skin's size.
    reaches: tuple[float, ...]
    survivors: int


_HEATS = (
    _Heat(points=64, reaches=(0.25, 0.18), survivors=40),
    _Heat(points=128, reaches=(0.18, 0.14, 0.1), survivors=8),
    _Heat(points=400, reaches=(0.14, 0.1, 0.08, 0.08), survivors=1),
)


class Winner(NamedTuple):
    """A pose, and the share of the skin that the scan bears out in it."""

    pose: Similarity
    score: float


@once_per_model
def _skins(model: ShapeModel) -> list[Skin]:
    """Each heat's points. They favour relief, since one smooth part is much like another."""
    skin = skin_of(model)
    skin = skin.some(3000, np.minimum(skin.areas, np.quantile(skin.areas, 0.7)))
    skin = replace(skin, normals=skin.blurred_normals(0.09))
    relief = np.minimum(np.linalg.norm(skin.normals - skin.blurred_normals(0.3), axis=1), 0.5)
    return [skin.some(heat.points, (relief + 0.03) * skin.interest**0.5) for heat in _HEATS]


def hold_contest(model: ShapeModel, scan: Cloud, poses: Floats) -> Winner:
    """The best of poses (p, 3, 4), refined."""
    _, normals = scan.surface.planes(scan.points, 1.7 * scan.spacing)

    def find(posed: Floats) -> tuple[Floats, Floats, Mask]:
        nearest, distances = scan.surface.nearest(posed)
        points, facing = scan.points.take(nearest, axis=0), normals.take(nearest, axis=0)
        heights = np.einsum("qd,qd->q", posed - points, facing)
        # A query that lies to the side of its nearest point is beyond the scan's rim.
        return points, facing, distances**2 < 1.5 * heights**2 + scan.spacing**2

    for skin, heat in zip(_skins(model), _HEATS, strict=True):
        poses, scores = refine(find, skin, skin.points, poses, heat.reaches)
        # A model that has shrunk to a few of the scan's cells lies close to anything.
        scores *= scales_of(poses) * skin.size > 3 * scan.spacing
        best = np.argsort(-scores)[: heat.survivors]
        poses, scores = poses[best], scores[best]
    return Winner(as_similarity(poses[0]), scores[0])
