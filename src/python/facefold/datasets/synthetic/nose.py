"""The nose: rounded solids, blended together, over which the skin is drawn."""

import numpy as np

from ..._checks import Floats
from ..fields import blob, distance_to_line, smooth_min

_BRIDGE = ((0, 8, 86.5), (0, -10, 95.5), (0, -29, 106.5))
_BRIDGE_RADIUS = 6.8
_COLUMELLA = ((0, -39, 108), (0, -43.5, 97))
_COLUMELLA_RADIUS = 3.2
# Ellipsoids: a centre and three radii.
_TIP = (0, -34, 107.5), (9.5, 8.5, 9)
_SIDE_WALLS = (0, -27, 88), (14.5, 22, 15)
_WING = (11.3, -38.8, 96), (6.5, 6.8, 9.5)
NOSTRIL = (7.8, -44, 102), (3.6, 4, 5)
_NOSTRIL_DEPTH = 4.0
# The skin is pushed away from here, so that the nose's sides and underside get their share of vertices.
_FAN_ORIGIN = (0, -31, 56)
_BLEND_INTO_FACE = 3.5


def raise_nose(grid: Floats) -> None:
    """Push the skin out until it lies on the nose."""
    near = (grid[..., 0] < 30) & (np.abs(grid[..., 1] + 15) < 45) & (grid[..., 2] > 60)
    skin = grid[near]
    rays = skin - _FAN_ORIGIN
    rays[:, 1] = smooth_min(rays[:, 1], 0, 8)
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)

    reach, step = np.zeros(len(skin)), 16.0
    while step > 0.002:
        further = reach + step
        inside = smooth_min(further, _distance(skin + further[:, None] * rays), _BLEND_INTO_FACE) < 0
        reach, step = np.where(inside, further, reach), step / 2
    skin += reach[:, None] * rays
    skin[:, 1] += _NOSTRIL_DEPTH * blob(skin, *NOSTRIL) ** 1.5
    grid[near] = skin


def _distance(points: Floats) -> Floats:
    """About how far points are outside the nose; negative inside it."""
    nose = distance_to_line(points, _BRIDGE) - _BRIDGE_RADIUS
    nose = smooth_min(nose, _ellipsoid(points, *_SIDE_WALLS), 6)
    nose = smooth_min(nose, _ellipsoid(points, *_TIP), 3)
    nose = smooth_min(nose, distance_to_line(points, _COLUMELLA) - _COLUMELLA_RADIUS, 3)
    return smooth_min(nose, _ellipsoid(points, *_WING), 2.5)


def _ellipsoid(points: Floats, centre: tuple[float, ...], radii: tuple[float, ...]) -> Floats:
    scaled = (points - centre) / radii
    level = np.linalg.norm(scaled, axis=-1)
    distance: Floats = level * (level - 1) / np.linalg.norm(scaled / radii, axis=-1)
    return distance
