"""Refining many poses at once against a scan, and dropping the worst as they go."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._checks import Floats
from ..alignment import Similarity, nearest_orthogonal
from ..model_base import once_per_model
from ..shape.model import ShapeModel
from ..shape.skin import Skin, skin_of
from .clouds import Cloud

# For each heat: its points, its steps' reaches as shares of the skin's size, and the poses that go on.
_HEATS = ((64, (0.25, 0.18), 40), (128, (0.18, 0.14, 0.1), 8), (400, (0.14, 0.1, 0.08, 0.08), 1))
_TOLERANCE = 0.07


class Winner(NamedTuple):
    """A pose, and the share of the skin that the scan bears out in it."""

    pose: Similarity
    score: float


@once_per_model
def _heats(model: ShapeModel) -> list[Skin]:
    """Each heat's points. They favour relief, since one smooth part is much like another."""
    skin = skin_of(model)
    skin = skin.some(3000, np.minimum(skin.areas, np.quantile(skin.areas, 0.7)))
    skin = replace(skin, normals=skin.blurred_normals(0.09))
    relief = np.minimum(np.linalg.norm(skin.normals - skin.blurred_normals(0.3), axis=1), 0.5)
    return [skin.some(count, (relief + 0.03) * skin.interest**0.5) for count, _, _ in _HEATS]


def hold_contest(model: ShapeModel, scan: Cloud, poses: Floats) -> Winner:
    """The best of poses (p, 3, 4), refined."""
    _, normals = scan.surface.planes(scan.points, 1.7 * scan.spacing)
    for points, (_, reaches, survivors) in zip(_heats(model), _HEATS, strict=True):
        for reach in reaches:
            poses = _step(points, poses, *_match(points, scan, normals, poses, reach))
        scores = _match(points, scan, normals, poses, _TOLERANCE)[2].mean(axis=1)
        best = np.argsort(-scores)[:survivors]
        poses, scores = poses[best], scores[best]
    linear, shift = poses[0, :, :3], poses[0, :, 3]
    return Winner(
        Similarity(float(np.cbrt(np.linalg.det(linear))), nearest_orthogonal(linear), shift), scores[0]
    )


def _match(
    skin: Skin, scan: Cloud, normals: Floats, poses: Floats, reach: float
) -> tuple[Floats, Floats, Floats]:
    """In the model's frame: the scan's normals (p, k, 3), the gaps along them and their weights (p, k)."""
    linear = poses[:, :, :3]
    scales = np.linalg.norm(linear[:, 0], axis=1)[:, None]
    posed = skin.points @ linear.transpose(0, 2, 1) + poses[:, None, :, 3]
    nearest, distances = scan.surface.nearest(posed.reshape(-1, 3))
    nearest = nearest.reshape(len(poses), -1)
    facing = normals.take(nearest, axis=0)
    gaps = np.einsum("pkd,pkd->pk", posed - scan.points.take(nearest, axis=0), facing)
    on_surface = distances.reshape(gaps.shape) ** 2 < 1.5 * gaps**2 + scan.spacing**2
    facing, gaps = facing @ (linear / scales[:, :, None]), gaps / scales
    agreement = np.einsum("pkd,kd->pk", facing, skin.normals) ** 2
    closeness = np.maximum(1 - (gaps / (reach * skin.size)) ** 2, 0)
    # A model that has shrunk to a few of the scan's cells lies close to anything.
    resolved = scales * skin.size > 3 * scan.spacing
    return facing, gaps, closeness * agreement**2 * (on_surface & resolved)


def _step(skin: Skin, poses: Floats, normals: Floats, gaps: Floats, weights: Floats) -> Floats:
    """The poses after one damped point-to-plane step each."""
    centre = skin.points.mean(axis=0)
    arms = (skin.points - centre) / skin.size
    growth = np.einsum("pkd,kd->pk", normals, arms)[..., None]
    jacobian = np.concatenate([np.cross(arms, normals), normals, growth], axis=2)
    weighted = jacobian.transpose(0, 2, 1) * weights[:, None]
    system = weighted @ jacobian + 1e-3 * len(arms) * np.eye(7)
    steps = -np.linalg.solve(system, weighted @ gaps[..., None] / skin.size)[..., 0]
    # The Cayley transform of half the turn is a rotation by about the whole.
    half = np.cross(np.eye(3), steps[:, None, :3] / 2)
    change = np.linalg.solve(np.eye(3) - half, np.eye(3) + half) * np.exp(steps[:, 6, None, None])
    shift = centre + skin.size * steps[:, 3:6] - change @ centre
    linear = poses[:, :, :3]
    return np.concatenate([linear @ change, linear @ shift[..., None] + poses[:, :, 3:]], axis=2)
