"""The bare head and neck: a grid over half of them, lofted through rings from the crown down.

Lengths are in mm. x runs from the midline, y up from the pupils and z forward from the ear canals.
"""

import numpy as np

from ..._checks import Floats
from ..fields import blob, ramp, spline

# fmt: off
# Squareness is the exponent of the ring's front half, where 2 is an ellipse; spacing is that of the rows.
_RINGS = {
    #                  front y, z    side x, y, z     back y, z   squareness  spacing
    "crown":          (110,  -8,     0, 110,  -8,    110,  -8,    2.0,        13.0),
    "scalp":          (103,  35,    35, 102,  -9,    101, -50,    2.0,        11.0),
    "hairline":       ( 76,  76,    63,  77, -10,     72, -81,    2.2,         4.5),
    "forehead":       ( 46,  91,    73,  48,  -8,     44, -93,    2.4,         3.2),
    "brows":          ( 19,  95,    73,  21,  -4,     20, -94,    2.55,        1.4),
    "eyes":           (  0,  90,    72,   2,   0,      2, -90,    2.5,         1.1),
    "cheekbones":     (-22,  91,    70, -17,   2,    -16, -83,    2.45,        1.9),
    "nose base":      (-46,  96,    65, -38,   3,    -33, -74,    2.15,        1.0),
    "mouth":          (-68,  96,    60, -54,   4,    -48, -67,    1.95,        1.1),
    "chin crease":    (-86,  93,    57, -65,   4,    -58, -64,    1.85,        2.0),
    "chin":           (-102, 93,    55, -74,   3,    -67, -63,    1.75,        2.6),
    "jawline":        (-113, 82,    52, -82,   0,    -75, -63,    1.7,         3.2),
    "under the chin": (-116, 60,    50, -92,  -6,    -85, -64,    1.85,        5.0),
    "throat":         (-125, 40,    51, -105, -12,   -96, -66,    2.0,         5.0),
    "neck":           (-143, 32,    53, -124, -17,  -112, -71,    2.0,         7.0),
    "collar":         (-165, 29,    61, -146, -23,  -132, -80,    2.0,         8.0),
}

# Degrees round the head from the midline, and the columns' spacing there.
_COLUMN_SPACING = {0: 0.9, 14: 1.15, 38: 1.7, 55: 3.5, 90: 6.0, 120: 10.0, 180: 13.0}

_RELIEF = {
    #                  centre x, y   radii x, y   height
    "eye socket":     ((28,    0),   (19, 13),    -8.0),
    "inner corner":   ((15,    1),   ( 8, 11),    -3.5),
    "brow ridge":     ((30,   17),   (22,  8),     1.5),
    "glabella":       (( 0,   18),   (13, 10),     1.0),
    "temple":         ((64,   20),   (10, 18),    -2.0),
    "cheekbone":      ((50,  -20),   (16, 13),     2.5),
    "cheek":          ((34,  -38),   (14, 17),     3.0),
    "beside the nose": ((18, -40),   ( 7, 10),    -3.0),
    "under the cheek": ((54, -52),   (12, 16),    -1.5),
    "chin":           (( 0, -100),   (17, 10),     3.5),
    "chin crease":    (( 0,  -85),   (17,  5),    -1.5),
}
# fmt: on


def loft() -> Floats:
    """The grid (rows, columns, 3). Its first and last columns lie on the midline."""
    rings = np.array(list(_RINGS.values()))
    arc = np.append(0, np.linalg.norm(np.diff(rings[:, :2], axis=0), axis=1).cumsum())
    rows = spline(arc, rings[:, :-1], _spread(arc, rings[:, -1]))
    front_y, front_z, side_x, side_y, side_z, back_y, back_z, squareness = rows.T[..., None]

    angles = np.radians(_spread(np.array(list(_COLUMN_SPACING)), np.array(list(_COLUMN_SPACING.values()))))
    across, is_front = np.sin(angles), angles < np.pi / 2
    exponent = np.where(is_front, squareness, 2.1)
    depth = (1 - across**exponent) ** (1 / exponent)
    y = side_y + (np.where(is_front, front_y, back_y) - side_y) * depth
    z = side_z + (np.where(is_front, front_z, back_z) - side_z) * depth
    return np.stack([side_x * across, y, z], axis=-1)


def add_relief(grid: Floats) -> None:
    """Raise the bones and the flesh of the face, and sink its hollows."""
    height = sum(rise * blob(grid[..., :2], centre, radii) for centre, radii, rise in _RELIEF.values())
    height *= ramp(grid[..., 2], 10, 60)
    outward = ramp(grid[..., 0], 35, 80)
    grid[..., 0] += height * outward
    grid[..., 2] += height * np.sqrt(1 - outward**2)


def row_at(grid: Floats, y: float) -> int:
    """The row that crosses the front of the face nearest to this height."""
    return int(np.abs(grid[:, 0, 1] - y).argmin())


def column_at(grid: Floats, row: int, x: float) -> int:
    """The column that crosses a row on the face nearest to this distance from the midline."""
    return int(np.abs(grid[row, : grid[row, :, 0].argmax(), 0] - x).argmin())


def _spread(knots: Floats, spacings: Floats) -> Floats:
    """Places from the first knot to the last, about as far apart as is asked at each knot."""
    fine = np.linspace(knots[0], knots[-1], 2000)
    counts = np.cumsum((fine[1] - fine[0]) / np.interp(fine, knots, spacings))
    return np.interp(np.linspace(counts[0], counts[-1], round(counts[-1])), counts, fine)
